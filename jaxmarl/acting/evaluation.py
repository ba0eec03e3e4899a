"""Episodes of trained agents, on any environment. An `ActingState` has a leading axis of S members here."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np
from jax import Array

import jaxmarl_envs
from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.acting.pool_collector import Collector, Job
from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.acting.rollout import play
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.data.episodes import INVALID, Episodes, Outcomes, summed
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import PyTree, entry, stacked
from jaxmarl.devices import accelerator_options
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment, EnvSpec, HostEnvironment, Step
from jaxmarl_envs.pool.pool import Pool
from jaxmarl_envs.pool.settings import PoolSettings

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation

Afterwards = Callable[[Pool], object]


class Evaluator:
    """Plays on one environment. If that needs a pool, each call opens and closes it."""

    def __init__(
        self,
        env: AnyEnvironment,
        algo: Algorithm,
        acting: ActingState,
        pool: PoolSettings,
        epsilon: float = 0,
    ) -> None:
        """With the chance `epsilon`, an agent takes a random action in place of its test policy's."""
        self._env, self._algo, self._acting, self._pool, self._epsilon = env, algo, acting, pool, epsilon

    def sums(self, episodes: int, seed: int, afterwards: Afterwards | None = None) -> list[dict[str, Array]]:
        """Each member's summed outcomes. `afterwards` gets the pool, if any, before its games close."""
        outcomes = self._play(episodes, seed, explore=False, record=False, afterwards=afterwards)[1]
        return [summed(entry(outcomes, member)) for member in range(len(outcomes["return"]))]

    def episodes(self, count: int, seed: int, explore: bool = False) -> tuple[Episodes, Outcomes]:
        """Whole episodes and their outcomes, [S, count, ...], on the host."""
        return self._play(count, seed, explore, record=True)

    def watch(self, seed: int) -> "Animation":
        """One episode of the first member."""
        env = self._env
        if isinstance(env, HostEnvironment):
            episode = entry(self.episodes(1, seed)[0], (0, 0))
            return env.animation([entry(episode.snapshot, t) for t in range(episode.length + 1)])
        actor, acting = self.fitting_actor(), entry(self._acting, 0)

        @jax.jit
        @without_batched_linalg
        def advance(state: PyTree, step: Step, hidden: PyTree, actions: Array, chance: Chance) -> PyTree:
            hidden, actions, _ = actor.act(acting, hidden, env.observe(step.snapshot), actions, chance, False)
            return *env.step(state, actions), hidden, actions

        random, states = np.random.default_rng(seed), list[PyTree]()
        state, step = jax.jit(env.reset)(jax.random.PRNGKey(seed))
        hidden, actions = actor.initial_hidden(), np.full(env.spec.n_agents, -1, np.int32)
        while not (step.terminated or step.truncated or len(states) == env.spec.episode_limit):
            states.append(state)
            chance = draw_chance(random, env.spec)
            state, step, hidden, actions = advance(state, step, hidden, actions, chance)
        return jaxmarl_envs.render(env, [*states, state])

    def _play(
        self, count: int, seed: int, explore: bool, record: bool, afterwards: Afterwards | None = None
    ) -> tuple[PyTree, Outcomes]:
        env, count, seed = self._env, typed("episodes", count, int), typed("the seed", seed, int)
        require(count >= 1, f"episodes must be at least 1, not {count}")
        require(0 <= seed < 2**31, f"the seed must be from 0 to 2^31, not {seed}")
        if isinstance(env, HostEnvironment):
            episodes, outcomes = self._play_in_pool(env, count, seed, explore, record, afterwards)
        else:
            actor = self.fitting_actor()

            def one_member(acting: ActingState) -> tuple[Episodes | None, Outcomes]:
                episodes, outcomes = play(env, actor, acting, jax.random.PRNGKey(seed), count, explore)
                return episodes if record else None, outcomes

            platform = jax.default_backend()
            everyone = without_batched_linalg(jax.vmap(one_member, axis_name=SEEDS), platform)
            program = jax.jit(everyone, compiler_options=accelerator_options(platform))
            episodes, outcomes = jax.device_get(program(self._acting))
        Actor(self._algo, env.spec).require_valid(outcomes[INVALID], explore)
        return episodes, outcomes

    def _play_in_pool(
        self,
        env: HostEnvironment,
        count: int,
        seed: int,
        explore: bool,
        record: bool,
        afterwards: Afterwards | None,
    ) -> tuple[PyTree, Outcomes]:
        members = range(len(np.asarray(self._acting.t_env)))
        with open_pool(env, self._pool, min(count * len(members), 32), [seed]) as pool:
            actor = self.fitting_actor()  # only now, since some games report their sizes when they start
            collector = Collector(env, actor, pool, len(members), is_repeatable=True, explores=explore)
            collector.actor.use(self._acting)
            collector.submit([Job(s, not explore, (seed, i), i) for i in range(count) for s in members])
            played: dict[tuple[int, int], tuple[Episodes | None, Outcomes]] = {}
            while len(played) < count * len(members):
                for job, episode, outcomes in collector.poll():
                    played[job.seed, job.number] = episode if record else None, outcomes
            if afterwards:
                afterwards(pool)
        return stacked([stacked([played[s, i] for i in range(count)]) for s in members])

    def fitting_actor(self) -> Actor:
        """Refuses weights that do not fit the environment."""
        require_fit(self._env, self._algo, entry(self._acting.params["agent"], 0))
        return Actor(self._algo, self._env.spec, self._epsilon)


def draw_chance(random: np.random.Generator, spec: EnvSpec) -> Chance:
    """One step's randomness, from the host."""
    draws, key = random.random(spec.n_agents, np.float32), random.integers(2**32, size=2, dtype=np.uint32)
    return Chance(draws, key)  # type: ignore[arg-type]


def require_fit(
    env: AnyEnvironment, algo: Algorithm, params: PyTree, whose: str = "the run's weights"
) -> None:
    """Refuses one member's agent weights if their shapes are not those that the map needs."""
    spec = env.spec
    wanted = jax.eval_shape(lambda key: algo.agents(spec).init(key, to_train=False), jax.random.PRNGKey(0))
    require(
        jax.tree.map(np.shape, params) == jax.tree.map(np.shape, wanted),
        f"{whose} do not fit this agent on {env.name}, which has {spec.n_agents} agents,"
        f" {spec.n_actions} actions and observations of size {spec.obs_size}",
    )
