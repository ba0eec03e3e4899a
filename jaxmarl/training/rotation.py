"""The maps of a run, which take turns with one learner. Each has its own replay, counters and programs."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxmarl.acting.source import EpisodeSource, Pace
from jaxmarl.data.trees import PyTree, described
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import Trainer


class Shared(NamedTuple):
    """What the trained maps have in common, besides the clock. It is whatever fits them all."""

    networks: tuple[str, ...]  # with their targets and their optimisers' states
    own_state: bool

    @classmethod
    def of(cls, loops: Sequence[Loop]) -> "Shared":
        first, *others = (described(loop.shapes.learner) for loop in loops)
        networks = [name for name, x in first.params.items() if all(y.params.get(name) == x for y in others)]
        return cls(tuple(networks), all(other.own_state == first.own_state for other in others))

    def handed_over(self, giver: TrainState, taker: TrainState) -> TrainState:
        """The taker's state, with all that is shared as the giver has it. Nothing is copied."""

        def merged(name: str) -> PyTree:
            given, own = getattr(giver.learner, name), getattr(taker.learner, name)
            return own and own | {network: given[network] for network in self.networks if network in given}

        learner = taker.learner._replace(**{name: merged(name) for name in ("params", "target", "optimiser")})
        if self.own_state:
            learner = learner._replace(own_state=giver.learner.own_state)
        if "critic" in self.networks:  # its values are in the units of the normaliser there
            learner = learner._replace(extra=giver.learner.extra)
        return taker._replace(learner=learner, t_env=giver.t_env, diverged=giver.diverged)


class Rotation:
    """In a round, each trained map has one rollout, or one batch of its dataset.

    Between calls, every trainer's state has the latest of what is shared.
    """

    def __init__(self, trainers: Sequence[Trainer], only_tested: Sequence[EpisodeSource]) -> None:
        self.trainers, self.mesh = list(trainers), trainers[0].program.mesh
        self.sources = [*(trainer.source for trainer in trainers), *only_tested]
        self._shared = Shared.of([trainer.program.loop for trainer in trainers])
        self._pace = Pace()
        self._hand_to_all(trainers[0])

    @property
    def states(self) -> list[tuple[Program, TrainState]]:
        return [(trainer.program, trainer.state) for trainer in self.trainers]

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each seed's clock, and whether it has diverged."""
        state = self.trainers[0].state
        return self.mesh.gather((state.t_env, state.diverged))

    def advance(self, until: int) -> None:
        """Trains for a stretch of whole rounds, or until every seed's clock has reached `until`."""
        first, loop = self.trainers[0], self.trainers[0].program.loop
        if len(self.trainers) == 1 and not loop.dataset:
            first.advance(until)
            return
        with self._pace.stretch() as rounds:
            if len(self.trainers) == 1:
                clock, updates = self.mesh.gather((first.state.t_env, first.state.updates))
                pretraining = np.maximum(loop.algo.pretraining_updates - updates, 0)
                first.study(np.minimum(until - clock.astype(int) + pretraining, rounds) * (clock < until))
            else:
                self._take_turns(until, rounds)
            jax.block_until_ready(first.state.t_env)

    def test(self) -> list[dict[str, np.ndarray]] | None:
        """For each map, the sums of each seed's outcomes. None if the run was asked to stop meanwhile."""
        sums, unseen = [], len(self.sources) - len(self.trainers)
        for source, trainer in zip(self.sources, self.trainers + self.trainers[:1] * unseen, strict=True):
            if (own := source.test(trainer.players)) is None:
                return None
            sums.append(own)
        return sums

    def start_sums_afresh(self, diverged: np.ndarray) -> None:
        """After a test, which may have stopped further seeds."""
        for trainer in self.trainers:
            zeros = jax.tree.map(np.zeros_like, self.mesh.gather(trainer.state.sums))
            sums, stopped = self.mesh.spread((zeros, diverged))
            trainer.state = trainer.state._replace(sums=sums, diverged=stopped)

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def _take_turns(self, until: int, rounds: int) -> None:
        """A seed plays the whole of a round that it begins, so that its course does not depend on `until`."""
        for _ in range(rounds):
            clock, diverged = self.counts()
            if not (active := (clock < until) & ~diverged).any():
                return
            for trainer in self.trainers:
                trainer.take_turn(active)
                self._hand_to_all(trainer)

    def _hand_to_all(self, giver: Trainer) -> None:
        for taker in self.trainers:
            if taker is not giver:
                taker.state = self._shared.handed_over(giver.state, taker.state)
