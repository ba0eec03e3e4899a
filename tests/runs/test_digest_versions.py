"""A library's code is not the user's, stored digests still match, and a change of code can be accepted."""

import json
import re
import shutil
import sys
import threading

import jax
import numpy as np
import optax
import pandas
import pytest

import jaxmarl
from jaxmarl.runner.configuring import configure
from jaxmarl.runner.resume import require_resumable
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_common.code_digest import code_digest
from tests.runs import stored_code
from tests.runs.small import TINY, VERSION_1, contents
from tests.runs.test_identity import EDITS, SOURCE, cells, imported, recorded

LIBRARY = """
def ramp(start, end):
    def schedule(count):
        return start + (end - start) * count / {}
    return schedule

class Decay:
    def __init__(self, rates):
        self._rates, self._calls = rates, 0
    def __call__(self, count):
        self._calls += 1
        return self._rates[0] / {}
"""


def installed(folder, monkeypatch, version, from_source=False):
    place = folder / version / "site-packages"
    (info := place / "schedules-1.dist-info").mkdir(parents=True)
    (place / "schedules.py").write_text(LIBRARY.format(version, version))
    (info / "METADATA").write_text("Name: schedules")
    (info / "RECORD").write_text("schedules.py,,")
    if from_source:
        (info / "direct_url.json").write_text("{}")
    monkeypatch.syspath_prepend(place)
    monkeypatch.delitem(sys.modules, "schedules", raising=False)
    return __import__("schedules")


def test_an_installed_function_counts_by_its_name_and_its_numbers(tmp_path, monkeypatch):
    def digests(library):
        used = library.Decay([1])
        used(0)
        return [code_digest(x) for x in (library.ramp(1, 2), library.ramp(2, 1), used, library.Decay([2]))]

    before = digests(library := installed(tmp_path, monkeypatch, "1"))
    assert len(set(before)) == 4 and code_digest(library.Decay([1])) == before[2]
    assert digests(installed(tmp_path, monkeypatch, "2")) == before
    # A package that pip took from a folder is the user's own.
    assert (
        len({code_digest(installed(tmp_path, monkeypatch, x, from_source=True).ramp(1, 2)) for x in "34"})
        == 2
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda x: optax.cosine_decay_schedule(1e-3, 100 * x),
        lambda x: optax.warmup_cosine_decay_schedule(0, 1e-3, 10, 100 * x),
        lambda x: optax.piecewise_constant_schedule(1e-3, {100 * x: 0.1}),
    ],
)
def test_a_schedule_has_one_digest_before_and_after_its_use(make):
    before = code_digest(schedule := make(1))
    schedule(5)
    assert before == code_digest(schedule) == code_digest(make(1)) != code_digest(make(2))


@pytest.mark.parametrize(
    "make", [lambda x: pandas.DataFrame({"a": [x]}), np.random.default_rng, lambda x: re.compile("a" * x)]
)
def test_a_librarys_object_is_read(make):
    assert code_digest([make(1)]) == code_digest([make(1)]) != code_digest([make(2)])


@pytest.mark.parametrize(
    "make",
    [
        lambda x: jax.nn.initializers.constant([x, 2.0]),
        lambda x: jax.nn.initializers.truncated_normal(x, upper=3 - x),
        lambda x: jax.nn.initializers.lecun_normal(in_axis=(x,)),
        lambda x: jax.jit(jax.vmap(jax.numpy.sum, x)),
        lambda x: jax.grad(lambda a, b, c: a * b * c, x),
    ],
)
def test_a_function_of_jaxs_has_each_of_its_arguments_in_the_digest(make):
    assert code_digest(make(1)) == code_digest(make(1)) != code_digest(make(2))


def test_what_cannot_be_read_is_named():
    with pytest.warns(match="a lock that cannot be read"):
        code_digest([threading.Lock()])


@pytest.mark.parametrize("name", ["unused", "used"])
@pytest.mark.parametrize("is_used", [False, True])
def test_a_run_with_a_schedules_digest_of_version_1_resumes(name, is_used):
    """Release 0.2.0 wrote these folders, before and after the schedule's first use."""
    schedule, folder = (
        optax.cosine_decay_schedule(1e-3, 300),
        RunFolder(VERSION_1.with_name("runs_v2") / f"{name}_schedule"),
    )
    if is_used:
        schedule(0)
    config = configure({"resume": folder.path, "lr": schedule})
    assert require_resumable(folder, config, config.make_envs()) == {}
    config = configure({"resume": folder.path, "lr": optax.cosine_decay_schedule(1e-3, 301)})
    with pytest.raises(jaxmarl.InputError, match=r"the lr differs.*accept_new_code=true"):
        require_resumable(folder, config, config.make_envs())


def test_a_run_of_an_earlier_release_is_pooled_with_a_new_one_of_the_same_code(tmp_path):
    old = RunFolder(shutil.copytree(VERSION_1.with_name("runs_v2") / "own_code", tmp_path / "old"))
    new = recorded(tmp_path / "new", **old.settings() | stored_code.settings() | {"seed": 7, "seeds": 1})
    assert new.identity()["optimizer"] != old.identity()["optimizer"]
    assert cells(tmp_path) == {("two_step", "Curious"): 3}


@pytest.mark.slow
def test_new_code_can_be_accepted_and_is_recorded_and_kept_apart(tmp_path):
    first, edited = (
        imported(tmp_path, "first", SOURCE),
        imported(tmp_path, "edited", SOURCE.replace(*EDITS[0])),
    )
    settings, out = {"map": "matrix", "test_interval": 8, "progress": False, **TINY}, tmp_path / "runs"
    before = jaxmarl.train(**settings, mixer=first, t_max=8, out=out / "changed")._trained.identity
    untouched = contents(out)
    with pytest.raises(jaxmarl.InputError, match=r"was run with algo\.mixer\.reg"):
        jaxmarl.train(resume=out / "changed", mixer=edited.clone(reg=2.0), t_max=16, accept_new_code=True)
    assert contents(out) == untouched

    jaxmarl.train(resume=out / "changed", mixer=edited, t_max=16, accept_new_code=True, progress=False)
    assert json.loads((out / "changed" / "run.json").read_text())["earlier_code"] == [
        before | {"until_steps": [8]}
    ]
    assert jaxmarl.train(resume=out / "changed", mixer=edited, t_max=24, progress=False).final("t_env") == {
        0: 24
    }
    jaxmarl.train(**settings, mixer=edited, t_max=24, seed=1, out=out / "edited")
    assert list(cells(out).values()) == [1, 1]
    assert "other code after step 8" in jaxmarl.report(out, tmp_path / "report").read_text()
