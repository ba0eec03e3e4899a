"""Runs an agent's network for each member of a team. Acting and learning both go through it.

Shapes: N agents, A actions, K steps, R lanes.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Timestep, each_timestep
from jaxmarl.data.packing import Layout
from jaxmarl.data.trees import Params, PyTree, described, entry, repeated
from jaxmarl.networks.agents import StagedAgent, initial_hidden_of
from jaxmarl.networks.calling import NOTHING_SOWN, Sown, call, initialise
from jaxmarl.networks.entities import Entities, EntityAgent, entities_of
from jaxmarl.networks.stacks import has_stack, unroll_in_jax, unroll_natively
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec, View

AGENTS = "agents"  # the name of the vmapped axis, over which agents exchange messages
_METHODS = ("__call__", "encode", "recur", "decode")


class Steps(NamedTuple):
    """What a team's agents give at each step."""

    hidden: PyTree  # [..., N, ...]
    outputs: Array  # [..., N, A]: values or logits
    sown: Sown  # [...]: the means over the team


Unrolled = tuple[PyTree, Steps]  # with the last hidden state


@dataclasses.dataclass(frozen=True)
class AgentTeam:
    network: nn.Module
    spec: EnvSpec
    obs_last_action: bool
    obs_agent_id: bool
    share_weights: bool

    def initial_hidden(self) -> PyTree:
        """[N, ...]."""
        return repeated(initial_hidden_of(self.network), self.spec.n_agents)

    def init(self, key: Array, to_train: bool = True) -> Params:
        """New weights. If they are not shared, they have a leading axis of agents."""
        n, n_actions = self.spec.n_agents, self.spec.n_actions
        inputs = self._inputs(jnp.zeros((n, self.spec.obs_size)), jnp.ones(n, bool), jnp.zeros(n, int))

        def one(key: Array, hidden: PyTree, inputs: Array | Entities) -> Params:
            result, params = initialise(
                self.network, "agent", key, hidden, inputs, n_actions, to_train=to_train
            )
            got, wanted = described(result), (described(hidden), f"float32[{n_actions}]")
            is_pair = isinstance(result, tuple) and len(result) == 2
            require(
                is_pair and got[0] == wanted[0] and jnp.shape(result[1]) == (n_actions,),
                f"the agent must return (hidden, values) of shapes {wanted}, not {got}",
            )
            return params

        def of_agent(key: Array, agent: Array | int) -> Params:
            team = jax.vmap(one, (None, 0, 0), axis_name=AGENTS)  # for the sake of agents that send messages
            return entry(team(key, self.initial_hidden(), inputs), agent)

        if self.share_weights:
            return of_agent(key, 0)
        return jax.vmap(of_agent)(jax.random.split(key, n), jnp.arange(n))

    def step(
        self, params: Params, hidden: PyTree, view: View, last_actions: Array, key: Array, training: bool
    ) -> Steps:
        """One step of one episode."""
        inputs = self._inputs(view.obs, view.is_first, last_actions)
        hidden, n_actions = self._restarted(hidden, view.is_first), self.spec.n_actions
        if not self._is_staged:
            whole = self._for_each_agent("__call__", params, training, n_actions)
            (hidden, outputs), sown = whole(key, hidden, inputs)
            return Steps(hidden, outputs, sown)
        # Stage by stage, as in `_unroll_in_stages`, so that both forms make the same random draws.
        encoded, first = self._for_each_agent("encode", params, training)(key, inputs)
        hidden, second = self._for_each_agent("recur", params, training)(key, hidden, encoded)
        outputs, third = self._for_each_agent("decode", params, training, n_actions)(key, hidden)
        return Steps(hidden, outputs, first.then(second).then(third))

    def unroll(
        self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout, training: bool = True
    ) -> Unrolled:
        """K steps in R lanes, from `hidden` [R, N, ...]. Gives the last hidden state, and steps [K, R]."""
        has_many_steps = len(timesteps.actions) > 1
        if (layout.kernel or has_many_steps) and has_stack(self.network):
            return self._unroll_stack(params, hidden, timesteps, layout)
        if has_many_steps and self._is_staged:
            return self._unroll_in_stages(params, hidden, timesteps, training)
        return self._unroll_whole_steps(params, hidden, timesteps, training)

    def _unroll_stack(self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout) -> Unrolled:
        view, steps = timesteps.view, len(timesteps.actions)
        inputs: tuple[Array, ...]
        unroll: Callable[..., tuple[Array, Array, Array]]
        if layout.kernel:
            inputs = view.obs, each_timestep(self._one_hots)(view.is_first, timesteps.last_actions)
            unroll = functools.partial(unroll_natively, layout.kernel)
        else:
            inputs = (each_timestep(self._inputs)(view.obs, view.is_first, timesteps.last_actions),)
            unroll = functools.partial(unroll_in_jax, on_cpu=not layout.all_seeds_at_once)

        def of_agents(params: Params, start: Array, *arrays: Array) -> PyTree:
            """All agents, or one. Their axis and that of the lanes become the axis of sequences."""
            axes, count = start.shape[:-1], start.size // start.shape[-1]
            flat = [x.reshape(steps, count, *x.shape[1 + len(axes) :]) for x in arrays]
            last, states, outputs = unroll(self.network.as_stack(params), start.reshape(count, -1), *flat)
            return (
                last.reshape(start.shape),
                states.reshape(steps, *axes, -1),
                outputs.reshape(steps, *axes, -1),
            )

        if not self.share_weights:
            of_agents = jax.vmap(of_agents, (0, 1, *[2] * len(inputs), 2), out_axes=(1, 2, 2))
        # The GRU's state is the first array of the recurrent state, and any others are empty.
        (start, *empty), structure = jax.tree.flatten(hidden)
        last, states, outputs = of_agents(params, start, *inputs, view.is_first)
        every_step = jax.tree.unflatten(structure, [states, *repeated(empty, steps)])
        return jax.tree.unflatten(structure, [last, *empty]), Steps(every_step, outputs, NOTHING_SOWN)

    @property
    def _is_staged(self) -> bool:
        return type(self.network).__call__ is StagedAgent.__call__

    def _unroll_whole_steps(
        self, params: Params, hidden: PyTree, timesteps: Timestep, training: bool
    ) -> Unrolled:
        @jax.vmap
        def step(hidden: PyTree, now: Timestep) -> Unrolled:
            result = self.step(params, hidden, now.view, now.last_actions, now.key, training)
            return result.hidden, result

        if len(timesteps.actions) > 1:
            return jax.lax.scan(step, hidden, timesteps)
        hidden, result = step(hidden, entry(timesteps, 0))
        return hidden, entry(result, None)

    def _unroll_in_stages(
        self, params: Params, hidden: PyTree, timesteps: Timestep, training: bool
    ) -> Unrolled:
        inputs = each_timestep(self._inputs)(
            timesteps.view.obs, timesteps.view.is_first, timesteps.last_actions
        )
        encode, recur = (self._for_each_agent(name, params, training) for name in ("encode", "recur"))
        decode, keys = self._for_each_agent("decode", params, training, self.spec.n_actions), timesteps.key

        @jax.vmap
        def step(hidden: PyTree, now: tuple[Array, Array, PyTree]) -> tuple[PyTree, PyTree]:
            key, is_first, encoded = now
            hidden, sown = recur(key, self._restarted(hidden, is_first), encoded)
            return hidden, (hidden, sown)

        encoded, first = each_timestep(encode)(keys, inputs)
        last, (states, second) = jax.lax.scan(step, hidden, (keys, timesteps.view.is_first, encoded))
        outputs, third = each_timestep(decode)(keys, states)
        return last, Steps(states, outputs, first.then(second).then(third))

    def _for_each_agent(
        self, method: str, params: Params, training: bool, *static: int
    ) -> Callable[..., tuple[PyTree, Sown]]:
        """One of the network's methods, as a function of a key and of arrays [N, ...]."""

        def one(params: Params, key: Array, arrays: PyTree) -> tuple[PyTree, Sown]:
            key = jax.random.fold_in(key, len(_METHODS) * jax.lax.axis_index(AGENTS) + _METHODS.index(method))
            return call(self.network, params, key, training, *arrays, *static, method=method)

        def team(key: Array, *arrays: PyTree) -> tuple[PyTree, Sown]:
            axes = (None if self.share_weights else 0, None, 0)
            each_agent = jax.vmap(one, axes, axis_name=AGENTS, axis_size=self.spec.n_agents)
            result, sown = each_agent(params, key, arrays)
            return result, jax.tree.map(jnp.mean, sown)

        return team

    def _restarted(self, hidden: PyTree, is_first: Array) -> PyTree:
        def restart(start: Array, now: Array) -> Array:
            return jnp.where(jnp.expand_dims(is_first, range(1, now.ndim)), start, now)

        return jax.tree.map(restart, initial_hidden_of(self.network), hidden)

    def _inputs(self, obs: Array, is_first: Array, last_actions: Array) -> Array | Entities:
        last = jax.nn.one_hot(jnp.where(is_first, -1, last_actions), self.spec.n_actions)
        ids = jnp.eye(self.spec.n_agents)
        if not isinstance(self.network, EntityAgent):
            return jnp.concatenate([obs, *[last] * self.obs_last_action, *[ids] * self.obs_agent_id], axis=-1)
        layout = self.spec.entities
        require(layout, "an EntityAgent needs an observation that is made of entities, and this map's is not")
        assert layout
        return entities_of(layout, obs, last * self.obs_last_action, ids * self.obs_agent_id)

    def _one_hots(self, is_first: Array, last_actions: Array) -> Array:
        """int[N, E]: where the `_inputs` that follow the observation are 1, or -1 for no last action."""
        spec, first, columns = self.spec, self.spec.obs_size, []
        if self.obs_last_action:
            columns.append(jnp.where(is_first | (last_actions < 0), -1, first + last_actions))
            first += spec.n_actions
        if self.obs_agent_id:
            columns.append(first + jnp.arange(spec.n_agents))
        return jnp.array(columns, jnp.int32).reshape(len(columns), spec.n_agents).T
