"""The loop, compiled: vmapped over seeds and sharded over devices."""

import concurrent.futures
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmarl.batch import SEEDS, Episodes
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.rollout import Outcomes

COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # AVX-512, where a CPU has it
_RUNS_ONCE = {"xla_backend_optimization_level": 0, "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
_entry = jax.jit(lambda values, index: values[index])


def devices_for(seeds: int) -> list[jax.Device]:
    """The fewest devices that are as fast as all."""
    per_device = -(-seeds // jax.local_device_count())
    return jax.local_devices()[: -(-seeds // per_device)]


class Program:
    """Every array that goes in or out has a leading axis of seeds, padded to fill the devices evenly."""

    def __init__(
        self,
        loop: Loop,
        seeds: Sequence[int],
        deterministic: bool = False,
        swept: Sequence[Mapping[str, float]] = (),
    ) -> None:
        """`swept` holds the settings in which each seed differs from the loop's algorithm."""
        self.loop, self.seeds, self.devices = loop, list(seeds), devices_for(len(seeds))
        self.per_device = -(-len(seeds) // len(self.devices))
        settings = [loop.settings(own) for own in swept or [{}] * len(seeds)]
        self._settings = jax.tree.map(lambda *values: np.stack(values), *settings)
        self._mesh = Mesh(np.array(self.devices), ("devices",))
        self._by_seed = NamedSharding(self._mesh, PartitionSpec("devices"))
        self._options = COMPILER_OPTIONS | ({"xla_gpu_deterministic_ops": True} if deterministic else {})
        self._init = self._compile(loop.init, (0, 0), compiler_options=_RUNS_ONCE)
        self._advance = self._compile(loop.advance, (0, 0, None), donate_argnums=0)
        self._absorb = self._compile(loop.absorb, (0, 0, 0, 0), donate_argnums=0)
        self._test = self._compile(loop.test, (0, 0, 0))

    def init(self) -> TrainState:
        return self._init(*self.spread((np.array(self.seeds, np.uint32), self._settings)))

    def restore(self, state: TrainState, params: Any, t_env: np.ndarray) -> TrainState:
        """Replaces the weights, their targets and the step count."""
        target = self.spread({name: params[name] for name in state.learner.target})
        learner = state.learner._replace(params=self.spread(params), target=target)
        return state._replace(learner=learner, t_env=self.spread(t_env))

    def prepare_advance(self, state: TrainState) -> Callable[[], object]:
        """Compiles `advance` in the background, and returns a function that waits for that."""
        lowered = self._advance.lower(state, self._deadlines(0), np.int32(0))
        return concurrent.futures.ThreadPoolExecutor(1).submit(lowered.compile).result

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
        if padding:
            values = jax.tree.map(lambda x: np.pad(x, [(0, padding)] + [(0, 0)] * (x.ndim - 1)), values)
        return jax.device_put(values, self._by_seed, may_alias=False)

    def gather(self, values: Any) -> Any:
        """Copies a pytree to the host, without the padding."""
        return jax.tree.map(lambda x: np.array(x)[: len(self.seeds)], values)

    def gather_one(self, values: jax.Array, seed: int) -> np.ndarray:
        """Copies one seed's part of a large array, and nothing more."""
        device, index = divmod(seed, self.per_device)
        (shard,) = (s.data for s in values.addressable_shards if s.device == self.devices[device])
        return np.asarray(_entry(shard, index))

    def assemble(self, like: jax.ShapeDtypeStruct, fill: Callable[[int, np.ndarray], None]) -> jax.Array:
        """A large array, one device at a time. `fill(seed, out)` writes a seed's part over zeros."""
        shards = []
        for d, device in enumerate(self.devices):
            shard = np.zeros((self.per_device, *like.shape), like.dtype)
            for seed, out in zip(range(d * self.per_device, len(self.seeds)), shard, strict=False):
                fill(seed, out)
            shards.append(jax.device_put(shard, device, may_alias=False).block_until_ready())
        shape = (self.per_device * len(self.devices), *like.shape)
        return jax.make_array_from_single_device_arrays(shape, self._by_seed, shards)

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
        options.setdefault("compiler_options", self._options)
        return jax.jit(sharded, out_shardings=self._by_seed, **options)
