"""The form of the programs that an accelerator runs gives the CPU's results, and its compilers accept it."""

import json
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.acting.fused import Fused
from jaxmarl.algorithms import VDN
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS
from jaxmarl.networks.agents import RNNAgent
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from tests.learning.probes import Recall, played
from tests.runs.small import ROOT


class Staged(jaxmarl.StagedAgent):
    hidden_dim: int = 4

    def setup(self):
        self.cell = nn.GRUCell(self.hidden_dim)

    @nn.compact
    def encode(self, inputs):
        return nn.tanh(nn.Dense(self.hidden_dim, name="encoder")(inputs))

    def recur(self, hidden, encoded):
        return self.cell(hidden, encoded)[0]

    @nn.compact
    def decode(self, hidden, n_actions):
        return nn.Dense(n_actions, name="head")(hidden)


class Doubled(RNNAgent):
    """It overrides the whole step, so the built-in agent's stages must not be run in its place."""

    def __call__(self, hidden, inputs, n_actions):
        hidden, values = super().__call__(hidden, inputs, n_actions)
        return hidden, 2 * values


@pytest.mark.parametrize(("agent", "shared"), [(Staged(), True), (Doubled(4), True), (RNNAgent(4), False)])
@pytest.mark.slow
def test_any_agent_learns_the_same_from_kept_blocks_as_from_single_rows(agent, shared):
    env, algo = Recall(), VDN(agent=agent, share_weights=shared, td_lambda=0.5)

    def updates(key):
        learner = algo.init(env.spec, key)
        episodes = played(env, algo, learner.params, key, 7)
        batches = (
            Batch(episodes, env.observe, x, key)
            for x in (Layout(7, 1, False, True), Layout(2, 3, True, True))
        )
        return [algo.update(env.spec, learner, batch, Clock(0, 0)) for batch in batches]

    rows, blocks = jax.jit(jax.vmap(updates, axis_name=SEEDS))(jax.random.key(0)[None])
    assert rows.stats["grad_norm"] > 0.01
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6), rows, blocks)


def test_fusing_changes_no_bit():
    tree = {
        "floats": jnp.array([[np.nan, -0.0], [np.inf, 1e-30]]),
        "integers": (jnp.int8([-128, 127]), jnp.uint32([[0], [2**32 - 1]]), jnp.array([True, False])),
        "empty": jnp.zeros((2, 0, 3)),
        "others": jnp.float16([0.1, 7]),
    }
    form = Fused(jax.tree.map(lambda x: x[0], tree))
    words, others = form.fuse(tree)
    assert words.shape == (2, 5) and len(others) == 1
    for ours, given in zip(*map(jax.tree.leaves, (form.split((words, others)), tree)), strict=True):
        assert (ours.dtype, ours.shape, ours.tobytes()) == (given.dtype, given.shape, given.tobytes())


SMALL = {"batch_size": 4, "batch_size_run": 2, "rnn_hidden_dim": 8, "env_args.step_mul": 2}


CASES = [("qmix", "MMM2"), ("coma", "3m"), ("mappo", "so_many_baneling")]
CASES += [(name, "3m") for name in ("mat", "mat_dec", "happo", "pqn_vdn", "self_play")]


def settings_of(algo, map_name):
    return SMALL | {"map": map_name} | ({"self_play": True} if algo == "self_play" else {"algo": algo})


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "map_name"), CASES)
def test_a_gpus_compiler_accepts_the_programs(algo, map_name):
    words = [f"{key}={value}" for key, value in (settings_of(algo, map_name) | {"seeds": 2}).items()]
    command = [sys.executable, ROOT / "benchmarks" / "gpu.py", "--compile-for", "h100", "--longest", "20"]
    results = json.loads(subprocess.run([*command, *words], check=True, stdout=subprocess.PIPE).stdout)[
        "results"
    ]
    parts = results["collection"]["kernels"], results["update"]["kernels"]
    assert min(parts) > 100 and results["iteration"]["kernels"] == pytest.approx(sum(parts), abs=1)
    assert results["collection"]["round_trips"] > 20


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "map_name"), CASES)
def test_the_programs_lower_for_a_tpu(algo, map_name):
    config = resolve(settings_of(algo, map_name))
    program = Program(Loop(config.make_envs()[0], config.algo, 2, for_accelerator=True), range(4))
    for part in ("init", "collect", "absorb", "test"):
        text = program.trace(part).lower(lowering_platforms=("tpu",)).as_text()
        assert "func.func public @main" in text and "callback" not in text and "xf64>" not in text
        assert "jaxmarl_agent" not in text  # the CPU's kernel
