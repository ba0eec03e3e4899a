"""A controller gives the outputs of the whole team, in acting and in learning.

The usual one is an `AgentTeam`, which runs one agent's module for each member. A `ModuleController` runs a
module that is written for the whole team. Shapes: N agents, A actions, K steps, R lanes.
"""

import dataclasses
import inspect
from collections.abc import Callable
from typing import NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Timestep, each_timestep
from jaxmarl.data.packing import Layout
from jaxmarl.data.trees import Params, PyTree, described, entry, select
from jaxmarl.networks.agents import initial_hidden_of
from jaxmarl.networks.calling import Sown, call, initialise
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec, View

Choose = Callable[[Array, Array | int], Array]  # (one agent's outputs [A], its index) -> its action


class Steps(NamedTuple):
    """What a controller gives at each step."""

    hidden: PyTree  # its recurrent state: [..., N, ...] for agents
    outputs: Array  # [..., N, A]: values or logits
    sown: Sown  # [...]: the means over the team
    extra: PyTree = None  # whatever else a controller's module returns


Unrolled = tuple[PyTree, Steps]  # with the last hidden state


class ControllerView(NamedTuple):
    """What a controller sees of one step of one episode."""

    inputs: Array  # [N, features]: what the built-in agent reads: its observation, last action and index
    obs: Array  # [N, obs_size]
    avail_actions: Array  # bool[N, A]
    alive: Array  # bool[N]
    last_actions: Array  # int[N], -1 at the start
    is_first: Array  # bool[N]: the agent begins anew here


class Controller(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def init(self, key: Array, to_train: bool = True) -> Params: ...

    def initial_hidden(self) -> PyTree: ...

    def step(
        self, params: Params, hidden: PyTree, now: Timestep, training: bool, choose: Choose | None = None
    ) -> Steps:
        """One step of one episode. In acting, it has `choose` in place of the timestep's actions."""

    def unroll(
        self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout, training: bool = True
    ) -> Unrolled:
        """K recorded steps in R lanes, from `hidden` [R, ...]. Gives the last state, and steps [K, R]."""


def flat_inputs(spec: EnvSpec, now: Timestep, obs_last_action: bool, obs_agent_id: bool) -> Array:
    """[N, features]."""
    last = jax.nn.one_hot(jnp.where(now.view.is_first, -1, now.last_actions), spec.n_actions)
    parts = [now.view.obs, *[last] * obs_last_action, *[jnp.eye(spec.n_agents)] * obs_agent_id]
    return jnp.concatenate(parts, axis=-1)


def blank_timestep(spec: EnvSpec) -> Timestep:
    """A timestep of zeros, with no last action."""
    n, nobody = spec.n_agents, jnp.zeros(spec.n_agents, bool)
    available = jnp.zeros((n, spec.n_actions), bool)
    view = View(jnp.zeros((n, spec.obs_size)), jnp.zeros(spec.state_size), available, nobody, nobody)
    return Timestep(view, jnp.full(n, -1), jnp.zeros(n, int), jnp.zeros(2, jnp.uint32))


def along_lanes(step: Callable[[PyTree, PyTree], PyTree], hidden: PyTree, inputs: PyTree) -> Unrolled:
    """`lax.scan` over `inputs` [K, R] of a step of one episode, whose result begins with its new state."""
    if not jax.tree.leaves(hidden):
        return hidden, each_timestep(lambda now: step(hidden, now))(inputs)

    def advance(hidden: PyTree, row: PyTree) -> Unrolled:
        result = jax.vmap(step)(hidden, row)
        return result[0], result

    if len(jax.tree.leaves(inputs)[0]) > 1:
        return jax.lax.scan(advance, hidden, inputs)
    last, result = advance(hidden, entry(inputs, 0))
    return last, entry(result, None)


@dataclasses.dataclass(frozen=True)
class ModuleController:
    """Runs `__call__(hidden, view, choose)`. In an update, `choose` gives the actions that were played."""

    network: nn.Module
    spec: EnvSpec
    obs_last_action: bool
    obs_agent_id: bool
    may_choose: bool  # if not, the learner needs outputs that do not depend on this step's actions

    def initial_hidden(self) -> PyTree:
        has_memory = hasattr(self.network, "hidden_dim") or hasattr(self.network, "initial_hidden")
        return initial_hidden_of(self.network) if has_memory else ()

    def init(self, key: Array, to_train: bool = True) -> Params:
        hidden, shape = self.initial_hidden(), (self.spec.n_agents, self.spec.n_actions)
        inputs = hidden, self._view(blank_timestep(self.spec)), self._checked(lambda *_: jnp.int32(0))
        result, params = initialise(self.network, "controller", key, *inputs, to_train=to_train)
        wanted = described(hidden), f"float32{list(shape)}"
        require(
            isinstance(result, tuple) and len(result) in (2, 3) and described(result[:2]) == wanted,
            f"the controller must return (hidden, outputs) of shapes {wanted}, and may add a third item",
        )
        return params

    def step(
        self, params: Params, hidden: PyTree, now: Timestep, training: bool, choose: Choose | None = None
    ) -> Steps:
        hidden, view = select(now.view.is_first.all(), self.initial_hidden(), hidden), self._view(now)
        if choose is None and offers_with_actions(self.network):
            result, sown = call(
                self.network, params, now.key, training, hidden, view, now.actions, method="with_actions"
            )
        else:
            choose = self._checked(choose or (lambda _, agent: now.actions[agent]))
            result, sown = call(self.network, params, now.key, training, hidden, view, choose)
        return Steps(result[0], result[1], sown, *result[2:])

    def unroll(
        self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout, training: bool = True
    ) -> Unrolled:
        if takes_many_steps(self.network):
            views, key = each_timestep(self._view)(timesteps), timesteps.key[0, 0]
            (_, outputs, extra), sown = call(
                self.network, params, key, training, (), views, timesteps.actions, method="with_actions"
            )
            return (), Steps((), outputs, sown, extra)
        return along_lanes(lambda state, now: self.step(params, state, now, training), hidden, timesteps)

    def _view(self, now: Timestep) -> ControllerView:
        inputs, view = flat_inputs(self.spec, now, self.obs_last_action, self.obs_agent_id), now.view
        return ControllerView(
            inputs, view.obs, view.avail_actions, view.alive, now.last_actions, view.is_first
        )

    def _checked(self, choose: Choose) -> Choose:
        def checked(outputs: Array, agent: Array | int) -> Array:
            require(
                self.may_choose,
                "the controller calls choose, but this algorithm values actions other than those that were"
                " played; use algo=mappo or algo=mat",
            )
            require(
                jnp.shape(outputs) == (self.spec.n_actions,) and jnp.shape(agent) == (),
                f"choose takes one agent's {self.spec.n_actions} outputs, and that agent's index",
            )
            return choose(outputs, agent)

        return checked


def offers_with_actions(module: nn.Module) -> bool:
    """A subclass that changes `__call__` does not inherit the offer."""
    nearest = next(
        vars(cls) for cls in type(module).__mro__ if {"__call__", "with_actions"} & vars(cls).keys()
    )
    return "with_actions" in nearest


def takes_many_steps(module: nn.Module) -> bool:
    """Whether its `with_actions` takes leading axes. Those of MAT do, which have no memory and no draws."""
    return vars(type(module)).get("takes_many_steps", False)


def check_controller(module: nn.Module) -> None:
    arguments = list(inspect.signature(type(module).__call__).parameters.values())[1:]
    require(
        sum(each.default is each.empty for each in arguments) == 3,
        "a controller has the form __call__(self, hidden, view, choose)",
    )
