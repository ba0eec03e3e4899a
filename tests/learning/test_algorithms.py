"""One contract for every algorithm, and what sets them apart on the matrix game."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import ALGORITHMS, Decision, Learner, ValueBased
from jaxmarl.algorithms.exploration import epsilon_greedy, sample
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.forks import FORKS
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.trees import entry
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import advanced
from jaxmarl_envs import View
from tests.compilations import compilations
from tests.forms import as_one_seed, layout_of
from tests.learning.probes import Recall, Treadmill, played
from tests.marks import slow_except
from tests.trainers import sums_of_a_test

LEARNERS = [name for name, cls in ALGORITHMS.items() if cls.learns and name not in FORKS["algorithms"]]
SMALL = {
    "gamma": 0.8, "lr": 5e-3, "critic_lr": 2e-3, "optimizer": "adam", "rnn_hidden_dim": 16, "batch_size": 32,
    "batch_size_run": 32, "updates_per_episode": 1 / 16, "buffer_size": 512, "epsilon_anneal_time": 5000,
    "epsilon_finish": 0.2, "td_lambda": 0.0, "central_mixing_embed_dim": 16, "standardise_rewards": False,
}  # fmt: skip


def small(name, **settings):
    own = {key: value for key, value in SMALL.items() if key in ALGORITHMS[name].__dataclass_fields__}
    return resolve({"algo": name, **own, **settings}).algo


def start_value(algo, env, params):
    """What the algorithm thinks the start is worth under its greedy policy."""
    n = env.spec.n_agents
    view = env.observe(env.reset(jax.random.key(0))[1].snapshot)
    timestep = Timestep(view, jnp.full(n, -1), jnp.zeros(n, int), jax.random.PRNGKey(0))
    if not isinstance(algo, ValueBased):
        agents = algo.agents(env.spec)
        logits = agents.step(params["agent"], agents.initial_hidden(), timestep, training=False).outputs
        actions = jnp.where(view.avail_actions, logits, -jnp.inf).argmax(-1)
        values = algo.criticise(env.spec, params, timestep._replace(actions=actions))
        return values[0, actions[0] if values.shape[1] > 1 else 0]
    teams = algo.teams(env.spec)
    hidden, block = entry((teams.start, entry(timestep, None)), None)
    team = entry(teams.unroll(params, hidden, block, PLAIN)[1], (0, 0))
    return algo.bootstrap(Learner(env.spec, params, params, (), 0), team, team).ravel()[0]


def trained(algo, env, steps):
    program = Program(Loop(env, algo, test_nepisode=64), [0])
    state = program.init()
    shapes = jax.tree.map(lambda x: (x.shape, x.dtype), state)
    state = advanced(program, state, steps // 2, 2**20)
    with compilations() as compiled:
        state = advanced(program, state, steps, 2**20)
    assert jax.tree.map(lambda x: (x.shape, x.dtype), state) == shapes
    assert not compiled
    return program, state, jax.tree.map(lambda x: np.array(x)[0], state.learner.params)


@pytest.mark.parametrize("name", slow_except(["qmix"], LEARNERS))
def test_contract(name):
    algo, env = small(name, **{"epsilon_finish": 0.01} if name == "coma" else {}), Recall()
    program, state, params = trained(algo, env, 30_000)
    tests = sums_of_a_test(program, state)
    assert tests["return"][0] / tests["count"][0] > 0.95
    # Under IQL, the other agent's exploration is part of the world, and costs ½ · ε/2.
    assert jax.jit(start_value, static_argnums=(0, 1))(algo, env, params) == pytest.approx(
        0.76 if name == "iql" else 0.8, abs=0.08
    )

    # Outputs in the tens of thousands, and the largest on the action that is never available.
    last = {"kernel": params["agent"]["fc2"]["kernel"] * 1e4, "bias": np.float32([0, -3e4, 9e4])}
    learner = state.learner._replace(
        params=program.mesh.spread(
            jax.tree.map(lambda x: x[None], params | {"agent": params["agent"] | {"fc2": last}})
        )
    )
    state = advanced(program, state._replace(learner=learner), 31_000, 2**20)
    assert not state.diverged[0] and state.t_env[0] >= 31_000
    assert (np.array(state.replay.episodes.actions) <= [1, 1, 0]).all()


GARBAGE_CASES = [
    (name, form) for name in ("qmix", "coma", "ippo") for form in ("accelerator", "kernel-lanes")
]
GARBAGE_CASES += [(name, form) for name in ("qmix", "ippo") for form in ("kernel-parts", "jax-parts")]


@pytest.mark.parametrize("case", slow_except([("qmix", "kernel-parts")], GARBAGE_CASES), ids="-".join)
def test_garbage_in_the_padding_changes_nothing(case):
    name, form = case
    algo, env = small(name), Recall()

    def update(key, garbage):
        learner = algo.init(env.spec, key)
        episodes = played(env, algo, learner.params, key, 6)
        episodes = episodes._replace(length=jnp.array([1, 2, 1, 2, 2, 1]), terminated=jnp.arange(6) % 3 > 0)
        beyond = jnp.arange(3) - episodes.length[:, None]
        views = jax.vmap(jax.vmap(env.observe))(episodes.snapshot)
        junk = jnp.where(garbage, jnp.nan, 0)
        episodes = episodes._replace(
            snapshot=views._replace(obs=jnp.where(beyond[..., None, None] > 0, junk, views.obs)),
            actions=jnp.where(beyond[..., None] > 0, 77 * garbage, episodes.actions),
            reward=jnp.where(beyond >= 0, junk, episodes.reward + 1),
        )
        layout = layout_of(form, 6 if algo.feed.on_policy else 4, 3)
        layout = layout._replace(block=2) if not layout.whole_episodes else layout
        return algo.update(env.spec, learner, Batch(episodes, lambda view: view, layout, key), Clock(0, 0))

    both = as_one_seed(
        lambda key: jax.lax.map(partial(update, key), jnp.array([False, True])), jax.random.key(0)
    )
    for clean, dirty in jax.tree.leaves(both):
        np.testing.assert_allclose(clean, dirty, rtol=1e-6, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("name", ["qmix", "coma", "ippo", "random"])
def test_no_unavailable_action_in_a_million_draws(name):
    random = np.random.default_rng(0)
    outputs = random.choice(
        np.float32([-np.inf, -3e38, -1e10, -1, 0, 1e4, 3e38, np.inf, np.nan]), (250_000, 7)
    )
    available = random.random(outputs.shape) < 0.3
    available[~available.any(1), 0] = True
    draws = random.random((2, len(outputs)), np.float32)
    draws[:, :2000], draws[:, 2000:4000] = 0, np.nextafter(np.float32(1), 0)
    algo, decision = ALGORITHMS[name](), Decision(outputs, View(None, None, available, None, None), None)
    for probabilities in (algo.exploit(decision), algo.explore(Learner(None, {}, {}, (), 40_000), decision)):
        actions = sample(probabilities, available, draws)
        assert available[np.arange(len(outputs)), actions].all()


def test_exploration_is_uniform_over_the_available_actions():
    available, draws = np.array([False, True, True, False, True]), np.linspace(0, 1, 3000, endpoint=False)
    actions = sample(epsilon_greedy(np.arange(5.0), available, 0.3), available, draws)
    np.testing.assert_allclose(np.bincount(actions) / 3000, [0, 0.1, 0.1, 0, 0.8], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "truncates", "value"), [("vdn", False, 1), ("vdn", True, 2), ("ippo", True, 2)]
)
def test_a_time_limit_is_bootstrapped_only_when_it_truncates(name, truncates, value):
    algo, env = small(name, gamma=0.5), Treadmill(truncates)
    assert start_value(algo, env, trained(algo, env, 30_000)[2]) == pytest.approx(value, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "finds_it"),
    [("qtran", True), ("qplex", True), ("ow_qmix", True), ("cw_qmix", True), ("vdn", False), ("qmix", False)],
)
@pytest.mark.usefixtures("optimised")
def test_only_the_expressive_find_the_optimum_of_the_non_monotonic_game(name, finds_it):
    steps = 64_000 if name == "qplex" else 6000  # when QPLEX finds it varies tenfold with the rounding
    settings = {"epsilon_finish": 1, "t_max": steps, "test_interval": steps, "rnn_hidden_dim": 16}
    settings |= {"batch_size_run": 8, "updates_per_episode": 0.25}
    settings |= {"lr": 3e-3} if name in ("qplex", "qtran") else {}  # these two are the slowest to get there
    settings |= {"central_mixing_embed_dim": 32} if name.endswith("w_qmix") else {}
    result = jaxmarl.train("matrix", name, seeds=2, progress=False, **settings)
    assert result.final("test_return_mean") == dict.fromkeys((0, 1), 8 if finds_it else 0)
