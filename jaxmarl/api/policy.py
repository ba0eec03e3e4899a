"""One seed's trained agents. Shapes: N agents, A actions, E episodes, T steps at most to an episode."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxmarl.acting.actor import Actor, Chance
from jaxmarl.acting.evaluation import draw_chance
from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.acting.rivals import Rival
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.pymarl_arrays import alive_in_smac, pymarl_arrays
from jaxmarl.data.trees import PyTree, as_arrays, entry
from jaxmarl.runner.loading import as_opponent
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.storage.metrics import episode_stats
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.contract import EnvSpec, View
from jaxmarl_envs.host_device import host_device
from jaxmarl_envs.sim.options import listed

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


class Policy:
    """Acts as in a run's tests: greedily, unless the algorithm samples there. Made by `Result.policy`.

    Attributes:
        name: its run's name, and its seed.
        env: the environment on which it plays.
    """

    def __init__(self, run: TrainedRun) -> None:
        """`run` has one member."""
        self._run, self._evaluator = dataclasses.replace(run, rows=[], kept={}), run.evaluator()
        self.name, self.env = f"{run.config.label}, {run.members[0]}", run.env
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

    def collect(self, episodes: int = 32, seed: int = 0, *, epsilon: float = 0) -> dict[str, np.ndarray]:
        """Plays the same episodes as `evaluate`, and returns them whole, as PyMARL's buffer holds them.

        Args:
            episodes: how many.
            seed: decides which episodes are played.
            epsilon: the chance that an agent takes a random available action in place of its own.

        Returns:
            `obs` [E, T + 1, N, obs_size], `state` [E, T + 1, state_size], `avail_actions` [E, T + 1, N, A],
            `actions` [E, T + 1, N, 1], and `reward`, `terminated` and `filled`, each [E, T + 1, 1].
            An episode of L steps fills L + 1 timesteps, of which the last holds the final observation.
            The rest is zero. `terminated` is 1 at timestep L - 1, unless the episode was only cut short.
            `q` [E, T + 1, N, A] holds the agents' values or logits, and `hidden` [E, T + 1, N, ...] their
            recurrent state after that timestep, if they have one.
        """
        require(self._is_own_policy, "the heuristic acts inside the environment, so its actions are unknown")
        require(0 <= typed("epsilon", epsilon, float) <= 1, f"epsilon must be from 0 to 1, not {epsilon}")
        played = entry(self._run.evaluator(epsilon).episodes(episodes, seed)[0], 0)
        acting = entry(self._run.acting(), 0)
        algo = self._run.config.algo.with_settings(acting.settings)
        agents = algo.agents(self._run.env.spec)

        def step(hidden: PyTree, now: Timestep) -> tuple[PyTree, dict[str, PyTree]]:
            with algo.precision():
                hidden, outputs, *_ = agents.step(acting.params["agent"], hidden, now, False)
            return hidden, {"q": outputs} | (
                {"hidden": hidden} if any(x.size for x in jax.tree.leaves(hidden)) else {}
            )

        def of_agents(timesteps: Timestep) -> dict[str, PyTree]:
            return jax.lax.scan(step, agents.initial_hidden(), timesteps)[1]

        return pymarl_arrays(played, self._run.env.observe, of_agents)

    def watch(self, seed: int = 0) -> "Animation":
        """Plays one episode. The result shows itself in a notebook, and its `save` writes a GIF."""
        return self._evaluator.watch(seed)

    def against(self, opponent: object) -> "Policy":
        """The same agents, with another enemy: a script, a policy or a run folder, or a list of these."""
        return Policy(
            self._run.against([as_opponent(each, self._run.config.map) for each in listed(opponent)])
        )

    def as_rival(self) -> Rival:
        """The form in which `opponent=` takes it."""
        return self._run.as_rival()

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
            alive=alive_in_smac(available) if alive is None else _array("alive", alive, (n,)) != 0,
        )
        hidden, actions = self._memory or (first_hidden, np.full(n, -1, np.int32))
        if last_actions is not None and self._memory:
            played = _array("last_actions", last_actions, (n,))
            require(
                np.isin(played, range(spec.n_actions)).all(), f"last_actions must be actions, not {played}"
            )
            actions = played.astype(np.int32)
        hidden, actions, is_invalid = act(hidden, view, actions, draw_chance(self._random, spec))
        self._actor.require_valid(is_invalid)
        self._memory = hidden, np.asarray(actions)
        return np.array(actions)

    def initial_state(self) -> PyTree:
        """The `memory` with which `apply` begins an episode: the recurrent state, and no last actions."""
        return self._actor.initial_hidden(), jnp.full(self._spec.n_agents, -1, jnp.int32)

    def apply(
        self,
        memory: PyTree,
        obs: ArrayLike,
        avail_actions: ArrayLike,
        key: Array | None = None,
        **seen: ArrayLike,
    ) -> tuple[PyTree, Array]:
        """`act` as a pure function, for `jax.jit`, `jax.vmap`, `jax.lax.scan` and `jax.export`.

        Args:
            memory: from `initial_state`, or from the last call.
            obs: [N, obs_size].
            avail_actions: [N, A], nonzero where an action is available.
            key: a random key for this step. A policy that samples its actions needs a new one each time.
            seen: `state`, `is_first` and `alive`, as for `act`.

        Returns:
            The next memory, and the actions, int[N].
        """
        require(self._is_own_policy, "the heuristic acts inside the environment, and not on observations")
        spec, available = self._spec, jnp.asarray(avail_actions) != 0
        require(
            key is not None or not self._run.config.algo.overrides("exploit"),
            "this policy may sample its actions, so apply needs a key",
        )
        for name in seen.keys() - {"state", "is_first", "alive"}:
            raise unknown_name("argument", name, ("state", "is_first", "alive"))
        shapes, wanted = (
            (np.shape(obs), available.shape),
            ((spec.n_agents, spec.obs_size), (spec.n_agents, spec.n_actions)),
        )
        require(shapes == wanted, f"obs and avail_actions must have the shapes {wanted}, not {shapes}")
        view = View(
            obs=jnp.asarray(obs, jnp.float32),
            state=jnp.asarray(seen.get("state", np.zeros(spec.state_size)), jnp.float32),
            avail_actions=available,
            alive=jnp.asarray(seen.get("alive", alive_in_smac(available)), bool),
            is_first=jnp.asarray(seen.get("is_first", np.zeros(spec.n_agents)), bool),
        )
        first, second = jax.random.split(jax.random.PRNGKey(0) if key is None else as_arrays(key))
        chance, acting = (
            Chance(jax.random.uniform(first, (spec.n_agents,)), second),
            entry(self._run.acting(), 0),
        )
        hidden, actions, _ = self._actor.act(acting, memory[0], view, memory[1], chance, training=False)
        return (hidden, actions), actions

    def __getstate__(self) -> dict[str, PyTree]:
        """What is compiled is left out."""
        return {"run": self._run, "random": self._random, "memory": jax.device_get(self._memory)}

    def __setstate__(self, state: dict[str, PyTree]) -> None:
        Policy.__init__(self, state["run"])
        self._random, self._memory = state["random"], state["memory"]

    def __repr__(self) -> str:
        return f"Policy({self.name}, on {self.env.name})"

    @property
    def _is_own_policy(self) -> bool:
        return not self._run.config.algo.env_defaults.get("heuristic_ai")

    @property
    def _spec(self) -> EnvSpec:
        return self._actor.spec

    @functools.cached_property
    def _actor(self) -> Actor:
        learn_sizes(self._run.env, self._run.config.pool)
        return self._evaluator.fitting_actor()

    @functools.cached_property
    def _compiled(self) -> tuple[Callable[..., PyTree], PyTree]:
        """It runs on the CPU, where a call this small is quickest."""
        actor = self._actor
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
