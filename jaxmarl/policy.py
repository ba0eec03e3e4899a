"""One seed's trained agents."""

import dataclasses
import operator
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
from jaxmarl.training.metrics import episode_stats
from jaxmarl.training.rollout import act, play
from jaxmarl_envs.contract import HostEnvironment, Step
from jaxmarl_envs.errors import require
from jaxmarl_envs.pool.settings import PoolSettings

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


@dataclasses.dataclass(frozen=True)
class Policy:
    """Acts as in a run's tests. Made by `Result.policy`."""

    _env: Any
    _algo: Algorithm
    _params: Params = dataclasses.field(repr=False)
    _pool: PoolSettings = dataclasses.field(default_factory=PoolSettings)

    def evaluate(self, episodes: int = 32, seed: int = 0) -> dict[str, float]:
        """The means over some episodes: `battle_won_mean`, `return_mean` and the rest."""
        require(episodes >= 1, f"episodes must be at least 1, not {episodes}")
        if isinstance(self._env, HostEnvironment):
            return episode_stats(summed(stacked([x.outcomes for x in self._play_on_host(episodes, seed)])))

        def one_seed(key: jax.Array) -> dict[str, jax.Array]:
            return summed(play(self._env, self._algo, self._params, key, episodes, None)[1])

        sums = jax.jit(jax.vmap(one_seed, axis_name=SEEDS))(jax.random.PRNGKey(seed)[None])
        return episode_stats({name: total.item() for name, total in sums.items()})

    def watch(self, seed: int = 0) -> "Animation":
        """Plays one episode. The result shows itself in a notebook, and its `save` writes a GIF."""
        if isinstance(self._env, HostEnvironment):
            from jaxmarl_envs.rendering import Animation

            require(hasattr(self._env, "draw"), f"{self._env.name} cannot be drawn")
            episode, draw = self._play_on_host(1, seed)[0].episode, self._env.draw  # type: ignore[attr-defined]
            snapshots = (
                jax.tree.map(operator.itemgetter(t), episode.snapshot) for t in range(episode.length + 1)
            )
            return Animation([draw(snapshot) for snapshot in snapshots])
        env, spec = self._env, self._env.spec

        @jax.jit
        def advance(state: Any, step: Step, hidden: jax.Array, actions: jax.Array, draws: jax.Array) -> Any:
            view = env.observe(step.snapshot)
            hidden, actions = act(self._algo, spec, self._params, None, hidden, view, actions, draws)
            return *env.step(state, actions), hidden, actions

        random, states = np.random.default_rng(seed), []
        state, step = jax.jit(env.reset)(jax.random.PRNGKey(seed))
        hidden, actions = self._algo.agents(spec).initial_hidden(), np.zeros(spec.n_agents, np.int32)
        while not (step.terminated or step.truncated):
            states.append(state)
            state, step, hidden, actions = advance(
                state, step, hidden, actions, random.random(spec.n_agents, np.float32)
            )
        return jaxmarl_envs.render(env, [*states, state])

    def _play_on_host(self, episodes: int, seed: int) -> list[Finished]:
        params = jax.tree.map(lambda x: x[None], self._params)
        with open_pool(self._env, self._pool, min(episodes, 32), [seed]) as pool:
            collector = Collector(self._env, self._algo, pool, seeds=1, repeatable=True)
            collector.actor.use(params)
            collector.submit([Job(0, TEST, (seed, i), i) for i in range(episodes)])
            finished = list[Finished]()
            while len(finished) < episodes:
                finished += collector.poll()
        return sorted(finished, key=lambda x: x.job.number)
