"""One seed's trained agents. Shapes: N agents, A actions, E episodes, T steps at most to an episode."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxmarl.acting.actor import Actor
from jaxmarl.acting.evaluation import draw_chance
from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.data.dataset import as_dataset
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.trees import PyTree, entry
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.storage.metrics import episode_stats
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import EnvSpec, View
from jaxmarl_envs.host_device import host_device

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


class Policy:
    """Acts as in a run's tests: greedily, unless the algorithm samples there. Made by `Result.policy`."""

    def __init__(self, run: TrainedRun) -> None:
        """`run` has one member."""
        self._run, self._evaluator = run, run.evaluator()
        self._random = np.random.default_rng(0)
        self._memory: tuple[PyTree, np.ndarray] | None = None  # the recurrent state, and the last actions

    def evaluate(self, episodes: int = 32, seed: int = 0) -> dict[str, float]:
        """Plays test episodes.

        Args:
            episodes: how many.
            seed: decides which episodes are played.

        Returns:
            Their means: `battle_won_mean`, `return_mean` and the rest.
        """
        return episode_stats(self._evaluator.sums(episodes, seed)[0])

    def collect(self, episodes: int = 32, seed: int = 0) -> dict[str, np.ndarray]:
        """Plays the same episodes as `evaluate`, and returns them whole, as PyMARL's buffer holds them.

        Args:
            episodes: how many.
            seed: decides which episodes are played.

        Returns:
            `obs` [E, T + 1, N, obs_size], `state` [E, T + 1, state_size], `avail_actions` [E, T + 1, N, A],
            `actions` [E, T + 1, N, 1], and `reward`, `terminated` and `filled`, each [E, T + 1, 1].
            An episode of L steps fills L + 1 timesteps, of which the last holds the final observation.
            The rest is zero. `terminated` is 1 at timestep L - 1, unless the episode was only cut short.
        """
        require(self._is_own_policy, "the heuristic acts inside the environment, so its actions are unknown")
        return as_dataset(entry(self._evaluator.episodes(episodes, seed)[0], 0), self._run.env.observe)

    def watch(self, seed: int = 0) -> "Animation":
        """Plays one episode. The result shows itself in a notebook, and its `save` writes a GIF."""
        return self._evaluator.watch(seed)

    def reset(self, seed: int | None = None) -> None:
        """Begins a new episode for `act`.

        Args:
            seed: restarts the random draws of a policy that samples its actions.
        """
        self._memory = None
        if seed is not None:
            self._random = np.random.default_rng(seed)

    def act(
        self,
        obs: ArrayLike,
        avail_actions: ArrayLike | None = None,
        *,
        state: ArrayLike | None = None,
        last_actions: ArrayLike | None = None,
        is_first: ArrayLike | None = None,
        alive: ArrayLike | None = None,
    ) -> np.ndarray:
        """Chooses the actions of one step in your own loop. Call `reset` before each episode.

        The policy remembers its recurrent state and its last actions from call to call.

        Args:
            obs: [N, obs_size], as SMAC's `get_obs()` gives it.
            avail_actions: [N, A], nonzero where an action is available. By default all are.
            state: [state_size]. Only a learner's own `exploit` can read it.
            last_actions: int[N], if those that were played are not the ones that the policy chose.
            is_first: bool[N], for agents that begin anew within an episode, as units in MicroRTS do.
            alive: bool[N], for a controller that reads it. By default, as in SMAC, an agent is dead if it has
                only the first action.

        Returns:
            int[N].
        """
        require(self._is_own_policy, "the heuristic acts inside the environment, and not on observations")
        spec, (act, first_hidden) = self._spec, self._compiled
        n = spec.n_agents
        available = _array("avail_actions", avail_actions, (n, spec.n_actions), default=1) != 0
        require(available.any(1).all(), "avail_actions must leave each agent at least one action")
        view = View(
            obs=_array("obs", obs, (n, spec.obs_size)),
            state=_array("state", state, (spec.state_size,), default=0),
            avail_actions=available,
            is_first=_array("is_first", is_first, (n,), default=0) != 0,
            alive=available[:, 1:].any(1) if alive is None else _array("alive", alive, (n,)) != 0,
        )
        hidden, actions = self._memory or (first_hidden, np.full(n, -1, np.int32))
        if last_actions is not None and self._memory:
            played = _array("last_actions", last_actions, (n,))
            require(
                np.isin(played, range(spec.n_actions)).all(), f"last_actions must be actions, not {played}"
            )
            actions = played.astype(np.int32)
        hidden, actions, is_invalid = act(hidden, view, actions, draw_chance(self._random, spec))
        Actor(self._run.config.algo, spec).require_valid(is_invalid)
        self._memory = hidden, np.asarray(actions)
        return np.array(actions)

    def __repr__(self) -> str:
        return f"Policy({self._run.config.label}, {self._run.members[0]}, on {self._run.env.name})"

    @property
    def _is_own_policy(self) -> bool:
        return not self._run.config.algo.env_defaults.get("heuristic_ai")

    @functools.cached_property
    def _spec(self) -> EnvSpec:
        learn_sizes(self._run.env, self._run.config.pool)
        return self._run.env.spec

    @functools.cached_property
    def _compiled(self) -> tuple[Callable[..., PyTree], PyTree]:
        """It runs on the CPU, where a call this small is quickest."""
        actor = self._evaluator.fitting_actor()
        acting, hidden = jax.device_put((entry(self._run.acting(), 0), actor.initial_hidden()), host_device())
        act = jax.jit(without_batched_linalg(functools.partial(actor.act, training=False)))
        return functools.partial(act, acting), hidden


def _array(name: str, value: ArrayLike | None, shape: tuple[int, ...], default: int | None = None) -> PyTree:
    if value is None and default is not None:
        return np.full(shape, default, np.float32)
    try:
        array = np.asarray(value, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, of shape {shape}") from None
    require(array.shape == shape, f"{name} must have the shape {shape}, not {array.shape}")
    require(np.isfinite(array).all(), f"{name} holds an infinite value or NaN")
    return array
