"""Small games with known values, for trying out a mixer in seconds."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import EnvSpec, Step, View


class Position(NamedTuple):
    stage: Array  # int[]: a row of the game's tables, or one past the last when the game is over
    score: Array  # []


class StagedGame:
    """A few matrix games, in which the joint action decides the payoff and the next stage.

    Everyone sees the stage. An episode counts as won when it earns the best possible return.
    """

    version = 1

    def __init__(self, name: str, stages: list[str], payoffs: Any, successors: Any, limit: int) -> None:
        self.name, self.stages = name, stages
        self.payoffs = np.array(payoffs, np.float32)  # [stage, A, ..., A]
        self._successors = np.broadcast_to(successors, self.payoffs.shape)
        self.spec = EnvSpec(self.payoffs.ndim - 1, self.payoffs.shape[1], len(stages), len(stages), limit)
        values = np.zeros(len(stages) + 1)
        for stage in reversed(range(len(stages))):
            values[stage] = (self.payoffs[stage] + values[self._successors[stage]]).max()
        self._best = values[0]

    @property
    def content(self) -> dict[str, object]:
        """What sets this game apart, for the digest of a user's wrapper around it."""
        return {"payoffs": self.payoffs, "version": self.version}

    def reset(self, key: Array) -> tuple[Position, Step]:
        return self._arrive(Position(jnp.zeros((), jnp.int32), jnp.zeros(())), jnp.zeros(()))

    def step(self, state: Position, actions: Array) -> tuple[Position, Step]:
        over, cell = state.stage == len(self.stages), (state.stage, *actions)
        reward = jnp.where(over, 0, jnp.asarray(self.payoffs).at[cell].get(mode="clip"))
        stage = jnp.where(over, state.stage, jnp.asarray(self._successors).at[cell].get(mode="clip"))
        return self._arrive(Position(stage, state.score + reward), reward)

    def observe(self, snapshot: Array) -> View:
        n, state = self.spec.n_agents, jax.nn.one_hot(snapshot, len(self.stages))
        available = jnp.ones((n, self.spec.n_actions), bool)
        return View(jnp.tile(state, (n, 1)), state, available, jnp.ones(n, bool), jnp.full(n, snapshot == 0))

    def route(self, stage: int) -> list[tuple[int, tuple[int, ...]]]:
        """A way to reach `stage`: each stage passed, with the joint action that led to it."""
        if stage == 0:
            return [(0, (-1,) * self.spec.n_agents)]
        before, *actions = np.argwhere(self._successors == stage)[0].tolist()
        return [*self.route(before), (stage, tuple(actions))]

    def _arrive(self, state: Position, reward: Array) -> tuple[Position, Step]:
        over = state.stage == len(self.stages)
        won = over & (state.score >= self._best - 1e-6)
        return state, Step(state.stage, reward, over, jnp.zeros((), bool), won, {})


@dataclasses.dataclass(eq=False)
class MatrixGame(StagedGame):
    """One step. `payoff` has an axis for each agent; the default is that of QTRAN (Son et al., 2019)."""

    payoff: Any = ((8, -12, -12), (-12, 0, 0), (-12, 0, 0))

    def __post_init__(self) -> None:
        try:
            payoff = np.array(self.payoff, np.float32)
        except (OverflowError, TypeError, ValueError):
            raise InputError("env_args.payoff must be a table of numbers, with rows of one length") from None
        square = payoff.size and len(set(payoff.shape)) == 1 and np.isfinite(payoff).all()
        require(square, "env_args.payoff must be finite, and give every agent the same number of actions")
        super().__init__("matrix", ["start"], [payoff], 1, limit=1)


@dataclasses.dataclass(eq=False)
class TwoStepGame(StagedGame):
    """The game of the QMIX paper (Rashid et al., 2018): the first agent chooses which matrix comes second."""

    def __post_init__(self) -> None:
        payoffs = [[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]]
        successors = [[[1, 1], [2, 2]], [[3, 3], [3, 3]], [[3, 3], [3, 3]]]
        super().__init__("two_step", ["1", "2A", "2B"], payoffs, successors, limit=2)


GAMES: dict[str, type[StagedGame]] = {"matrix": MatrixGame, "two_step": TwoStepGame}
