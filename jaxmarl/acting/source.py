"""The one interface behind which training gets its episodes, from the simulator or from a pool of games.

Every array has a leading axis of S seeds. E is the number of episodes to a rollout.
"""

from typing import NamedTuple, Protocol

import numpy as np
from jax import Array

from jaxmarl.acting.actor import ActingState
from jaxmarl.data.episodes import Episodes, Outcomes

# A source returns about this often, so that the run can show progress and hear Ctrl-C. It changes no result.
STRETCH_S = 2.0


class Players(NamedTuple):
    """What a source needs to know of the seeds."""

    acting: ActingState
    key: Array  # uint32[S, 2]
    episode: Array  # int[S]: the training episodes so far
    diverged: Array  # bool[S]


class Consumer(Protocol):
    """Whatever learns from the episodes. Its arrays lie on the devices, padded as `SeedMesh` pads them."""

    @property
    def players(self) -> Players: ...

    def absorb(self, episodes: Episodes, outcomes: Outcomes, active: Array) -> None:
        """Learns from one rollout, [S, E, ...], in the seeds that are `active`."""


class EpisodeSource(Protocol):
    def feed(self, consumer: Consumer, until: int) -> None:
        """Hands over rollouts for a stretch, or until every seed's `t_env` has reached `until`."""

    def test(self, players: Players) -> dict[str, np.ndarray] | None:
        """The sums of each seed's test outcomes, or None if the run was asked to stop meanwhile."""

    def counts(self, index: int) -> dict[str, int]:
        """What to add to the metrics of the seed at that index."""

    def close(self) -> None:
        """Lets an update that is under way finish."""
