"""What is compiled again and what is not, and how it is compiled."""

import dataclasses
import os
import re
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.algorithms import VDN, Random
from jaxmarl.training.compilation import env_fingerprint, fingerprint
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl_envs.sim import crowd
from tests.compilations import compilations
from tests.learning.probes import Recall
from tests.runs.small import TINY, timeless
from tests.trainers import sums_of_a_test

PARTS = {"init", "collect", "absorb", "test"}
NOTEBOOK = {"scale": 1.0, "pay": 1.0}  # stands for its global variables


class Scaled(nn.Module):
    def __call__(self, q, team):
        return NOTEBOOK["scale"] * q.sum()


class Paid(Recall):
    def step(self, state, actions):
        state, step = super().step(state, actions)
        return state, step._replace(reward=step.reward + NOTEBOOK["pay"] * (state[0] == 1))


@pytest.mark.slow
def test_a_second_run_compiles_only_what_has_changed_and_never_uses_a_stale_program(monkeypatch):
    def train(**settings):
        with compilations() as names:
            result = jaxmarl.train(Paid(), **TINY | settings, mixer=Scaled(), t_max=20, progress=False)
        return timeless(result)[-1], PARTS & set(names)

    first, compiled = train()
    assert {"collect", "test"} <= compiled
    assert train() == (first, set())
    other, compiled = train(seed=1, lr=0.1)
    assert other["loss"] != first["loss"] and not compiled
    assert train(buffer_size=32) == (first, {"init", "absorb"})

    monkeypatch.setitem(NOTEBOOK, "scale", 2.0)
    scaled, compiled = train()
    assert scaled["loss"] != first["loss"] and compiled == {"init", "absorb"}

    monkeypatch.setitem(NOTEBOOK, "pay", 11.0)
    paid, compiled = train()
    assert paid["return_mean"] > scaled["return_mean"] + 9 and compiled == {"collect", "test"}


def test_simulators_are_told_apart_by_content(tmp_path):
    def scenario(walls):
        army = "[{unit: marine, at: [9, 16]}]"
        (tmp_path / "a.yaml").write_text(
            f"{{allies: {army}, enemies: {army}, episode_limit: 9, walls: {walls}}}"
        )
        return jaxmarl_envs.make(tmp_path / "a.yaml")

    make = jaxmarl_envs.make
    envs = [make("3m"), make("3m", reward_sparse=True), scenario([]), scenario([[2, 2, 3, 30]])]
    assert len(set(map(env_fingerprint, envs))) == 4
    assert env_fingerprint(make("3m")) == env_fingerprint(envs[0])


def test_a_patched_simulator_is_another_one(monkeypatch):
    def fingerprint_now():
        return env_fingerprint(jaxmarl_envs.make("3m"))

    seen, moved = [fingerprint_now()], jaxmarl_envs.make("3m")
    moved.formations += 3
    monkeypatch.setattr(crowd, "MAX_PUSH", 0.3)
    seen += [env_fingerprint(moved), fingerprint_now()]
    monkeypatch.setattr(type(moved), "step", lambda *_: None)
    assert len({*seen, fingerprint_now()}) == 4
    monkeypatch.undo()
    assert fingerprint_now() == seen[0]


@dataclasses.dataclass(frozen=True)
class Counted(Recall):
    """Its first state holds Python and NumPy values."""

    horizon: int = 1

    def reset(self, key):
        return {"t": 0, "small": np.zeros(2, np.int16)}, super().reset(key)[1]

    def step(self, state, actions):
        small = jax.lax.select(state["t"] > 0, state["small"] + state["t"], state["small"].at[0].add(1))
        step = self._step(jnp.int32([2 * (state["t"] + 1 >= self.horizon), 0]), 1.0)
        return {"t": state["t"] + 1, "small": small}, step


@pytest.mark.parametrize("for_accelerator", [False, True])
def test_a_setting_that_meets_a_python_value_in_the_state_is_seen(for_accelerator):
    for horizon in (1, 2):
        program = Program(Loop(Counted(horizon=horizon), Random(), 1, for_accelerator), [0])
        assert sums_of_a_test(program, program.init())["ep_length"] == [horizon]


def test_a_fingerprint_sees_large_constants_and_trusts_no_callback():
    def of(function):
        return fingerprint(jax.jit(function).lower(jnp.zeros(())))

    def table(last):
        return lambda x: x + np.append(np.arange(50_000.0), last)

    def calls_back(x):
        return jax.pure_callback(np.sin, x, x)

    assert of(table(1)) == of(table(1)) != of(table(2))
    assert of(calls_back) != of(calls_back)


@pytest.mark.parametrize(
    ("setting", "name"), [({}, "HIGHEST"), ({"matmul_precision": "tensorfloat32"}, "HIGH")]
)
def test_every_matrix_product_has_the_chosen_precision(setting, name):
    program = Program(Loop(Recall(), dataclasses.replace(VDN(), **setting), 1, for_accelerator=True), [0])
    with jax.default_matmul_precision("bfloat16"):
        texts = [program.lower(part).as_text() for part in ("collect", "absorb")]
    for text in texts:
        products = re.findall(r"dot_general.*", text)
        assert products and all(f"precision = [{name}, {name}]" in product for product in products)


def test_the_disk_cache_is_bounded_and_evicts_an_entry_that_was_left_half_made(tmp_path):
    (folder := tmp_path / "jaxmarl-smac" / "xla").mkdir(parents=True)
    with open(folder / "earlier-cache", "wb") as file:
        file.truncate(jaxmarl.devices.CACHE_BYTES)
    environment = {key: value for key, value in os.environ.items() if key != "JAX_COMPILATION_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    code = "import jaxmarl, jax; jax.jit(abs)(1)"
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], env=environment, check=True)
    assert [entry.name.partition("-")[0] for entry in folder.glob("*-cache")] == ["jit_abs"]


class Orthogonal(nn.Module):
    hidden_dim: int = 8

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        hidden, _ = nn.GRUCell(self.hidden_dim)(hidden, inputs)
        return hidden, nn.Dense(n_actions)(hidden + jax.lax.pmean(hidden, "agents"))


@pytest.mark.parametrize("share_weights", [True, False])
def test_orthogonal_weights_are_not_made_in_batches_which_can_hang_a_cpu(share_weights):
    loop = Loop(Recall(), VDN(agent=Orthogonal(), share_weights=share_weights), test_nepisode=1)
    program = Program(loop, seeds=range(3), devices=jax.devices("cpu")[:1])
    calls = re.findall(r"lapack_sgeqrf.* : \(tensor<(\w+)>", program.lower("init").as_text())
    assert set(calls) == {"8x8xf32"}

    kernels = np.reshape(program.init().learner.params["agent"]["GRUCell_0"]["hn"]["kernel"], (-1, 8, 8))
    assert len(np.unique(kernels, axis=0)) == 3 * (1 if share_weights else loop.env.spec.n_agents)
    np.testing.assert_allclose(kernels @ kernels.mT - np.eye(8), 0, atol=1e-5)
