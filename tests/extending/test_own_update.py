"""Losses of whole episodes, plain arrays, an optimiser for each network, and an update of one's own."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.algorithms import ALGORITHMS, QMIX, VDN, ActorCritic, Algorithm, ValueBased, chosen, greedy
from jaxmarl.algorithms.state import Clock
from jaxmarl.cli import run
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from tests.extending.test_own_modules import Noisy, NoisyInStages
from tests.forms import as_one_seed, layout_of
from tests.learning.probes import Recall, Treadmill, played
from tests.marks import slow_except
from tests.runs.small import TINY, arguments, assert_same_run

settings_class = dataclasses.dataclass(frozen=True, kw_only=True)
DESCENT = {"optimizer": optax.sgd(1.0), "grad_norm_clip": 1e9, "rnn_hidden_dim": 8}
FORMS = ["kernel-parts", "kernel-lanes", "jax-rows", "jax-parts", "accelerator"]


def on_a_batch(env, algo, form, function, count=5):
    """`function(state, batch)`, for new weights and their episodes. The target networks differ from those."""

    def of_seed(key):
        state = algo.init(env.spec, key)
        state = state._replace(target=algo.init(env.spec, key + 1).target)
        episodes = played(env, algo, state.params, key, count)
        layout = layout_of(form, count if algo.feed.on_policy else 2, env.spec.episode_limit + 1)
        return function(state, Batch(episodes, env.observe, layout, key))

    return as_one_seed(of_seed, jax.random.PRNGKey(0))


def steps_of(env, algos, form):
    """Each algorithm's change of the weights, which under `DESCENT` is its gradient, and its statistics."""

    def both(state, batch):
        updates = [algo.update(env.spec, state, batch, Clock(0, 0)) for algo in algos]
        return [(optax.tree.sub(state.params, each.learner.params), each.stats) for each in updates]

    return on_a_batch(env, algos[0], form, both)


def assert_close(ours, theirs, atol=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=atol), ours, theirs)


class Ported(QMIX):
    """PyMARL's `QLearner.train`, on plain arrays."""

    def learn(self, learner, batch):
        padded, teams = batch.padded(), self.teams(learner.spec)
        mixed = jax.vmap(jax.vmap(self.joint_value, (None, 0)), (None, 0))
        target_teams = padded.run(teams, learner.target)

        def loss(params):
            online = padded.run(teams, params)
            best = greedy(online.all_q, padded.avail_actions)
            values = mixed(learner.target, target_teams._replace(actions=best))
            targets = padded.reward[:, :-1] + self.gamma * ~padded.terminated[:, :-1] * values[:, 1:]
            errors = mixed(params, online)[:, :-1] - jax.lax.stop_gradient(targets)
            return (errors**2).mean(where=padded.mask[:, :-1])

        value, grads = jax.value_and_grad(loss)(learner.params)
        learner, norms = self.apply(learner, grads)
        return learner, {"loss": value} | norms


@pytest.mark.parametrize("form", slow_except(["kernel-parts"], FORMS))
def test_jax_grad_of_a_ported_learner_is_the_gradient_of_every_form(form):
    env = jaxmarl_envs.make("3m") if form != "kernel-parts" else Recall()
    (ours, our_stats), (ported, stats) = steps_of(env, [QMIX(**DESCENT), Ported(**DESCENT)], form)
    assert stats["grad_norm"] > 0.01 and our_stats["loss"] == pytest.approx(stats["loss"], rel=1e-4)
    assert_close(ours, ported)


@pytest.mark.slow
@pytest.mark.parametrize("truncates", [False, True])
def test_what_the_padded_arrays_hold(truncates):
    def arrays(_, batch):
        episodes = batch.episodes._replace(length=jnp.array([2, 1]), terminated=jnp.full(2, not truncates))
        episodes = episodes._replace(reward=jnp.array([[1.0, 2, 9], [3, 9, 9]]))
        return Batch(episodes, Recall().observe, batch.layout, batch.key).padded()

    padded = on_a_batch(Recall(), VDN(), "kernel-parts", arrays, count=2)
    assert padded.mask.tolist() == [[1, 1, 0], [1, 0, 0]] and padded.filled.tolist() == [[1, 1, 1], [1, 1, 0]]
    assert padded.reward.tolist() == [[1, 2, 0], [3, 0, 0]]
    assert padded.terminated.tolist() == ([[0] * 3] * 2 if truncates else [[0, 1, 0], [1, 0, 0]])
    assert padded.state[..., 1:].tolist() == [[[1, 0], [0, 1], [0, 0]], [[1, 0], [0, 1], [0, 0]]]
    assert abs(padded.state[..., 0]).tolist() == [[1, 1, 1], [1, 1, 0]]  # the last view shows the cue too
    assert padded.avail_actions[1, 2].tolist() == [[1, 0, 0]] * 3 and not padded.alive[1, 2].any()


def as_a_loss_of_steps_and_of_the_batch(name):
    """Two learners that add the same term, which needs the agents' state and outputs and another network."""

    def term(params, hidden, outputs):
        return params["extra"]["scale"] * (jax.tree.leaves(hidden)[0] ** 2).mean((-2, -1)) + outputs.mean(
            (-2, -1)
        )

    class Base(ALGORITHMS[name]):
        def init_networks(self, spec, key):
            return {"extra": {"scale": 2.0}}

    class BySteps(Base):
        def loss(self, learner, step, targets):
            loss, stats = super().loss(learner, step, targets)
            outputs = step.logits if self.feed.on_policy else step.all_q
            return loss + term(learner.params, step.hidden, outputs), stats

    class ByBatch(Base):
        def batch_loss(self, learner, batch):
            return term(learner.params, batch.hidden, batch.all_q).mean(where=batch.mask), {
                "steps": batch.mask.sum()
            }

    return BySteps, ByBatch


BATCH_LOSS_CASES = [("qmix", form) for form in FORMS]
BATCH_LOSS_CASES += [(name, "kernel-lanes") for name in ("iql", "qtran", "qplex", "ow_qmix", "coma", "mappo")]


@pytest.mark.parametrize("case", BATCH_LOSS_CASES, ids="-".join)
@pytest.mark.slow
def test_a_batch_loss_is_added_to_the_loss_of_any_algorithm(case):
    name, form = case
    settings = DESCENT | ({"epochs": 1} if name == "mappo" else {})
    algos = [cls(**settings) for cls in as_a_loss_of_steps_and_of_the_batch(name)]
    (by_steps, step_stats), (by_batch, stats) = steps_of(Recall(), algos, form)
    assert_close(by_batch, by_steps)
    total = "coma_loss" if name == "coma" else "loss"
    assert stats[total] == pytest.approx(step_stats[total], rel=1e-4)
    assert by_batch["extra"]["scale"] > 0 and stats["steps"] == 10 and stats["batch_loss"] != 0


@pytest.mark.slow
@pytest.mark.parametrize("agent", [Noisy(), NoisyInStages()], ids=["whole", "in stages"])
def test_a_batch_loss_sees_the_same_random_draws_as_the_steps(agent):
    algos = [cls(agent=agent, **DESCENT) for cls in as_a_loss_of_steps_and_of_the_batch("vdn")]
    (by_steps, _), (by_batch, _) = steps_of(Recall(), algos, "accelerator")
    assert_close(by_batch, by_steps)


@pytest.mark.slow
def test_debugging_calls_a_batch_loss_with_numbers():
    seen = []

    class Watched(VDN):
        def batch_loss(self, learner, batch):
            seen.append(np.asarray(batch.all_q))
            return batch.all_q.sum(), {}

    stats = jaxmarl.debug(Recall(), Watched, rnn_hidden_dim=4)
    assert seen[-1].shape == (1, 3, 3, 3) and stats["batch_loss"] == pytest.approx(seen[-1].sum())


class Pulling(VDN):
    """The gradient of its own network is always -1."""

    def init_networks(self, spec, key):
        return {"model": {"weight": 0.0}}

    def batch_loss(self, learner, batch):
        return -learner.params["model"]["weight"], {}


def test_a_network_has_its_own_optimiser_and_the_rest_keep_the_default():
    settings = {"algo": Pulling, "rnn_hidden_dim": 8, "optimizer": {"model": optax.sgd(0.25)}}
    algo = resolve(settings).algo
    ((change, _),) = steps_of(Recall(), [algo], "kernel-parts")
    assert change["model"]["weight"] == -0.25
    # RMSprop's first step is lr / sqrt(1 - α), whatever the gradient.
    assert abs(change["agent"]["fc2"]["bias"]).max() == pytest.approx(5e-3, rel=0.01)


@pytest.mark.slow
def test_optimisers_by_network_are_stored_resumed_and_given_on_the_command_line(tmp_path):
    optimizer = {"agent": optax.adam, "model": optax.sgd(0.25)}
    code = {"algo": Pulling, "optimizer": optimizer, "progress": False}
    settings = TINY | {"map": "two_step", "test_interval": 20} | code
    whole = jaxmarl.train(t_max=40, **settings)
    jaxmarl.train(t_max=20, out=tmp_path / "run", **settings)
    assert_same_run(whole, jaxmarl.train(resume=tmp_path / "run", t_max=40, **code))
    assert jaxmarl.load(tmp_path / "run").policy().evaluate(2) == whole.policy().evaluate(2)
    with pytest.raises(jaxmarl.InputError, match="optimizer"):
        jaxmarl.train(
            resume=tmp_path / "run", t_max=60, **code | {"optimizer": optimizer | {"model": optax.sgd(1)}}
        )

    words = arguments(**TINY | {"map": "two_step", "algo": "qmix", "t_max": 20, "out": tmp_path / "named"})
    assert run.main([*words, "optimizer.mixer=adam"]) == 0
    assert run.main([f"resume={tmp_path / 'named'}", "t_max=40"]) == 0
    assert jaxmarl.load(tmp_path / "named")._trained.config.algo.optimizer == {
        "default": "rmsprop",
        "mixer": "adam",
    }


@settings_class
class Reinforce(Algorithm):
    batch_size_run: int = 32

    def batch_loss(self, learner, batch):
        log_pi = jax.nn.log_softmax(jnp.where(batch.avail_actions, batch.all_q, -1e9))
        returns = batch.reward.sum(1, keepdims=True)
        gain = (returns - returns.mean()) * chosen(log_pi, batch.actions).sum(-1)
        return -gain.mean(where=batch.mask), {}


@settings_class
class A2C(ActorCritic):
    batch_size_run: int = 32

    def batch_loss(self, learner, batch):
        criticise = jax.vmap(
            jax.vmap(lambda timestep: self.criticise(learner.spec, learner.params, timestep))
        )
        errors = batch.reward.sum(1)[:, None, None] - criticise(batch.timesteps)[..., 0]
        log_pi = chosen(self.log_policy(batch.all_q, batch.avail_actions), batch.actions)
        losses = errors**2 - jax.lax.stop_gradient(errors) * log_pi
        return losses.mean(where=batch.mask[..., None]), {}


@settings_class
class Summed(ValueBased):
    batch_size_run: int = 32
    updates_per_episode: float = 1 / 16
    epsilon_anneal_time: int = 2000

    def joint_value(self, params, team):
        return team.q.sum()


@pytest.mark.slow
@pytest.mark.parametrize("cls", [Reinforce, A2C, Summed])
def test_a_subclass_of_a_base_learns_and_is_loaded_and_reported_without_its_class(cls, tmp_path):
    settings = {"optimizer": "adam", "lr": 0.01, "rnn_hidden_dim": 16, "t_max": 12_800, "test_interval": 6400}
    result = jaxmarl.train(Recall(), cls, out=tmp_path / "run", progress=False, **settings)
    assert result.final("test_return_mean") == {0: 1}
    assert jaxmarl.load(tmp_path / "run", map=Recall()).policy().evaluate(8)["return_mean"] == 1
    assert cls.__name__ in jaxmarl.report(tmp_path / "run", tmp_path / "report").read_text()


class Idle(Algorithm):
    pass


class Uncalled(ActorCritic):
    def loss(self, learner, step, targets): ...


class Forgetful(Ported):
    def batch_loss(self, learner, batch):
        return 0.0, {}


class Unreduced(VDN):
    def batch_loss(self, learner, batch):
        return batch.reward, {}


class OnlyTheAgent(QMIX):
    def learn(self, learner, batch):
        return self.apply(learner, {"agent": learner.params["agent"]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": Idle}, "Idle has no loss"),
        ({"algo": Uncalled}, "Uncalled.loss would never be called"),
        ({"algo": Forgetful}, "leaves out its batch_loss"),
        ({"algo": Unreduced}, "batch_loss must give a scalar"),
        ({"algo": Ported, "use_per": True}, "must give each episode's error"),
        ({"algo": OnlyTheAgent}, "one_optimiser = False"),
        ({"optimizer": {"mixr": "adam"}}, "mixer"),
        ({"optimizer": {"mixer": "adamm"}}, "adam"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(Recall(), rnn_hidden_dim=4, batch_size=4, t_max=16, progress=False, **settings)


def test_a_class_behaves_the_same_inside_the_package():
    class Sowing(nn.Module):
        __module__ = "jaxmarl.networks.mixers"

        def __call__(self, q, team):
            self.sow("losses", "fine", 100.0)
            return q.sum()

    class Paid(VDN):
        __module__ = "jaxmarl.algorithms.q_learning"

        def reward(self, learner, transition):
            return 5.0

    ((_, stats),) = steps_of(Treadmill(False), [Paid(mixer=Sowing(), rnn_hidden_dim=4)], "kernel-parts")
    assert (stats["training_reward"], stats["fine"]) == (5, 100) and stats["loss"] > 110


def test_the_exported_gru_unrolls_as_it_steps():
    random, gru = np.random.default_rng(0), jaxmarl.GRU()
    start, xs, is_first = (
        random.normal(size=(2, 3, 5)),
        random.normal(size=(6, 2, 3, 4)),
        random.random((6, 2, 3)) < 0.3,
    )
    params = gru.init(jax.random.key(0), start, xs, method="unroll")

    def stepped(params, start):
        def step(hidden, now):
            hidden = gru.apply(params, jnp.where(now[1][..., None], 0, hidden), now[0])
            return hidden, hidden

        return jax.lax.scan(step, start, (xs, is_first))[1]

    def unrolled(params, start):
        return gru.apply(params, start, xs, is_first, method="unroll")

    def results(function):
        return jax.jit(jax.value_and_grad(lambda *x: jnp.sin(function(*x)).sum(), (0, 1)))(params, start)

    assert_close(results(unrolled), results(stepped))
