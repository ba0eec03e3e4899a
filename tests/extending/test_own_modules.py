"""What an agent or a mixer can do: draw, sow, remember and read entities."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxmarl
from jaxmarl.algorithms import VDN, Timestep
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.batch import Batch
from jaxmarl.data.packing import Layout
from jaxmarl.data.trees import entry
from jaxmarl.networks.entities import entities_of
from jaxmarl_envs.registry import build
from tests.learning.probes import Recall, played
from tests.runs.small import assert_same_run

SMALL = {"batch_size": 4, "buffer_size": 16, "test_nepisode": 2, "progress": False}


class Noisy(nn.Module):
    """Its state is a pytree: an LSTM's pair, and a count of steps."""

    def initial_hidden(self):
        return {"lstm": nn.LSTMCell(4).initialize_carry(jax.random.key(0), (4,)), "steps": 0}

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        inputs = nn.Dropout(0.5)(inputs + 1)
        if jaxmarl.is_training(self):
            inputs += jax.random.normal(self.make_rng("noise"), inputs.shape)
        lstm, output = nn.LSTMCell(4)(hidden["lstm"], inputs)
        self.sow("metrics", "age", hidden["steps"])
        self.sow("losses", "activity", 0.01 * output**2)
        return {"lstm": lstm, "steps": hidden["steps"] + 1}, nn.Dense(n_actions)(output)


class NoisyInStages(jaxmarl.StagedAgent):
    hidden_dim: int = 4

    @nn.compact
    def encode(self, inputs):
        return nn.Dropout(0.5)(nn.Dense(4, name="encoder")(inputs + 1))

    def recur(self, hidden, encoded):
        return jnp.tanh(hidden + encoded + jax.random.normal(self.make_rng("noise"), (4,)))

    @nn.compact
    def decode(self, hidden, n_actions):
        return nn.Dense(n_actions, name="head")(hidden)


class NoisyMixer(nn.Module):
    scale: float = 1.0

    def __call__(self, q, team):
        draw = jax.random.normal(self.make_rng("noise")) if jaxmarl.is_training(self) else 0.0
        self.sow("metrics", "spread", self.scale * abs(draw))
        return q.sum() * (1 + 0.1 * self.scale * draw)


@pytest.mark.parametrize(
    ("agent", "layout"),
    [(Noisy(), Layout(2, 1, False, False)), (NoisyInStages(), Layout(2, 4, False, False))],
    ids=["step by step", "in blocks"],
)
@pytest.mark.slow
def test_the_backward_pass_draws_what_the_forward_pass_drew(agent, layout):
    """The backward pass runs the agents again. With other draws, its gradient would not be the loss's."""
    env, key = Recall(), jax.random.PRNGKey(0)
    algo = VDN(agent=agent, mixer=NoisyMixer(), optimizer=optax.sgd(1.0), grad_norm_clip=1e9)
    state = algo.init(env.spec, key)
    episodes = entry(
        jax.vmap(lambda k: played(env, algo, state.params, k, 6), axis_name="seeds")(key[None]), 0
    )

    @jax.jit
    def update(params, key):
        batch = Batch(episodes, env.observe, layout, key)
        result = algo.update(env.spec, state._replace(params=params), batch, Clock(0, 0))
        return result.stats["loss"], optax.tree.sub(params, result.learner.params)

    loss, grads = update(state.params, key)
    higher, lower = (update(optax.tree.add_scale(state.params, x, grads), key)[0] for x in (1e-3, -1e-3))
    assert (higher - lower) / 2e-3 == pytest.approx(float(optax.tree.vdot(grads, grads)), rel=0.02)
    assert update(state.params, key + 1)[0] != pytest.approx(float(loss), rel=1e-3)


@pytest.mark.slow
def test_noise_is_off_in_tests_and_statistics_are_logged_and_a_resume_is_exact(tmp_path):
    modules = {"map": Recall(), "agent": Noisy(), "mixer": NoisyMixer()}
    settings = {"algo": "vdn", "sweep": {"mixer.scale": [0, 1]}, "test_interval": 20, **SMALL, **modules}
    whole = jaxmarl.train(t_max=40, **settings)
    quiet, loud = (whole.variant({"mixer.scale": x}) for x in (0, 1))
    assert quiet.final("spread") == {0: 0} and loud.final("spread")[0] > 0.1
    assert loud.final("age") == {0: 0.5} and loud.final("activity")[0] > 0

    policy, actions = loud.policy(), set()
    for seed in range(20):
        policy.reset(seed)
        actions.add(tuple(policy.act(np.ones((3, 3)))))
    assert len(actions) == 1

    jaxmarl.train(t_max=20, out=tmp_path, **settings)
    assert_same_run(whole, jaxmarl.train(resume=tmp_path, t_max=40, progress=False, **modules))


def test_each_agent_has_its_own_draws_in_training_and_dropout_is_off_in_tests():
    class Dropping(nn.Module):
        hidden_dim: int = 64

        @nn.compact
        def __call__(self, hidden, inputs, n_actions):
            return nn.Dropout(0.5, deterministic=False)(hidden + 1), jnp.zeros(n_actions)

    env, key = Recall(), jax.random.PRNGKey(0)
    agents = VDN(agent=Dropping()).agents(env.spec)
    now = Timestep(env.observe(jnp.array([0, 0])), jnp.full(3, -1), jnp.zeros(3, int), key)
    inputs = {}, agents.initial_hidden(), now
    assert (agents.step(*inputs, training=False).hidden == 1).all()
    dropped = np.asarray(agents.step(*inputs, training=True).hidden)
    assert set(dropped.ravel()) == {0, 2} and len(np.unique(dropped, axis=0)) == 3


class Biased(nn.Module):
    """It plays action 0 if its bias is positive, and action 1 otherwise."""

    hidden_dim: int = 1
    bias: float = -9.0
    rate: float = 0.0

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        self.sow("metrics", "dropped", nn.Dropout(self.rate)(jnp.ones(100)) == 0)
        return hidden, nn.Dense(n_actions)(inputs).at[0].add(self.bias)


@pytest.mark.slow
def test_an_agents_fields_are_swept_and_come_back_when_the_run_is_loaded(tmp_path):
    settings = {"agent": Biased, "agent.bias": 9, "sweep": {"agent.rate": [0, 0.5]}, "t_max": 8, **SMALL}
    result = jaxmarl.train("matrix", "vdn", out=tmp_path, **settings)
    whole, half = (result.variant({"agent.rate": rate}).final("dropped")[0] for rate in (0, 0.5))
    assert whole == 0 and half == pytest.approx(0.5, abs=0.1)

    def score(**given):
        loaded = jaxmarl.load(tmp_path, agent=Biased, **given).variant({"agent.rate": 0.5})
        return loaded.policy().evaluate(1)["return_mean"]

    assert score() == 8
    with pytest.warns(match="or its fields do"):
        assert score(**{"agent.bias": -9}) == 0


@pytest.mark.parametrize("flags", [{}, {"obs_last_action": True, "obs_pathing_grid": True}])
def test_the_entities_of_a_smac_observation_are_its_named_parts(flags):
    env = build("2s_vs_1sc", None, flags)
    size = env.spec.obs_size
    seen = entry(entities_of(env.spec, jnp.arange(size)[None], jnp.zeros(1), jnp.zeros(1)), 0)
    assert sorted(np.concatenate([np.ravel(part) for part in seen[:3]])) == list(range(size))
    assert (len(seen.allies), len(seen.enemies)) == (1, 1)
    # SMAC's order: moves, enemies, allies and the agent's own features.
    moves = 4 + 8 * bool(flags)
    assert seen.own[:moves].tolist() == list(range(moves)) and seen.enemies[0, 0] == moves
    assert seen.allies[0, 0] == seen.enemies[-1, -1] + 1 and seen.own[moves] == seen.allies[-1, -1] + 1


def test_an_entity_agent_is_refused_where_there_are_no_entities():
    class Blind(jaxmarl.EntityAgent):
        hidden_dim: int = 1

        def __call__(self, hidden, seen, n_actions):
            return hidden, jnp.zeros(n_actions)

    with pytest.raises(jaxmarl.InputError, match="made of entities"):
        jaxmarl.train("matrix", agent=Blind())
