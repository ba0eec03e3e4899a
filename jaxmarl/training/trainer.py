"""Where a run's episodes come from. A trainer owns the state, since the compiled calls consume it."""

import threading
import time

import numpy as np

from jaxmarl.training.loop import TrainState
from jaxmarl.training.program import Program

STRETCH_S = 2.0  # between returns to the run, which shows progress and hears Ctrl-C. It changes no result.


class Trainer:
    """For a pure environment, whose episodes are played on the device."""

    def __init__(self, program: Program, state: TrainState, stop: threading.Event) -> None:
        self.program, self.state, self.stop, self._rollouts = program, state, stop, 1

    def advance(self, until: int) -> None:
        """Trains for a stretch, or until every seed's `t_env` has reached `until`."""
        begun = time.perf_counter()
        self.state = self.program.advance(self.state, until, self._rollouts)
        self.state.t_env.block_until_ready()
        fits = self._rollouts * STRETCH_S / (time.perf_counter() - begun)
        self._rollouts = int(np.clip(fits, 1, min(2 * self._rollouts, 2**20)))

    def test(self) -> dict[str, np.ndarray] | None:
        """The sums of each seed's outcomes, or None if asked to stop meanwhile."""
        return self.program.test(self.state)

    def counts(self, index: int) -> dict[str, int]:
        """What to add to a seed's metrics."""
        return {}

    def close(self) -> None:
        """Lets an update that is under way finish."""
