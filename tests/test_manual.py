"""The manual's Python examples run. Those of one page share their names, as a notebook's cells do."""

import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

import jaxmarl
import jaxmarl_envs

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text())
]
# Every example gets the same numbers of seeds and games, so that the simulator is compiled once.
SIZES = {"seeds": 2, "batch_size_run": 2, "test_nepisode": 2, "batch_size": 2, "buffer_size": 16}
BRIEF = SIZES | {"t_max": 100, "progress": False}
SHORTER = {"updates": 4, "save_model_interval": 50}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    train, text, names = jaxmarl.train, page.read_text(), {"__name__": "__main__"}

    def briefly(*arguments, **settings):
        left_out = ["buffer_size"] * (settings.get("algo") == "mappo")
        left_out += ["buffer_size", "batch_size_run", "t_max"] * ("dataset" in settings)
        brief = {key: x for key, x in BRIEF.items() if key not in left_out}
        brief |= {key: x for key, x in SHORTER.items() if key in settings}
        result = train(*arguments, **settings | brief)
        assert any("loss" in row for row in result.metrics) and not any(
            "diverged" in row for row in result.metrics
        )
        return result

    monkeypatch.setattr(jaxmarl, "train", briefly)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)
    for example in EXAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(lines_above + example[1], str(page), "exec"), names)


def test_the_reference_has_every_public_name():
    paths = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    listed = [resolve_name(path) for path in paths]  # by object, since two packages export the errors
    modules = (jaxmarl, jaxmarl.algorithms, jaxmarl_envs)
    missing = [name for module in modules for name in module.__all__ if getattr(module, name) not in listed]
    assert missing == ["algorithms"]


def test_the_release_has_one_number():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == jaxmarl.__version__
    assert (
        re.search(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == jaxmarl.__version__
    )


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/notebooks/*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_is_saved_with_the_outputs_of_one_clean_run(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for cell in cells for output in cell["outputs"])
