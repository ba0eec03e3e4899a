"""The source of episodes for a pure environment, such as the simulator, which is played on the device."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxmarl.acting.source import Consumer, Pace, Players
from jaxmarl.data.episodes import Episodes, Outcomes
from jaxmarl.data.seeds import SeedMesh

Collect = Callable[[Players, Array], tuple[Episodes, Outcomes, Array]]


class DeviceSource:
    def __init__(
        self, mesh: SeedMesh, collect: Collect, test: Callable[[Players], dict[str, Array]], most_steps: int
    ) -> None:
        """`collect` and `test` are compiled for all seeds, and a rollout has at most `most_steps`."""
        self._mesh, self._collect, self._test, self._most_steps = mesh, collect, test, most_steps
        self._pace = Pace()

    def feed(self, consumer: Consumer, until: int) -> None:
        with self._pace.stretch() as rollouts:
            self.feed_rollouts(consumer, until, rollouts)
            jax.block_until_ready(consumer.players.episode)

    def feed_once(self, consumer: Consumer, active: np.ndarray) -> None:
        deadlines = np.where(active, np.iinfo(np.int32).max, 0).astype(np.int32)
        consumer.absorb(*self._collect(consumer.players, self._mesh.spread(deadlines)))

    def feed_rollouts(self, consumer: Consumer, until: int, rollouts: int) -> None:
        """Hands over at most that many rollouts.

        Calls are queued without waiting for as long as the slowest seed is sure to need them, so that the
        devices are never idle.
        """
        deadlines = self._mesh.spread(np.full(self._mesh.seeds, until, np.int32))  # the padding's are 0
        while rollouts:
            players = consumer.players
            t_env, diverged = self._mesh.gather((players.acting.t_env, players.diverged))
            steps_left = until - int(t_env[~diverged].min(initial=until))
            needed = min(-(-steps_left // self._most_steps), rollouts)
            if not needed:
                break
            for _ in range(needed):
                consumer.absorb(*self._collect(consumer.players, deadlines))
            rollouts -= needed

    def test(self, players: Players) -> dict[str, np.ndarray]:
        return self._mesh.gather(self._test(players.for_tests()))

    def counts(self, index: int) -> dict[str, int]:
        return {}

    def close(self) -> None:
        """Nothing runs in the background."""
