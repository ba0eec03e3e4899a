"""What lies between playing and learning: which episodes are kept, when an update is due, and what it gets.

Shapes: C episodes of capacity, E episodes to a rollout, B to a batch.
"""

import dataclasses
import fractions
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.buffer import Buffer
from jaxmarl.data.trees import PyTree, Stats
from jaxmarl_common.errors import require

_LEAST_PRIORITY = 1e-6  # so that an episode without error can still be drawn
_DRAWS_UNROLLED = 16


class Sample(NamedTuple):
    """The episodes of one update."""

    places: Array  # int[B]: where they are in the buffer
    importance: Array | None = None  # [B]: the weight of each one's loss


class Feed:
    """Decides which episodes an algorithm learns from. Its methods are pure, and written for one seed.

    The loop keeps the latest `capacity` episodes in a `Buffer`, with the feed's own state beside them.

    Attributes:
        capacity: C.
        batch_size: B.
        steps: if it is set, a rollout goes on until it has that many steps, in at most B episodes.
        on_policy: whether an update needs episodes that the present weights played. It then repeats the
            agents' random draws, and a pool's games wait for it.
        needs_errors: whether `learnt` is given each episode's mean absolute TD error.
    """

    capacity: int
    batch_size: int
    steps: int | None = None
    on_policy: ClassVar[bool] = False
    needs_errors: ClassVar[bool] = False

    def init(self) -> PyTree:
        """The first `buffer.feed_state`: any pytree of arrays. Checkpoints hold it."""
        return None

    def add(self, buffer: Buffer, places: Array) -> PyTree:
        """The state once new episodes are at `places`, int[E]. `buffer` does not have them yet."""
        return buffer.feed_state

    def due(self, before: Array, after: Array) -> Array:
        """The updates that a rollout earns, from the counts of episodes played before and after it."""
        raise NotImplementedError

    def draw(self, buffer: Buffer, key: Array, t_env: Array) -> Sample:
        """The episodes of an update. It is called only once the buffer holds B of them."""
        raise NotImplementedError

    def learnt(self, buffer: Buffer, sample: Sample, stats: Stats, errors: Array | None) -> PyTree:
        """The state after an update, given its statistics and, with `needs_errors`, its errors [B]."""
        return buffer.feed_state

    def on_dataset(self, episodes: int) -> "Feed":
        """The feed that draws from a dataset of that many episodes. They are all added at the start."""
        if self.on_policy:
            return Replay(episodes, self.batch_size)
        require(
            "capacity" in getattr(self, "__dataclass_fields__", ()),
            f"to learn from a dataset, {type(self).__name__} needs a field `capacity` or a method on_dataset",
        )
        return dataclasses.replace(self, capacity=episodes)  # type: ignore[type-var]

    def rollout_size(self, games: int) -> int:
        """E, where that many games are played at once."""
        return self.batch_size if self.steps else games

    def check(self, games: int) -> None:
        """Refuses sizes that do not go together."""
        for name, count in (("batch_size", self.batch_size), ("batch_size_run", games)):
            require(
                count <= self.capacity, f"algo.{name} ({count}) exceeds algo.buffer_size ({self.capacity})"
            )


@dataclasses.dataclass(frozen=True)
class Replay(Feed):
    """Draws uniformly from the latest episodes, without replacement."""

    capacity: int = 5000
    batch_size: int = 32
    updates_per_episode: float = 1

    def due(self, before: Array, after: Array) -> Array:
        return _earned(after, self.updates_per_episode) - _earned(before, self.updates_per_episode)

    def draw(self, buffer: Buffer, key: Array, t_env: Array) -> Sample:
        if self.batch_size == self.capacity:
            return Sample(jnp.arange(self.batch_size))
        return Sample(_distinct(key, self.batch_size, jnp.clip(buffer.added, self.batch_size, self.capacity)))


@dataclasses.dataclass(frozen=True)
class Prioritised(Replay):
    """Draws episode i with the chance P(i) ∝ p_i^α, with replacement (Schaul et al., 2016).

    Its loss is weighted by (min P / P(i))^β. The state holds the priorities, [C], which are zero where
    nothing is stored yet. A new episode gets the highest, so that it is likely to be drawn soon.
    """

    needs_errors: ClassVar[bool] = True
    alpha: float = 0.6
    beta: float = 0.4  # it rises to 1
    beta_anneal_time: int = 2_000_000

    def init(self) -> Array:
        return jnp.zeros(self.capacity)

    def add(self, buffer: Buffer, places: Array) -> Array:
        priorities = buffer.feed_state
        return priorities.at[places].set(jnp.where(buffer.added, priorities.max(), 1))

    def draw(self, buffer: Buffer, key: Array, t_env: Array) -> Sample:
        is_stored = buffer.feed_state > 0
        chances = jnp.where(is_stored, buffer.feed_state**self.alpha, 0)
        total = chances.cumsum()
        index = jnp.searchsorted(total, jax.random.uniform(key, (self.batch_size,)) * total[-1], side="right")
        index = jnp.minimum(index, jnp.maximum(is_stored.sum() - 1, 0))  # rounding may pass the last one
        beta = self.beta + (1 - self.beta) * jnp.minimum(t_env / self.beta_anneal_time, 1)
        return Sample(index, (chances.min(where=is_stored, initial=jnp.inf) / chances[index]) ** beta)

    def learnt(self, buffer: Buffer, sample: Sample, stats: Stats, errors: Array | None) -> Array:
        assert errors is not None
        cleared = buffer.feed_state.at[sample.places].set(0)
        return cleared.at[sample.places].max(errors + _LEAST_PRIORITY)  # an episode may be drawn twice


@dataclasses.dataclass(frozen=True)
class Fresh(Feed):
    """Gives each episode to one update: that many `episodes`, or fewer as soon as they hold `steps`."""

    on_policy: ClassVar[bool] = True
    episodes: int = 1024
    steps: int | None = None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return self.episodes

    @property
    def capacity(self) -> int:  # type: ignore[override]
        return self.episodes

    def due(self, before: Array, after: Array) -> Array:
        return after > before if self.steps else after // self.episodes - before // self.episodes

    def draw(self, buffer: Buffer, key: Array, t_env: Array) -> Sample:
        return Sample(jnp.arange(self.episodes))

    def check(self, games: int) -> None:
        require(
            self.episodes % games == 0,
            f"algo.batch_size ({self.episodes}) must be a multiple of algo.batch_size_run "
            f"({games}), since an on-policy update takes whole, fresh rollouts",
        )


def _earned(episodes: Array, ratio: float) -> Array:
    """⌊episodes · ratio⌋, by the nearest fraction whose terms multiply within 32 bits."""
    whole, part = divmod(fractions.Fraction(ratio), 1)
    nearest = (part.limit_denominator(2**bits - 1) for bits in range(31, 0, -1))
    fraction = next(x for x in nearest if x.numerator * x.denominator < 2**31)
    rounds, rest = jnp.divmod(episodes, fraction.denominator)
    numerator = fraction.numerator
    return episodes * int(whole) + rounds * numerator + rest * numerator // fraction.denominator


def _distinct(key: Array, count: int, size: Array) -> Array:
    """int[count], a uniform subset of range(size), by Floyd's method. Its cost does not grow with `size`."""
    places = jnp.arange(count)
    tops = size - count + places
    draws = jax.random.randint(key, (count,), 0, tops + 1)

    def take(i: Array, taken: Array) -> Array:
        return jnp.where(places == i, jnp.where((taken == draws[i]).any(), tops[i], draws[i]), taken)

    return jax.lax.fori_loop(0, count, take, jnp.full(count, -1), unroll=min(_DRAWS_UNROLLED, count))
