"""Test episodes of trained agents, on any environment. Weights have a leading axis of S members."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import jaxmarl_envs
from jaxmarl.algorithms import Algorithm
from jaxmarl.batch import SEEDS
from jaxmarl.hosted.collector import TEST, Collector, Finished, Job
from jaxmarl.hosted.launch import open_pool
from jaxmarl.hosted.trainer import stacked
from jaxmarl.networks.agents import Params
from jaxmarl.training.loop import summed
from jaxmarl.training.metrics import Row, episode_stats
from jaxmarl.training.rollout import act, play
from jaxmarl_envs.contract import HostEnvironment, Step
from jaxmarl_envs.errors import require
from jaxmarl_envs.pool.pool import Pool
from jaxmarl_envs.pool.settings import PoolSettings

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation

Afterwards = Callable[[Pool], object]


def evaluate(
    env: Any,
    algo: Algorithm,
    params: Params,
    pool: PoolSettings,
    episodes: int,
    seed: int,
    afterwards: Afterwards | None = None,
) -> list[Row]:
    """The means over some episodes, for each member. `afterwards` gets a pool before its games close."""
    require(episodes >= 1, f"episodes must be at least 1, not {episodes}")
    require(0 <= seed < 2**31, f"the seed must be from 0 to 2^31, not {seed}")
    if isinstance(env, HostEnvironment):
        played = _play_on_host(env, algo, params, pool, episodes, seed, afterwards)
        return [episode_stats(summed(stacked([x.outcomes for x in own]))) for own in played]
    require_fit(env, algo, params)

    def one_member(params: Params) -> dict[str, jax.Array]:
        return summed(play(env, algo, params, jax.random.PRNGKey(seed), episodes, None)[1])

    sums = jax.device_get(jax.jit(jax.vmap(one_member, axis_name=SEEDS))(params))
    return [episode_stats({name: sums[name][s] for name in sums}) for s in range(len(sums["count"]))]


def watch(env: Any, algo: Algorithm, params: Params, pool: PoolSettings, seed: int) -> "Animation":
    """One episode of the first member."""
    if isinstance(env, HostEnvironment):
        from jaxmarl_envs.rendering import Animation

        require(hasattr(env, "draw"), f"{env.name} cannot be drawn")
        episode = _play_on_host(env, algo, params, pool, 1, seed, None)[0][0].episode
        snapshots = (
            jax.tree.map(operator.itemgetter(t), episode.snapshot) for t in range(episode.length + 1)
        )
        return Animation([env.draw(snapshot) for snapshot in snapshots])  # type: ignore[attr-defined]
    require_fit(env, algo, params)
    spec, params = env.spec, jax.tree.map(operator.itemgetter(0), params)

    @jax.jit
    def advance(params: Params, state: Any, step: Step, hidden: Any, actions: Any, draws: Any) -> Any:
        hidden, actions = act(algo, spec, params, None, hidden, env.observe(step.snapshot), actions, draws)
        return *env.step(state, actions), hidden, actions

    random, states = np.random.default_rng(seed), []
    state, step = jax.jit(env.reset)(jax.random.PRNGKey(seed))
    hidden, actions = algo.agents(spec).initial_hidden(), np.full(spec.n_agents, -1, np.int32)
    while not (step.terminated or step.truncated):
        states.append(state)
        draws = random.random(spec.n_agents, np.float32)
        state, step, hidden, actions = advance(params, state, step, hidden, actions, draws)
    return jaxmarl_envs.render(env, [*states, state])


def require_fit(env: Any, algo: Algorithm, params: Params) -> None:
    wanted = jax.eval_shape(
        lambda key: algo.agents(env.spec).init(key, to_train=False), jax.random.PRNGKey(0)
    )
    require(
        jax.tree.map(lambda x: x.shape[1:], params) == jax.tree.map(lambda x: x.shape, wanted),
        f"the run's weights do not fit this agent on {env.name}, which has {env.spec.n_agents} agents,"
        f" {env.spec.n_actions} actions and observations of size {env.spec.obs_size}",
    )


def _play_on_host(
    env: HostEnvironment,
    algo: Algorithm,
    params: Params,
    settings: PoolSettings,
    episodes: int,
    seed: int,
    afterwards: Afterwards | None,
) -> list[list[Finished]]:
    members = range(len(jax.tree.leaves(params)[0]))
    with open_pool(env, settings, min(episodes * len(members), 32), [seed]) as pool:
        require_fit(env, algo, params)
        collector = Collector(env, algo, pool, len(members), repeatable=True)
        collector.actor.use(params)
        collector.submit([Job(s, TEST, (seed, i), i) for i in range(episodes) for s in members])
        finished = list[Finished]()
        while len(finished) < episodes * len(members):
            finished += collector.poll()
        if afterwards:
            afterwards(pool)
    finished.sort(key=lambda x: x.job.number)
    return [[x for x in finished if x.job.seed == s] for s in members]
