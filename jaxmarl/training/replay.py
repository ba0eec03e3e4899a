"""A ring of whole episodes on the device, for one seed. Shapes: C episodes of capacity."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.batch import Episodes


class Replay(NamedTuple):
    episodes: Episodes  # [C, ...]
    added: Array  # int[]: episodes ever stored

    @property
    def capacity(self) -> int:
        return len(self.episodes.length)

    def add(self, episodes: Episodes, keep: Array) -> "Replay":
        """Stores the episodes for which `keep` (bool[E]) holds, over the oldest.

        The others are written out of bounds. Choosing between two whole replays would copy them.
        """
        index = jnp.where(keep, (self.added + keep.cumsum() - 1) % self.capacity, self.capacity)
        stored = jax.tree.map(lambda all, new: all.at[index].set(new, mode="drop"), self.episodes, episodes)
        return Replay(stored, self.added + keep.sum())

    def sample(self, key: Array, count: int, unroll: int = 1) -> Episodes:
        """Uniformly and without replacement, once at least `count` are stored."""
        if count == self.capacity:
            return self.episodes
        index = _distinct(key, count, jnp.clip(self.added, count, self.capacity), unroll)
        return jax.tree.map(lambda x: x[index], self.episodes)


def _distinct(key: Array, count: int, size: Array, unroll: int) -> Array:
    """int[count], a uniform subset of range(size), by Floyd's method. Its cost does not grow with `size`."""
    places = jnp.arange(count)
    tops = size - count + places
    draws = jax.random.randint(key, (count,), 0, tops + 1)

    def take(i: Array, taken: Array) -> Array:
        return jnp.where(places == i, jnp.where((taken == draws[i]).any(), tops[i], draws[i]), taken)

    return jax.lax.fori_loop(0, count, take, jnp.full(count, -1), unroll=min(unroll, count))
