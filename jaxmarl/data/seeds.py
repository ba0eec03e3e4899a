"""The axis of seeds: its name under `vmap`, its random keys, and its arrays on several devices."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmarl.data.trees import PyTree

SEEDS = "seeds"  # the name of the vmapped axis
INIT, COLLECT, SAMPLE, TEST, UPDATE, LEAGUE = range(6)  # each seed's random streams
_entry = jax.jit(lambda values, index: values[index])


def most_of_any_seed(value: Array) -> Array:
    """One bound for the loops of all seeds. With a bound for each, `vmap` would copy the loop's state."""
    return jax.lax.pmax(value.astype(jnp.int32), SEEDS)


def stream_key(key: Array, stream: int, counter: Array) -> Array:
    """The key of one use of a stream. It depends on nothing but counters, so a resumed run repeats it."""
    return jax.random.fold_in(jax.random.fold_in(key, stream), counter)


def nth_key(key: Array, n: Array | int) -> Array:
    """One of many keys, uint32[2], from a random one.

    Distinct keys give independent draws however close they are, as consecutive seeds do. So an addition will
    do, and a network that draws nothing has no hash function to trace.
    """
    return jax.random.key_data(key) + jnp.asarray(n).astype(jnp.uint32)


def devices_for(seeds: int) -> list[jax.Device]:
    """The fewest devices that are as fast as all."""
    per_device = -(-seeds // jax.local_device_count())
    return jax.local_devices()[: -(-seeds // per_device)]


class SeedMesh:
    """Moves arrays with a leading axis of seeds between the host and the devices.

    On the devices, that axis is padded with zeros so that each device holds equally many.
    """

    def __init__(self, seeds: int, devices: Sequence[jax.Device] = ()) -> None:
        self.seeds, self.devices = seeds, list(devices or devices_for(seeds))
        self.per_device = -(-seeds // len(self.devices))
        self.padded = self.per_device * len(self.devices)
        self.sharding = NamedSharding(Mesh(np.array(self.devices), ("devices",)), PartitionSpec("devices"))

    def spread(self, values: PyTree) -> PyTree:
        """Pads a pytree with one entry for each seed, and puts it on the devices."""
        if padding := self.padded - self.seeds:
            values = jax.tree.map(lambda x: np.pad(x, [(0, padding)] + [(0, 0)] * (x.ndim - 1)), values)
        return jax.device_put(values, self.sharding, may_alias=False)

    def share(self, values: PyTree) -> PyTree:
        """Gives all seeds one pytree from the host. CPU devices read it where it lies, if it is aligned."""
        everywhere = NamedSharding(self.sharding.mesh, PartitionSpec())

        def shared(x: np.ndarray) -> Array:
            copies = [jax.device_put(x, device, may_alias=True) for device in self.devices]
            return jax.make_array_from_single_device_arrays(x.shape, everywhere, copies)

        return jax.tree.map(shared, values)

    def gather(self, values: PyTree) -> PyTree:
        """Copies a pytree to the host, without the padding."""
        return jax.tree.map(lambda x: np.array(x)[: self.seeds], values)

    def gather_one(self, values: Array, seed: int) -> np.ndarray:
        """Copies one seed's part of a large array, and nothing more."""
        device, index = divmod(seed, self.per_device)
        (shard,) = (s.data for s in values.addressable_shards if s.device == self.devices[device])
        return np.asarray(_entry(shard, index))

    def assemble(self, like: jax.ShapeDtypeStruct, fill: Callable[[int, np.ndarray], None]) -> Array:
        """A large array, one device at a time. `fill(seed, out)` writes a seed's part over zeros."""
        shards = []
        for d, device in enumerate(self.devices):
            shard = np.zeros((self.per_device, *like.shape), like.dtype)
            for seed, out in zip(range(d * self.per_device, self.seeds), shard, strict=False):
                fill(seed, out)
            shards.append(jax.device_put(shard, device, may_alias=False).block_until_ready())
        return jax.make_array_from_single_device_arrays((self.padded, *like.shape), self.sharding, shards)
