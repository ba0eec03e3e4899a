"""How a team chooses its actions. Training, tests, pools and a user's own loop all act through this.

Shapes: N agents, A actions.
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import sample
from jaxmarl.algorithms.state import Clock, Decision, Learner
from jaxmarl.data.episodes import DECISION_DRAWS, Timestep
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.trees import Params, PyTree, described
from jaxmarl.networks.controllers import blank_timestep
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec, View


class ActingState(NamedTuple):
    """What acting reads of one seed. It holds no mixer, so that a new mixer recompiles no game."""

    settings: dict[str, ArrayLike]  # the traced ones
    params: dict[str, Params]  # "agent", and a learner's own networks if it explores with them
    own_state: PyTree = ()
    t_env: ArrayLike = np.int32(0)

    @classmethod
    def of(
        cls,
        algo: Algorithm,
        settings: Mapping[str, ArrayLike],
        params: Mapping[str, Params],
        own_state: PyTree,
        t_env: ArrayLike,
    ) -> "ActingState":
        explores = algo.overrides("explore")
        own = {
            name: weights
            for name, weights in params.items()
            if explores and name not in algo.built_in_networks
        }
        settings = {
            name: value for name, value in settings.items() if not name.startswith(("mixer.", "critic."))
        }
        return cls(settings, {"agent": params["agent"]} | own, own_state if explores else (), t_env)


class Chance(NamedTuple):
    """The randomness of one step."""

    draws: Array  # [N], from [0, 1): each picks an action
    key: Array  # uint32[2], for the agents' noise and for a learner's own exploration


@dataclasses.dataclass(frozen=True)
class Actor:
    algo: Algorithm
    spec: EnvSpec
    test_epsilon: float = 0.0  # the chance that an agent takes a random action in place of a test's

    def initial_hidden(self) -> PyTree:
        """The team's recurrent state, [N, ...]."""
        return self.algo.agents(self.spec).initial_hidden()

    def check_probabilities(self) -> None:
        """Tries a learner's own `explore` and `exploit` once, since compiled code cannot refuse a value."""
        algo, spec, everyone = self.algo, self.spec, jnp.ones(self.spec.n_agents, bool)

        @jax.jit
        @without_batched_linalg
        def probabilities(key: Array) -> tuple[Array, Array]:
            outputs = jax.random.normal(key, (spec.n_agents, spec.n_actions))
            obs, state = jnp.ones((spec.n_agents, spec.obs_size)), jnp.ones(spec.state_size)
            decision = Decision(outputs, View(obs, state, jnp.isfinite(outputs), everyone, everyone), key)
            learner = algo.init(spec, key).as_learner(spec, Clock(jnp.int32(0), jnp.int32(0)))
            return algo.explore(learner, decision), algo.exploit(decision)

        for training, values in zip((True, False), probabilities(jax.random.PRNGKey(0)), strict=True):
            self.require_valid(~(values >= 0), training)

    def check_with_actions(self) -> None:
        """Tries once that a controller's faster method gives the results with which it acts."""
        spec, controller = self.spec, self.algo.agents(self.spec)

        @jax.jit
        @without_batched_linalg
        def both(key: Array) -> list[PyTree]:
            params, blank = controller.init(key), blank_timestep(spec)
            obs, everyone = jax.random.normal(key, blank.view.obs.shape), ~blank.view.alive
            view = View(obs, blank.view.state, ~blank.view.avail_actions, everyone, everyone)
            now = blank._replace(
                view=view, actions=jax.random.randint(key, (spec.n_agents,), 1, spec.n_actions)
            )
            ways = None, lambda _, agent: now.actions[agent]
            return [controller.step(params, controller.initial_hidden(), now, False, x) for x in ways]

        with self.algo.precision():
            fast, played = both(jax.random.PRNGKey(0))
        tolerance = 1e-3 if self.algo.matmul_precision == "float32" else 5e-2

        def agree(ours: Array, theirs: Array) -> bool:
            expected = np.asarray(theirs, float)
            return np.allclose(ours, expected, 0, tolerance * abs(expected).max(initial=1e-3), equal_nan=True)

        require(
            described(fast) == described(played) and jax.tree.all(jax.tree.map(agree, fast, played)),
            "the controller's with_actions gives other results than its __call__ does with the same actions",
        )

    def act(
        self,
        state: ActingState,
        hidden: PyTree,
        view: View,
        last_actions: Array,
        chance: Chance,
        training: bool,
    ) -> tuple[PyTree, Array, Array]:
        """One step of one episode. `last_actions` are -1 in its first step, and `hidden` is then not read.

        Returns:
            The new recurrent state, the actions, int[N], and whether any of them was drawn from NaN, or from
            infinite or negative probabilities.
        """
        algo, params = self.algo.with_settings(state.settings), state.params
        view, available = view._replace(is_first=view.is_first | (last_actions < 0)), view.avail_actions
        learner = Learner(self.spec, params, {}, state.own_state, jnp.asarray(state.t_env))

        def probabilities_of(outputs: Array) -> Array:
            decision = Decision(outputs, view, chance.key + jnp.uint32(DECISION_DRAWS))
            probabilities = algo.explore(learner, decision) if training else algo.exploit(decision)
            got, wanted = jnp.shape(probabilities), available.shape
            method = f"{algo.class_name}.{'explore' if training else 'exploit'}"
            require(
                got == wanted, f"{method} must give each action's probability, of shape {wanted}, not {got}"
            )
            if training or not self.test_epsilon:
                return probabilities
            own, uniform = (x / x.sum(-1, keepdims=True) for x in (probabilities * available, available))
            return (1 - self.test_epsilon) * own + self.test_epsilon * uniform

        def choose(outputs: Array, agent: Array | int) -> Array:
            """The agent's draw is fixed, so this is the action that the team's outputs give below."""
            probabilities = probabilities_of(jnp.broadcast_to(outputs, available.shape))
            return sample(*(jnp.asarray(x)[agent] for x in (probabilities, available, chance.draws)))

        now = Timestep(view, last_actions, jnp.zeros_like(last_actions), chance.key)
        with algo.precision():
            step = algo.agents(self.spec).step(params["agent"], hidden, now, training, choose)
            probabilities = probabilities_of(step.outputs)
        matters = available & (available.sum(-1, keepdims=True) > 1)
        is_invalid = (matters & ~(jnp.isfinite(probabilities) & (probabilities >= 0))).any()
        return step.hidden, sample(probabilities, available, chance.draws), is_invalid

    def require_valid(self, is_invalid: ArrayLike, training: bool = False) -> None:
        """Refuses what `act` has marked, where there is no seed that could diverge."""
        method = f"{self.algo.class_name}.{'explore' if training else 'exploit'}"
        require(not np.any(is_invalid), f"{method} must give probabilities, and gave negative values or NaN")
