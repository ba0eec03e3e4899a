"""The one interface behind which training gets its episodes, from the simulator or from a pool of games.

Every array has a leading axis of S seeds. E is the number of episodes to a rollout.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from jax import Array

from jaxmarl.acting.actor import ActingState
from jaxmarl.data.episodes import Episodes, Outcomes
from jaxmarl.data.trees import Params, PyTree

# A source returns about this often, so that the run can show progress and hear Ctrl-C. It changes no result.
STRETCH_S = 2.0


class Pace:
    """Finds how many rounds of some work fit in a stretch."""

    def __init__(self) -> None:
        self._rounds = 1

    @contextlib.contextmanager
    def stretch(self) -> Iterator[int]:
        """The work must be over when the block ends."""
        begun = time.perf_counter()
        yield self._rounds
        fits = self._rounds * STRETCH_S / (time.perf_counter() - begun)
        self._rounds = int(np.clip(fits, 1, min(2 * self._rounds, 2**20)))


class Players(NamedTuple):
    """What a source needs to know of the seeds."""

    acting: ActingState
    key: Array  # uint32[S, 2]
    episode: Array  # int[S]: the training episodes so far
    diverged: Array  # bool[S]
    rivals: tuple[Params, ...] = ()  # the weights of the policies that are opponents
    league: PyTree = None  # in self-play

    def for_tests(self) -> "Players":
        """With only what a test reads, which fits any map that the agents do."""
        acting = self.acting._replace(params={"agent": self.acting.params["agent"]}, own_state=())
        return self._replace(acting=acting, league=None)


class Consumer(Protocol):
    """Whatever learns from the episodes. Its arrays lie on the devices, padded as `SeedMesh` pads them."""

    @property
    def players(self) -> Players: ...

    def absorb(self, episodes: Episodes, outcomes: Outcomes, active: Array) -> None:
        """Learns from one rollout, [S, E, ...], in the seeds that are `active`."""


class EpisodeSource(Protocol):
    def feed(self, consumer: Consumer, until: int) -> None:
        """Hands over rollouts for a stretch, or until every seed's `t_env` has reached `until`."""

    def feed_once(self, consumer: Consumer, active: np.ndarray) -> None:
        """Hands over one rollout for the seeds that are `active` (bool[S])."""

    def test(self, players: Players) -> dict[str, np.ndarray] | None:
        """The sums of each seed's test outcomes, or None if the run was asked to stop meanwhile."""

    def counts(self, index: int) -> dict[str, int]:
        """What to add to the metrics of the seed at that index."""

    def close(self) -> None:
        """Lets an update that is under way finish."""
