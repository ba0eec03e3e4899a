"""The usual controller: an agent's network, run for each member of the team.

Every agent is run as three stages, of which only the second depends on earlier steps. A stack is a faster way
to run a built-in one.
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
from jaxmarl.networks import running
from jaxmarl.networks.agents import StagedAgent, initial_hidden_of
from jaxmarl.networks.calling import NOTHING_SOWN, Sown, call, initialise
from jaxmarl.networks.controllers import Choose, Steps, Unrolled, along_lanes, blank_timestep, flat_inputs
from jaxmarl.networks.entities import Entities, EntityAgent, entities_of
from jaxmarl.networks.stacks import has_stack, unroll_in_jax, unroll_natively
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec

AGENTS = "agents"  # the name of the vmapped axis, over which agents exchange messages
_STEPS = "steps"
_METHODS = ("__call__", "encode", "recur", "decode")


class _Stages(NamedTuple):
    """Each is a function of one step of the team, and also returns what the agents sowed."""

    encode: Callable[[Timestep], tuple[PyTree, Sown]]
    recur: Callable[[PyTree, tuple[Array, Array, PyTree]], tuple[PyTree, PyTree, Sown]]  # and what to decode
    decode: Callable[[Array, PyTree], tuple[Array, Sown]]


@dataclasses.dataclass(frozen=True)
class AgentTeam:
    network: nn.Module
    spec: EnvSpec
    obs_last_action: bool
    obs_agent_id: bool
    share_weights: bool
    sower: Array | None = None  # the one agent whose sown values count, in place of the team's means

    def initial_hidden(self) -> PyTree:
        """[N, ...]."""
        return repeated(initial_hidden_of(self.network), self.spec.n_agents)

    def init(self, key: Array, to_train: bool = True) -> Params:
        """New weights. If they are not shared, they have a leading axis of agents."""
        n, n_actions = self.spec.n_agents, self.spec.n_actions
        inputs = self._inputs(blank_timestep(self.spec))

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
        self, params: Params, hidden: PyTree, now: Timestep, training: bool, choose: Choose | None = None
    ) -> Steps:
        encode, recur, decode = self._stages(params, training)
        encoded, first = encode(now)
        hidden, features, second = recur(hidden, (now.key, now.view.is_first, encoded))
        outputs, third = decode(now.key, features)
        return Steps(hidden, outputs, first.then(second).then(third))

    def unroll(
        self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout, training: bool = True
    ) -> Unrolled:
        is_faster = layout.kernel or len(timesteps.actions) > 1
        if is_faster and has_stack(self.network) and not running.wants_moments(params):  # a stack sows none
            return self._unroll_stack(params, hidden, timesteps, layout)
        encode, recur, decode = self._stages(params, training)
        encoded, first = each_timestep(encode)(timesteps)
        last, recurred = along_lanes(recur, hidden, (timesteps.key, timesteps.view.is_first, encoded))
        states, features, second = recurred[:3]
        outputs, third = each_timestep(decode)(timesteps.key, features)
        return last, Steps(states, outputs, first.then(second).then(third))

    def unroll_one(
        self,
        agent: Array,
        params: Params,
        hidden: PyTree,
        timesteps: Timestep,
        layout: Layout,
        is_alone: bool,
    ) -> Unrolled:
        """As `unroll`, with the steps of one agent. Unless it `is_alone`, the others are run for its sake."""

        def own(tree: PyTree, axis: int) -> PyTree:
            return jax.tree.map(lambda x: jax.lax.dynamic_index_in_dim(x, agent, axis), tree)

        if not is_alone:
            last, steps = dataclasses.replace(self, sower=agent).unroll(params, hidden, timesteps, layout)
            return last, Steps(*own((steps.hidden, steps.outputs), 2), steps.sown)  # type: ignore[call-arg]

        def alone(now: Timestep) -> Timestep:
            one = now.of_agent(agent)
            return one._replace(view=one.view._replace(obs=own(self._inputs(now), 0)))

        timesteps = each_timestep(alone)(timesteps)
        spec = dataclasses.replace(self.spec, n_agents=1, obs_size=timesteps.view.obs.shape[-1])
        weights = params if self.share_weights else entry(params, agent)
        last, steps = AgentTeam(self.network, spec, False, False, True).unroll(
            weights, own(hidden, 1), timesteps, layout
        )
        return jax.tree.map(lambda all, new: all.at[:, agent].set(new[:, 0]), hidden, last), steps

    def batch_statistics(self, params: Params, timesteps: Timestep, counts: Array) -> tuple[Params, Array]:
        """The weights with the statistics of some `timesteps` [P] in `encode`, and the loss that it sows."""
        axes, agents_axis = ((_STEPS, AGENTS), None) if self.share_weights else (_STEPS, 0)

        def one(params: Params, inputs: PyTree, key: Array, counts: Array) -> tuple[Params, Array]:
            def average(x: Array) -> Array:
                total = jax.lax.psum(jnp.where(counts, x, 0), axes)
                return total / jnp.maximum(jax.lax.psum(counts.astype(float), axes), 1)

            with running.batch_statistics(average):
                statistics, sown = call(
                    self.network, params, _own_key(key, "encode"), True, inputs, method="encode"
                )
            return statistics, sown.losses.get(running.RUNNING, jnp.zeros(()))

        def team(now: Timestep, counts: Array) -> tuple[Params, Array]:
            each_agent = jax.vmap(one, (agents_axis, 0, None, 0), agents_axis, axis_name=AGENTS)
            return each_agent(params, self._inputs(now), now.key, jnp.full(self.spec.n_agents, counts))

        statistics, loss = jax.vmap(team, out_axes=None, axis_name=_STEPS)(timesteps, counts)
        return params | {running.RUNNING: statistics}, loss.sum()

    def _unroll_stack(self, params: Params, hidden: PyTree, timesteps: Timestep, layout: Layout) -> Unrolled:
        view, steps = timesteps.view, len(timesteps.actions)
        inputs: tuple[Array, ...]
        unroll: Callable[..., tuple[Array, Array, Array]]
        if layout.kernel:
            inputs = view.obs, each_timestep(self._one_hots)(view.is_first, timesteps.last_actions)
            unroll = functools.partial(unroll_natively, layout.kernel)
        else:
            inputs = (each_timestep(self._inputs)(timesteps),)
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
    def is_staged(self) -> bool:
        return type(self.network).__call__ is StagedAgent.__call__

    def _stages(self, params: Params, training: bool) -> _Stages:
        """An agent that is not staged does all its work in the second."""
        n_actions = self.spec.n_actions

        def encode(now: Timestep) -> tuple[PyTree, Sown]:
            if not self.is_staged:
                return self._inputs(now), NOTHING_SOWN
            return self._for_each_agent("encode", params, training)(now.key, self._inputs(now))

        def recur(hidden: PyTree, now: tuple[Array, Array, PyTree]) -> tuple[PyTree, PyTree, Sown]:
            key, is_first, encoded = now
            arguments = key, self._restarted(hidden, is_first), encoded
            if not self.is_staged:
                (hidden, outputs), sown = self._for_each_agent("__call__", params, training, n_actions)(
                    *arguments
                )
                return hidden, outputs, sown
            hidden, sown = self._for_each_agent("recur", params, training)(*arguments)
            return hidden, hidden, sown

        def decode(key: Array, features: PyTree) -> tuple[Array, Sown]:
            if not self.is_staged:
                return features, NOTHING_SOWN
            return self._for_each_agent("decode", params, training, n_actions)(key, features)

        return _Stages(encode, recur, decode)

    def _for_each_agent(
        self, method: str, params: Params, training: bool, *static: int
    ) -> Callable[..., tuple[PyTree, Sown]]:
        """One of the network's methods, as a function of a key and of arrays [N, ...]."""

        def one(params: Params, key: Array, arrays: PyTree) -> tuple[PyTree, Sown]:
            return call(
                self.network, params, _own_key(key, method), training, *arrays, *static, method=method
            )

        def team(key: Array, *arrays: PyTree) -> tuple[PyTree, Sown]:
            axes = (None if self.share_weights else 0, None, 0)
            each_agent = jax.vmap(one, axes, axis_name=AGENTS, axis_size=self.spec.n_agents)
            result, sown = each_agent(params, key, arrays)
            return result, jax.tree.map(jnp.mean, sown) if self.sower is None else entry(sown, self.sower)

        return team

    def _restarted(self, hidden: PyTree, is_first: Array) -> PyTree:
        def restart(start: Array, now: Array) -> Array:
            return jnp.where(jnp.expand_dims(is_first, range(1, now.ndim)), start, now)

        return jax.tree.map(restart, initial_hidden_of(self.network), hidden)

    def _inputs(self, now: Timestep) -> Array | Entities:
        if not isinstance(self.network, EntityAgent):
            return flat_inputs(self.spec, now, self.obs_last_action, self.obs_agent_id)
        last = jax.nn.one_hot(jnp.where(now.view.is_first, -1, now.last_actions), self.spec.n_actions)
        ids = jnp.eye(self.spec.n_agents)
        return entities_of(self.spec, now.view.obs, last * self.obs_last_action, ids * self.obs_agent_id)

    def _one_hots(self, is_first: Array, last_actions: Array) -> Array:
        """int[N, E]: where the `_inputs` that follow the observation are 1, or -1 for no last action."""
        spec, first, columns = self.spec, self.spec.obs_size, []
        if self.obs_last_action:
            columns.append(jnp.where(is_first | (last_actions < 0), -1, first + last_actions))
            first += spec.n_actions
        if self.obs_agent_id:
            columns.append(first + jnp.arange(spec.n_agents))
        return jnp.array(columns, jnp.int32).reshape(len(columns), spec.n_agents).T


def _own_key(key: Array, method: str) -> Array:
    """Each agent, and each of its methods, has draws of its own."""
    return jax.random.fold_in(key, len(_METHODS) * jax.lax.axis_index(AGENTS) + _METHODS.index(method))
