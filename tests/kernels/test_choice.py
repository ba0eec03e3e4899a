"""A run uses the kernel where it can, and otherwise says why it does not."""

import importlib.util
import json

import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import VDN
from jaxmarl.kernels import choice, libraries
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from tests.forms import kernel
from tests.learning.probes import Recall
from tests.learning.test_accelerator_form import Doubled
from tests.runs.small import TINY


def not_built(monkeypatch):
    monkeypatch.setattr(libraries, "_library", libraries._library.__wrapped__)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)


def unknown_processor(monkeypatch):
    monkeypatch.setattr(libraries, "instruction_sets", list)


def slightly_wrong(handler):
    def fault(monkeypatch):
        right = libraries.call

        def call(instruction_set, called, *arguments):
            return [
                x * (1.01 if called == handler else 1) for x in right(instruction_set, called, *arguments)
            ]

        monkeypatch.setattr(libraries, "call", call)

    return fault


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (not_built, "install the package again where there is a C++ compiler"),
        (unknown_processor, "needs AVX2, AVX-512 or NEON"),
        (slightly_wrong("agent_forward"), "failed its self-test"),
        (slightly_wrong("agent_backward"), "failed its self-test"),
    ],
)
def test_a_kernel_that_is_missing_or_wrong_is_not_used(fault, reason, monkeypatch):
    fault(monkeypatch)
    chosen = choice.for_this_processor.__wrapped__()
    assert chosen.instruction_set is None and str(chosen).startswith("plain JAX") and reason in str(chosen)


@pytest.mark.parametrize(
    ("settings", "cpu_kernels", "is_used"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"use_rnn": False}, True, False),
        ({"agent": Doubled(4)}, True, False),
    ],
)
def test_the_program_calls_the_kernel_only_if_the_loop_says_so(settings, cpu_kernels, is_used):
    loop = Loop(Recall(), VDN(batch_size=2, **settings), 1, cpu_kernels=cpu_kernels)
    assert loop.kernel.instruction_set == (kernel() if is_used else None)
    assert ("jaxmarl_agent_backward" in Program(loop, [0]).lower("absorb").as_text()) == is_used


@pytest.mark.slow
def test_the_heading_and_run_json_say_what_ran_and_a_run_resumes_on_the_other_path(tmp_path, capsys):
    settings = {"map": "two_step", "test_interval": 20, **TINY}
    whole = jaxmarl.train(t_max=40, **settings)
    assert f"| CPU kernel {kernel()}\n" in capsys.readouterr().out

    jaxmarl.train(t_max=20, out=tmp_path, cpu_kernels=False, deterministic=False, **settings)
    assert "| plain JAX (cpu_kernels=false)\n" in capsys.readouterr().out
    resumed = jaxmarl.train(resume=tmp_path, t_max=40, cpu_kernels=True, deterministic=True)
    recorded = json.loads((tmp_path / "run.json").read_text())
    assert (recorded["cpu_kernels"], recorded["resumes"][0]["cpu_kernels"]) == (None, kernel())
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), whole.params(), resumed.params())
