"""A user's code does what it says, or is refused."""

import dataclasses
import re
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import QMIX, VDN, Prioritised
from jaxmarl.config.run_config import resolve
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.networks.calling import call, initialise
from jaxmarl.training.compilation import fingerprint
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from tests.extending.test_own_update import Ported, on_a_batch
from tests.learning.probes import Recall, Treadmill
from tests.runs.small import TINY

QUIET = TINY | {"progress": False}
USES = {
    "loss": lambda self: self.sow("losses", "fine", 3.0),
    "metric": lambda self: self.sow("metrics", "size", 3.0),
    "noise": lambda self: self.make_rng("noise"),
    "training": jaxmarl.is_training,
    "dropout": lambda self: nn.Dropout(0.5)(jnp.ones(2)),
    "collection": lambda self: self.sow("regularizers", "fine", 3.0),
    "stream": lambda self: self.has_rng("gumbel"),
}
LISTED = {"variable_axes": {"losses": 0, "metrics": 0}, "split_rngs": {"noise": True, "dropout": True}}


class Lifting(nn.Module):
    use: str
    lift: object

    @nn.compact
    def __call__(self, q, team=None):
        def body(module, carry, x):
            USES[self.use](module)
            return carry, x

        return self.lift(body)(self, q, q)[1].sum()


@pytest.mark.parametrize("lift", [nn.vmap, nn.scan])
@pytest.mark.parametrize("use", USES)
def test_what_a_transformation_would_drop_is_refused_with_the_way_to_keep_it(use, lift):
    key, q, is_unknown = jax.random.PRNGKey(0), jnp.ones(2), use in ("collection", "stream")
    advice = "only 'losses' is trained|the streams are" if is_unknown else "variable_axes|split_rngs"
    with pytest.raises(jaxmarl.InputError, match=advice):
        initialise(Lifting(use, partial(lift, variable_axes={}, split_rngs={})), "mixer", key, q)
    if not is_unknown:
        sown = call(Lifting(use, partial(lift, **LISTED)), {}, key, True, q)[1]
        assert sown.stats == {"loss": {"fine": 6}, "metric": {"size": 3}}.get(use, {})


class Sowing(nn.Module):
    collection: str = "losses"

    def __call__(self, q, team):
        if not self.is_initializing():
            self.sow(self.collection, "fine", q.var())
        return q.sum()


class Differentiating(VDN):
    def update_state(self, learner, batch, stats):
        jax.grad(lambda x: batch.mean(batch.map_transitions(lambda step: x * step.reward)))(1.0)
        return ()


class Uniform(VDN):
    def explore(self, learner, decision):
        return decision.avail_actions


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mixer": Sowing("penalties")}, "'fine' in 'penalties' is lost"),
        ({"algo": Ported, "mixer": Sowing()}, "sows the loss 'fine', which Ported's update leaves out"),
        ({"algo": Differentiating}, "batch_loss"),
        ({"algo": Uniform, "epsilon_finish": 0.5}, "epsilon_finish has no effect"),
        ({"algo": Uniform, "sweep": {"epsilon_start": [0.5, 1]}}, "epsilon_start has no effect"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(Recall(), **QUIET | {"t_max": 8} | settings)


def test_the_mean_of_a_batch_keeps_the_trailing_axes():
    def mean(_, batch):
        return batch.mean(
            batch.map_transitions(lambda step: {"state": step.view.state[1:], "alive": step.view.alive})
        )

    means = on_a_batch(Recall(), VDN(rnn_hidden_dim=4), "kernel-parts", mean)
    assert (means["state"].tolist(), means["alive"].tolist()) == ([0.5, 0.5], [1, 1, 0])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cooling(VDN):
    end: float = jaxmarl.setting(20.0, sweep=True)

    def explore(self, learner, decision):
        return jax.nn.softmax(decision.outputs / jnp.maximum(self.end - learner.t_env, 0))


@pytest.mark.parametrize("map_name", ["matrix", "tests.envs.pool.toys:Cue"])
@pytest.mark.slow
def test_nan_from_explore_later_in_training_stops_that_seed(map_name, capsys):
    seen, settings = [], QUIET | {"algo": Cooling, "t_max": 48, "test_interval": 16}
    result = jaxmarl.train(map_name, sweep={"end": [20, 1000]}, callback=seen.append, **settings)
    last = result.variant(end=20).metrics[-1]
    assert (last["diverged"], last["not_finite"]) == (True, ["explore"]) and last["t_env"] in (21, 22)
    assert result.variant(end=1000).final("t_env") == {0: 48} and "explore gave" in capsys.readouterr().out
    # The callback goes on getting the seed, with its last test.
    assert [[row["step"] for row in rows] for rows in seen] == [[step] * 2 for step in (0, 16, 32, 48)]
    assert seen[-1][0]["diverged"] and seen[-1][0]["test_return_mean"] == seen[1][0]["test_return_mean"]


class Overflowing(VDN):
    def exploit(self, decision):
        return jnp.ones_like(decision.outputs) / (decision.view.state[1] > 0)  # infinite in the second step


@pytest.mark.slow
def test_infinite_probabilities_from_exploit_are_never_a_score():
    result = jaxmarl.train(Recall(), **QUIET | {"algo": Overflowing, "t_max": 8})
    assert [row.get("not_finite") for row in result.metrics] == [["exploit"]]
    with pytest.raises(jaxmarl.InputError, match="exploit must give probabilities"):
        result.policy().evaluate(1)


@dataclasses.dataclass(frozen=True)
class Endless(Treadmill):
    """It leaves its time limit to its spec, and would be won in the step after that."""

    spec = dataclasses.replace(Treadmill.spec, episode_limit=5)

    def reset(self, key):
        return jnp.int32(0), self._step(jnp.bool_(False), 0.0)

    def step(self, t, actions):
        return t + 1, self._step(t >= 5, 1.0)


def test_an_episode_ends_at_the_limit_of_its_spec_and_is_only_cut_short():
    result = jaxmarl.train(Endless(False), "random", t_max=1, progress=False)
    for prefix in ("", "test_"):
        assert [result.metrics[-1][f"{prefix}{x}_mean"] for x in ("ep_length", "return", "battle_won")] == [
            5,
            5,
            0,
        ]
    assert not result.policy().collect(1)["terminated"].any()


def decompositions(matrix):
    square = matrix.T @ matrix + jnp.eye(3)
    solved = jnp.linalg.solve(square, matrix[0]) @ jnp.linalg.cholesky(square)
    return jnp.linalg.svd(matrix, compute_uv=False).sum() + jnp.linalg.slogdet(square)[1] + solved.sum()


def lapack_ranks(lowered):
    return {shape.count("x") for shape in re.findall(r"@lapack_\w+\(.* : \(tensor<(\w+)>", lowered.as_text())}


def test_batches_of_matrices_are_decomposed_one_by_one_with_the_same_results():
    def function(matrices):
        return jax.lax.map(jax.vmap(jax.vmap(jax.value_and_grad(decompositions))), matrices)

    matrices = np.random.default_rng(0).normal(size=(2, 3, 2, 4, 3)).astype(np.float32)
    batched, looped = jax.jit(function), jax.jit(without_batched_linalg(function))
    assert (lapack_ranks(batched.lower(matrices)), lapack_ranks(looped.lower(matrices))) == ({4}, {2})
    singly = np.array([decompositions(x) for x in matrices.reshape(-1, 4, 3)]).reshape(2, 3, 2)
    np.testing.assert_allclose(looped(matrices)[0], singly, rtol=1e-4)


def test_no_program_holds_a_batch_of_decompositions():
    class Decomposing(nn.Module):
        hidden_dim: int = 1

        @nn.compact
        def __call__(self, hidden, inputs, n_actions):
            return hidden, decompositions(nn.Dense(12)(inputs).reshape(4, 3)) * jnp.ones(n_actions)

    program = Program(Loop(Recall(), VDN(agent=Decomposing(), batch_size=2), 2), range(4))
    assert [lapack_ranks(program.lower(part)) for part in ("collect", "absorb", "test")] == [{2}] * 3


@pytest.mark.parametrize(
    "variants",
    [
        {
            "init_state": [lambda self, spec, key, x=x: x for x in (0.0, 1.0)],
            "update_state": [lambda *_: 2.0] * 2,
        },
        {
            "reward": [
                lambda self, learner, _: 1.0 * learner.t_env,
                lambda self, learner, _: 1.0 * learner.episode,
            ]
        },
        {
            "reward": [
                lambda self, x, _, y=y: getattr(x, y)["agent"]["fc2"]["bias"][0] for y in ("params", "target")
            ]
        },
        {"feed": [property(lambda self, x=x: Prioritised(8, 2, alpha=x)) for x in (0.5, 1.0)]},
    ],
    ids=["first state", "clocks", "target", "priorities"],
)
def test_learners_that_differ_never_share_a_program(variants):
    def described(index):
        cls = type("Mine", (VDN,), {name: methods[index] for name, methods in variants.items()})
        return fingerprint(Loop(Recall(), cls(batch_size=2, use_per=True), 1).sketches.learning.lower())

    assert described(0) == described(0) != described(1)


def test_a_copy_of_a_learner_keeps_its_preset_and_what_was_given():
    def settings(algo):
        resolved = resolve({"algo": algo, "preset": "fast"}).algo
        return resolved.lr, resolved.td_lambda, resolved.batch_size_run, resolved.optimizer

    assert settings(dataclasses.replace(QMIX(), gamma=0.9)) == (1e-3, 0.3, 8, "adam")
    copy = dataclasses.replace(QMIX(batch_size_run=1), optimizer="rmsprop")  # both are the class's defaults
    assert settings(dataclasses.replace(copy, lr=0.1)) == (0.1, 0.3, 1, "rmsprop")
    assert settings(QMIX(**dataclasses.asdict(QMIX()) | {"lr": 0.1}))[0] == 0.1
