PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal --maxprocesses 4
INSTALLED := pyproject.toml constraints.txt setup.py $(wildcard jaxmarl/kernels/native/*)
JAVA := envs/jaxmarl_envs/microrts/java
JAVAC = javac --release 8 -cp "$$(echo .venv/lib/*/site-packages/gym_microrts/microrts/microrts.jar)"

.PHONY: install run test test-all test-slow lint docs notebooks java check-java

run: .venv/core
	$(BIN)/python experiments/run.py map=2s3z algo=qmix preset=fast seeds=2 $(ARGS)

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-all: test test-slow

test-slow: install
	$(PYTEST) -m slow $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror jaxmarl/kernels/native/* tests/kernels/*.cc
	$(BIN)/mypy
	PYTHONPATH=.:envs $(BIN)/lint-imports --no-cache

docs: install
	$(BIN)/mkdocs build --strict

notebooks: install
	$(BIN)/python experiments/run_notebooks.py

install: .venv/dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: $(INSTALLED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/dev: $(INSTALLED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/core

# The classes are committed, so that users need no compiler. They are built with JDK 17.
java: install
	$(JAVAC) -d $(JAVA) $(JAVA)/Batch.java

check-java: install
	rm -rf build/java && $(JAVAC) -d build/java $(JAVA)/Batch.java
	diff --recursive --exclude '*.java' build/java $(JAVA)
