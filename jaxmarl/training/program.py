"""The loop, compiled: vmapped over seeds and sharded over devices."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmarl.batch import SEEDS, Episodes
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.rollout import Outcomes


class Program:
    """Every array that goes in or out has a leading axis of seeds, padded to fill the devices evenly."""

    def __init__(self, loop: Loop, seeds: Sequence[int], deterministic: bool = False) -> None:
        self.loop, self.seeds = loop, list(seeds)
        self.per_device = -(-len(seeds) // jax.local_device_count())
        self.devices = jax.local_devices()[: -(-len(seeds) // self.per_device)]
        self._mesh = Mesh(np.array(self.devices), ("devices",))
        self._by_seed = NamedSharding(self._mesh, PartitionSpec("devices"))
        self._options = {"xla_gpu_deterministic_ops": True} if deterministic else {}
        self._init = self._compile(loop.init, (0,))
        self._advance = self._compile(loop.advance, (0, 0, None), donate_argnums=0)
        self._absorb = self._compile(loop.absorb, (0, 0, 0, 0), donate_argnums=0)
        self._test = self._compile(loop.test, (0, 0, 0))

    def init(self) -> TrainState:
        return self._init(self.spread(np.array(self.seeds, np.uint32)))

    def restore(self, state: TrainState, params: Any, t_env: np.ndarray) -> TrainState:
        """Replaces the weights, their targets and the step count."""
        target = self.spread({name: params[name] for name in state.learner.target})
        learner = state.learner._replace(params=self.spread(params), target=target)
        return state._replace(learner=learner, t_env=self.spread(t_env))

    def advance(self, state: TrainState, until: int, rollouts: int) -> TrainState:
        """Consumes `state`, so that the replay is updated in place."""
        return self._advance(state, self._deadlines(until), np.int32(rollouts))

    def absorb(
        self, state: TrainState, episodes: Episodes, outcomes: Outcomes, active: np.ndarray
    ) -> TrainState:
        """Learns from episodes that were played on the host. It consumes `state` too."""
        return self._absorb(state, *self.spread((episodes, outcomes, active)))

    def test(self, state: TrainState) -> dict[str, np.ndarray]:
        return self.gather(self._test(state.key, state.learner.params["agent"], state.t_env))

    def spread(self, values: Any) -> Any:
        """Pads a pytree with one entry for each seed, and puts it on the devices."""
        padding = self.per_device * len(self.devices) - len(self.seeds)
        padded = jax.tree.map(lambda x: np.pad(x, [(0, padding)] + [(0, 0)] * (x.ndim - 1)), values)
        return jax.device_put(padded, self._by_seed)

    def gather(self, values: Any) -> Any:
        """Copies a pytree to the host, without the padding."""
        return jax.tree.map(lambda x: np.array(x)[: len(self.seeds)], values)

    def _deadlines(self, until: int) -> jax.Array:
        return self.spread(np.full(len(self.seeds), until, np.int32))  # the padding gets 0, and never trains

    def _compile(self, function: Callable[..., Any], axes: tuple[int | None, ...], **options: Any) -> Any:
        sharded = jax.shard_map(
            jax.vmap(function, axes, axis_name=SEEDS),
            mesh=self._mesh,
            in_specs=tuple(PartitionSpec() if axis is None else PartitionSpec("devices") for axis in axes),
            out_specs=PartitionSpec("devices"),
            check_vma=False,
        )
        return jax.jit(sharded, out_shardings=self._by_seed, compiler_options=self._options, **options)
