"""A user's controller, running statistics and feed."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxmarl
from jaxmarl.algorithms import COMA, HAPPO, IPPO, PQN, VDN, Fresh, Replay, Sample
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.batch import Batch
from jaxmarl.networks.running import RUNNING
from jaxmarl.training.loop import Loop
from tests.forms import as_one_seed, layout_of
from tests.learning.probes import Recall, played
from tests.marks import slow_except
from tests.runs.small import assert_same_run

SMALL = {"batch_size": 32, "batch_size_run": 32, "progress": False}


class Chain(nn.Module):
    @nn.compact
    def __call__(self, hidden, view, choose):
        n, n_actions = view.avail_actions.shape
        layer, previous, rows = nn.Dense(n_actions), jnp.zeros(n_actions), []
        for agent in range(n):
            rows.append(layer(jnp.concatenate([view.inputs[agent], previous])))
            previous = jax.nn.one_hot(choose(rows[-1], agent), n_actions)
        return hidden, jnp.stack(rows)


class Peeking(Chain):
    def with_actions(self, hidden, view, actions):
        hidden, outputs = self(hidden, view, lambda _, agent: actions[agent])
        return hidden, outputs + jax.nn.one_hot(actions, outputs.shape[1])


class Central(nn.Module):
    hidden_dim: int = 8

    @nn.compact
    def __call__(self, hidden, view, choose):
        hidden = jaxmarl.GRU()(hidden, view.inputs.ravel())
        return hidden, nn.Dense(view.avail_actions.size)(hidden).reshape(view.avail_actions.shape)


class Forgetful(Central):
    def with_actions(self, hidden, view, actions):
        return hidden, self(hidden, view, None)[1]


class Misshapen(nn.Module):
    def __call__(self, hidden, view, choose):
        return hidden, view.obs[0]


@pytest.mark.parametrize(
    ("algo", "controller", "message"),
    [
        ("qmix", Chain(), "values actions other than those"),
        ("coma", Chain(), "values actions other than those"),
        ("happo", Central(), "no controller"),
        ("mat", Chain(), "the agents' values"),
        ("ippo", Misshapen(), r"must return \(hidden, outputs\)"),
        ("qtran", Central(), "no controller"),
        pytest.param("ippo", Peeking(), "with_actions gives other results", marks=pytest.mark.slow),
        pytest.param("ippo", Forgetful(), "with_actions gives other results", marks=pytest.mark.slow),
    ],
)
def test_a_controller_that_would_give_a_wrong_number_is_refused(algo, controller, message):
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(Recall(), algo, controller=controller, t_max=10, progress=False)


@pytest.mark.slow
def test_agents_that_choose_in_turn_do_so_in_tests_and_in_a_stored_policy(tmp_path):
    game = {"env_args": {"payoff": np.eye(3).tolist()}, "entropy_coef": 0.05, "lr": 0.05, "t_max": 3200}
    result = jaxmarl.train("matrix", "ippo", controller=Chain(), out=tmp_path, **game, **SMALL)
    assert result.final("test_return_mean")[0] > 0.9
    with pytest.raises(jaxmarl.InputError, match="needs controller="):
        jaxmarl.load(tmp_path)
    policy, spec = jaxmarl.load(tmp_path, controller=Chain).policy(), result._trained.env.spec
    obs = policy.collect(1)["obs"][0, 0]
    actions = np.array([(policy.reset(), policy.act(obs))[1] for _ in range(100)])
    assert actions.shape[1] == spec.n_agents and (actions[:, 0] == actions[:, 1]).mean() > 0.9


@pytest.mark.slow
def test_a_recurrent_controller_learns_values():
    given = {"lr": 0.01, "optimizer": "adam", "epsilon_anneal_time": 1000, "target_update_interval": 32}
    result = jaxmarl.train(Recall(), "vdn", controller=Central(), t_max=3000, **given, **SMALL)
    assert result.final("test_return_mean") == {0: 1}


class Noisy(nn.Module):
    """Its noise alone decides its action."""

    hidden_dim: int = 1

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        noise = jax.random.normal(self.make_rng("noise"), (n_actions,))
        return hidden, 1e5 * noise + nn.Dense(n_actions)(inputs)


@pytest.mark.parametrize("env", ["simulated", "pool"])
@pytest.mark.slow
def test_the_old_policy_is_the_one_that_played(env):
    class Spy(IPPO):
        def loss(self, learner, step, targets):
            loss, stats = super().loss(learner, step, targets)
            policy = self.log_policy(step.old_logits, step.timestep.view.avail_actions)
            return loss, stats | {"as_played": policy.argmax(-1) == step.timestep.actions}

    env = Recall() if env == "simulated" else "tests.envs.pool.toys:Cue"
    result = jaxmarl.train(env, Spy, agent=Noisy(), t_max=1, epochs=1, rnn_hidden_dim=4, **SMALL)
    assert result.final("as_played")[0] == pytest.approx(1)


class Normalised(jaxmarl.StagedAgent):
    hidden_dim: int = 2

    @nn.compact
    def encode(self, inputs):
        x = nn.BatchNorm(not jaxmarl.is_training(self), momentum=0.25, name="norm")(inputs[:3])
        return nn.tanh(nn.BatchNorm(name="second")(nn.Dense(2, name="fc")(x)))

    def recur(self, hidden, encoded):
        return hidden + encoded

    @nn.compact
    def decode(self, hidden, n_actions):
        return nn.Dense(n_actions, name="out")(hidden)


class NormalisedMixer(nn.Module):
    @nn.compact
    def __call__(self, q, team):
        return q.sum() + nn.BatchNorm(momentum=0.25, name="norm")(team.state).sum()


def updated(algo, form):
    """The first and the new weights, and the views of the steps, for episodes of 1, 2 and 2 steps."""
    env = Recall()

    def update(key):
        state = algo.init(env.spec, key)
        episodes = played(env, algo, state.params, key, 3)._replace(length=jnp.array([1, 2, 2]))
        after = algo.update(
            env.spec, state, Batch(episodes, env.observe, layout_of(form, 2, 3), key), Clock(0, 0)
        )
        assert not any(RUNNING in name for name in after.stats)
        views = jax.vmap(env.observe)(episodes.snapshot[[0, 1, 1, 2, 2], [0, 0, 1, 0, 1]])
        return state.params, after.learner.params, views

    return as_one_seed(update, jax.random.PRNGKey(0))


DECAYING = {"optimizer": optax.adamw(0.1, weight_decay=1), "agent": Normalised()}
LEARNERS = {
    "vdn": VDN(mixer=NormalisedMixer(), **DECAYING),
    "unshared": VDN(share_weights=False, **DECAYING),
    "ippo": IPPO(epochs=1, **DECAYING),
    "pqn": PQN(epochs=1, num_mini_batch=1, **DECAYING),
    "unshared pqn": PQN(epochs=1, num_mini_batch=1, share_weights=False, **DECAYING),
}


@pytest.mark.parametrize("name", slow_except(["vdn"], LEARNERS))
def test_running_statistics_follow_the_steps_that_were_played(name):
    algo = LEARNERS[name]
    _, params, views = updated(algo, "jax-parts" if name == "vdn" else "accelerator")
    seen = {"agent": (views.obs, (0, 1) if algo.share_weights else 0)}
    seen |= {"mixer": (views.state, 0)} if name == "vdn" else {}
    for network, (x, axes) in seen.items():
        statistics = params[network][RUNNING]["norm"]
        np.testing.assert_allclose(statistics["mean"], 0.75 * x.mean(axes), atol=1e-6)
        np.testing.assert_allclose(statistics["var"], 0.25 + 0.75 * x.var(axes), atol=1e-6)
        assert not statistics["sums"].any()


@pytest.mark.slow
def test_pqns_statistics_move_under_a_plain_update_too():
    class Plain(PQN):
        learn = VDN.learn

    _, params, views = updated(Plain(rnn_hidden_dim=4), "kernel-parts")
    mean = params["agent"][RUNNING]["input_norm"]["mean"][:3]
    np.testing.assert_allclose(mean, 0.01 * views.obs.mean((0, 1)), atol=1e-7)


def test_an_update_that_would_never_move_the_statistics_is_refused():
    class Ported(VDN):
        def learn(self, learner, batch):
            return learner, {"loss": batch.padded().run(self.teams(learner.spec), learner.params).q.sum()}

    with pytest.raises(jaxmarl.InputError, match="statistics of the agent's batch normalisation"):
        jaxmarl.train(Recall(), Ported, agent=Normalised(), t_max=10, progress=False)


@pytest.mark.slow
def test_in_happo_each_agent_trains_its_own_sown_loss_at_full_strength():
    class Pulled(nn.Module):
        hidden_dim: int = 1

        @nn.compact
        def __call__(self, hidden, inputs, n_actions):
            self.sow("losses", "pull", self.param("weight", nn.initializers.zeros, ()))
            return hidden, jnp.zeros(n_actions)

    algo = HAPPO(
        agent=Pulled(), optimizer=optax.sgd(1.0), epochs=1, critic_epoch=1, gae_lambda=0.9, state_type="EP"
    )
    assert updated(algo, "jax-rows")[1]["agent"]["weight"].tolist() == pytest.approx(
        [-1, -1, 0]
    )  # one is dead


@pytest.mark.parametrize("accelerator", [False, True])
def test_the_layout_has_room_for_whatever_a_feed_draws(accelerator):
    class Repeating(Fresh):
        def draw(self, buffer, key, t_env):
            return Sample(jnp.zeros(self.episodes, int))

    for feed in (Replay(64, 64), Repeating(64, 10)):
        layout = Loop(Recall(), type("Own", (COMA,), {"feed": feed})(), 1, accelerator).layout
        assert (layout.lanes, layout.most_steps) == (64, None)


@pytest.mark.slow
def test_each_seed_has_running_statistics_of_its_own_which_are_saved(tmp_path):
    given = {"map": Recall(), "agent": Normalised(), "progress": False}
    sizes = {"algo": "vdn", "seeds": 2, "batch_size": 2, "test_interval": 10}
    whole = jaxmarl.train(**given, **sizes, t_max=20)
    jaxmarl.train(**given, **sizes, t_max=10, out=tmp_path)
    assert_same_run(whole, jaxmarl.train(**given, resume=tmp_path, t_max=20))
    first, second = (whole.params(seed)["agent"][RUNNING]["second"]["mean"] for seed in (0, 1))
    assert abs(first - second).max() > 1e-4


@dataclasses.dataclass(frozen=True)
class Rewarding(Replay):
    """Gives the best episode, and counts how often each place was drawn."""

    def init(self):
        return {"drawn": jnp.zeros(self.capacity, int)}

    def draw(self, buffer, key, t_env):
        return Sample(buffer.episodes.reward.sum(1).argmax()[None])

    def learnt(self, buffer, sample, stats, errors):
        return {"drawn": buffer.feed_state["drawn"].at[sample.places].add(1)}


class Choosy(VDN):
    @property
    def feed(self):
        return Rewarding(capacity=64, batch_size=1, updates_per_episode=2)


@pytest.mark.slow
def test_a_feed_decides_what_is_learnt_and_its_state_is_saved(tmp_path):
    game = {"map": "matrix", "env_args": {"payoff": [[0, 1], [2, 6]]}, "rnn_hidden_dim": 4, "progress": False}
    row = jaxmarl.train(algo=Choosy, t_max=40, out=tmp_path, **game).metrics[-1]
    assert (row["updates"], row["target_mean"]) == (80, 6 / 2)
    assert np.load(max(tmp_path.glob("checkpoints/*/state_*.npz")))["feed_state/drawn"].sum() == 80
    with pytest.raises(jaxmarl.InputError, match="buffer_size has no effect"):
        jaxmarl.train(algo=Choosy, t_max=40, buffer_size=100, **game)
