"""A ring of whole episodes on the device, for one seed. Shapes: C episodes of capacity, B sampled ones."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Episodes
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import PyTree, entry
from jaxmarl_envs.contract import View

_LEAST_PRIORITY = 1e-6  # so that an episode without error can still be drawn


class Replay(NamedTuple):
    episodes: Episodes  # [C, ...]
    added: Array  # int[]: episodes ever stored
    priorities: Array | None = None  # [C], in a prioritised replay; zero where nothing is stored yet

    @property
    def capacity(self) -> int:
        return len(self.episodes.length)

    def add(self, episodes: Episodes, keep: Array) -> "Replay":
        """Stores the episodes for which `keep` (bool[E]) holds, over the oldest.

        The others are written out of bounds. Choosing between two whole replays would copy them.
        A new episode gets the highest priority in the replay, so that it is likely to be drawn soon.
        """
        index = jnp.where(keep, (self.added + keep.cumsum() - 1) % self.capacity, self.capacity)
        stored = jax.tree.map(lambda all, new: all.at[index].set(new, mode="drop"), self.episodes, episodes)
        priorities = self.priorities
        if priorities is not None:
            priorities = priorities.at[index].set(jnp.where(self.added, priorities.max(), 1), mode="drop")
        return Replay(stored, self.added + keep.sum(), priorities)

    def draw(self, key: Array, count: int, unroll: int = 1) -> Array:
        """Indices int[B], uniformly and without replacement, once at least `count` episodes are stored."""
        if count == self.capacity:
            return jnp.arange(count)
        return _distinct(key, count, jnp.clip(self.added, count, self.capacity), unroll)


class Drawn(NamedTuple):
    """Episodes whose snapshots stay in the replay. Copying them out would fill a CPU's cache with padding."""

    episodes: Episodes  # [B, ...]. In place of each snapshot, they have its seed, its episode and its time
    snapshots: PyTree  # [seeds, C, T + 1, ...]

    @classmethod
    def of(cls, stored: Episodes, index: Array) -> "Drawn":
        """It must run under the seeds' `vmap`, which makes the gathering of all seeds' snapshots free."""
        episodes = entry(stored._replace(snapshot=None), index)
        places = jnp.broadcast_arrays(
            jax.lax.axis_index(SEEDS), index[:, None], jnp.arange(stored.reward.shape[1])
        )
        return cls(episodes._replace(snapshot=tuple(places)), jax.lax.all_gather(stored.snapshot, SEEDS))

    def observer(self, observe: Callable[[PyTree], View]) -> Callable[[PyTree], View]:
        """Makes a function of a snapshot into one of its place."""
        return lambda place: observe(entry(self.snapshots, place))


def draw_by_priority(
    key: Array, priorities: Array, count: int, alpha: Array | float, beta: Array | float
) -> tuple[Array, Array]:
    """Draws episode i with the chance P(i) ∝ p_i^α, with replacement (Schaul et al., 2016).

    Returns:
        The indices, int[B], and their importance weights (min P / P(i))^β, [B].
    """
    is_stored = priorities > 0
    chances = jnp.where(is_stored, priorities**alpha, 0)
    total = chances.cumsum()
    index = jnp.searchsorted(total, jax.random.uniform(key, (count,)) * total[-1], side="right")
    index = jnp.minimum(index, jnp.maximum(is_stored.sum() - 1, 0))  # rounding may pass the last one
    return index, (chances.min(where=is_stored, initial=jnp.inf) / chances[index]) ** beta


def with_errors(priorities: Array, index: Array, errors: Array) -> Array:
    """The priorities [C], after the episodes at `index` [B] were found to have those `errors` [B]."""
    return priorities.at[index].set(0).at[index].max(errors + _LEAST_PRIORITY)  # one may be drawn twice


def _distinct(key: Array, count: int, size: Array, unroll: int) -> Array:
    """int[count], a uniform subset of range(size), by Floyd's method. Its cost does not grow with `size`."""
    places = jnp.arange(count)
    tops = size - count + places
    draws = jax.random.randint(key, (count,), 0, tops + 1)

    def take(i: Array, taken: Array) -> Array:
        return jnp.where(places == i, jnp.where((taken == draws[i]).any(), tops[i], draws[i]), taken)

    return jax.lax.fori_loop(0, count, take, jnp.full(count, -1), unroll=min(unroll, count))
