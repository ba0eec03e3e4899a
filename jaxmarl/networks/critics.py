"""Runs the critic of COMA or PPO, be it built in or a researcher's own. Shapes: N agents, A actions."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import CRITIC_DRAWS, Timestep, each_timestep
from jaxmarl.data.packing import Layout
from jaxmarl.data.trees import Params, PyTree, described, select
from jaxmarl.networks.agent_team import AgentTeam
from jaxmarl.networks.agents import initial_hidden_of
from jaxmarl.networks.calling import call, initialise
from jaxmarl.networks.controllers import Steps, Unrolled, along_lanes
from jaxmarl.networks.layers import dense
from jaxmarl_common.errors import require


class CriticView(NamedTuple):
    """What a critic sees of one step of one episode."""

    inputs: Array  # [N, features]: what the built-in critic reads, for each agent
    state: Array  # [state_size]
    obs: Array  # [N, obs_size]
    avail_actions: Array  # bool[N, A]
    alive: Array  # bool[N]
    last_actions: Array  # int[N], -1 at the start
    actions: Array | None  # int[N] in COMA, where an agent's values must not depend on its own. None in PPO


class MLPCritic(nn.Module):
    """The three layers of PyMARL's and EPyMARL's critics."""

    width: int
    outputs: int
    is_shared: bool = True  # if not, each agent has weights of its own

    @nn.compact
    def __call__(self, view: CriticView) -> Array:
        def layers(_: nn.Module, x: Array) -> Array:
            x = nn.relu(dense(x, self.width, "fc1"))
            x = nn.relu(dense(x, self.width, "fc2"))
            return dense(x, self.outputs, "fc3")

        each_agents = nn.vmap(layers, variable_axes={"params": 0}, split_rngs={"params": True})
        return (layers if self.is_shared else each_agents)(self, view.inputs)


@dataclasses.dataclass(frozen=True)
class ModuleCritic:
    """A module that is called on the whole team. It is recurrent if it takes a hidden state as well."""

    module: nn.Module
    view_of: Callable[[Timestep], CriticView]
    shape: tuple[int, int]  # of its values: (N, 1) in PPO and (N, A) in COMA

    @property
    def is_recurrent(self) -> bool:
        return is_recurrent(self.module)

    def initial_hidden(self) -> PyTree:
        return initial_hidden_of(self.module) if self.is_recurrent else ()

    def init(self, key: Array, blank: Timestep) -> Params:
        hidden, n = self.initial_hidden(), self.shape[0]
        result, params = initialise(
            self.module, "critic", key, *[hidden] * self.is_recurrent, self.view_of(blank)
        )
        if self.is_recurrent:
            is_pair = isinstance(result, tuple) and len(result) == 2
            require(
                is_pair and described(result[0]) == described(hidden),
                f"a recurrent critic must return (hidden, values), with {described(hidden)} as at first",
            )
            result = result[1]
        allowed = [(n,), (), self.shape, (1,), (1, 1)] if self.shape[1] == 1 else [self.shape]
        require(
            getattr(result, "shape", None) in allowed,
            f"the critic must return values of the shape {allowed[0]}, not {described(result)}",
        )
        return params

    def step(self, params: Params, hidden: PyTree, timestep: Timestep) -> Steps:
        key, view = timestep.with_other_key(CRITIC_DRAWS).key, self.view_of(timestep)
        if self.is_recurrent:
            hidden = select(timestep.view.is_first.all(), self.initial_hidden(), hidden)
            (hidden, values), sown = call(self.module, params, key, True, hidden, view)
        else:
            values, sown = call(self.module, params, key, True, view)
        return Steps(hidden, jnp.broadcast_to(values.reshape(-1, self.shape[1]), self.shape), sown)

    def unroll(self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout) -> Unrolled:
        """As `Controller.unroll`."""
        return along_lanes(lambda state, now: self.step(params, state, now), hidden, timesteps)


@dataclasses.dataclass(frozen=True)
class AgentCritic:
    """An agent's network, run on each row of the critic's inputs: one for each agent, or one for the team."""

    team: AgentTeam
    inputs_of: Callable[[Timestep], Array]
    is_recurrent: bool

    def initial_hidden(self) -> PyTree:
        return self.team.initial_hidden()

    def init(self, key: Array, blank: Timestep) -> Params:
        return self.team.init(key)

    def step(self, params: Params, hidden: PyTree, timestep: Timestep) -> Steps:
        steps = self.team.step(params, hidden, self._as_observed(timestep), training=True)
        return steps._replace(outputs=jnp.broadcast_to(steps.outputs, (len(timestep.actions), 1)))

    def unroll(self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout) -> Unrolled:
        last, steps = self.team.unroll(params, hidden, each_timestep(self._as_observed)(timesteps), layout)
        return last, steps._replace(outputs=jnp.broadcast_to(steps.outputs, (*timesteps.actions.shape, 1)))

    def _as_observed(self, timestep: Timestep) -> Timestep:
        inputs, view = self.inputs_of(timestep), timestep.view
        if len(inputs) < len(view.obs):
            timestep = timestep._replace(
                view=view._replace(is_first=view.is_first.all(keepdims=True))
            ).of_agent(0)
        return timestep._replace(view=timestep.view._replace(obs=inputs))


def is_recurrent(module: nn.Module) -> bool:
    return len(_arguments(module)) == 2


def check_critic(module: nn.Module) -> None:
    has_memory = hasattr(module, "hidden_dim") or hasattr(module, "initial_hidden")
    require(
        len(_arguments(module)) == 1 or (is_recurrent(module) and has_memory),
        "a critic has the form __call__(self, view), or __call__(self, hidden, view) with a hidden_dim or a"
        " method initial_hidden",
    )


def _arguments(module: nn.Module) -> list[str]:
    parameters = list(inspect.signature(type(module).__call__).parameters.values())[1:]
    return [each.name for each in parameters if each.default is each.empty]


AnyCritic = ModuleCritic | AgentCritic
