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


class Buffer(NamedTuple):
    """The latest episodes. A feed may read their `reward` [C, T + 1] and their `length` [C]."""

    episodes: Episodes  # [C, ...]
    added: Array  # int[]: episodes ever stored. The next goes to the place `added % C`
    feed_state: PyTree = None

    def places(self, count: int) -> Array:
        """int[count]: where the next episodes go, over the oldest."""
        return (self.added + jnp.arange(count)) % len(self.episodes.length)

    def add(self, episodes: Episodes, keep: Array) -> "Buffer":
        """Stores the episodes if `keep` (bool[]) holds.

        Otherwise they are written out of bounds. Choosing between two whole buffers would copy them.
        """
        count = len(episodes.length)
        index = jnp.where(keep, self.places(count), len(self.episodes.length))
        if self.episodes.key is None:
            episodes = episodes._replace(key=None)
        stored = jax.tree.map(lambda all, new: all.at[index].set(new, mode="drop"), self.episodes, episodes)
        return self._replace(episodes=stored, added=self.added + keep * count)


class Drawn(NamedTuple):
    """Episodes whose snapshots stay where they are. Copying them would fill a CPU's cache with padding."""

    episodes: Episodes  # [B, ...]. In place of each snapshot, they have its index in `snapshots`
    snapshots: PyTree  # a replay's, [seeds, C, T + 1, ...], or a dataset's views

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
