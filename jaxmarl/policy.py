"""One seed's trained agents."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import jaxmarl_envs
from jaxmarl.algorithms import Algorithm
from jaxmarl.batch import SEEDS
from jaxmarl.networks.agents import Params
from jaxmarl.training.loop import summed
from jaxmarl.training.metrics import episode_stats
from jaxmarl.training.rollout import act, play
from jaxmarl_envs.contract import Environment, Step
from jaxmarl_envs.errors import require

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


@dataclasses.dataclass(frozen=True)
class Policy:
    """Acts as in a run's tests. Made by `Result.policy`."""

    _env: Environment
    _algo: Algorithm
    _params: Params = dataclasses.field(repr=False)

    def evaluate(self, episodes: int = 32, seed: int = 0) -> dict[str, float]:
        """The means over some episodes: `battle_won_mean`, `return_mean` and the rest."""
        require(episodes >= 1, f"episodes must be at least 1, not {episodes}")

        def one_seed(key: jax.Array) -> dict[str, jax.Array]:
            return summed(play(self._env, self._algo, self._params, key, episodes, None)[1])

        sums = jax.jit(jax.vmap(one_seed, axis_name=SEEDS))(jax.random.PRNGKey(seed)[None])
        return episode_stats({name: total.item() for name, total in sums.items()})

    def watch(self, seed: int = 0) -> "Animation":
        """Plays one episode. The result shows itself in a notebook, and its `save` writes a GIF."""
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
        return jaxmarl_envs.render(env, [*states, state])  # type: ignore[arg-type]
