PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint

run: .venv/core
	$(BIN)/python experiments/run.py map=2s3z algo=qmix preset=fast seeds=2 $(ARGS)

test: install
	$(BIN)/python -m pytest -n auto --dist worksteal --maxprocesses 4 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/core
