"""What SMAC is on either engine: features from a table of units, and orders from actions."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.contract import View
from jaxmarl_envs.smac.actions import STOP, Orders, available_actions, carried_out, to_orders
from jaxmarl_envs.smac.capabilities import attack_draws
from jaxmarl_envs.smac.features import Features
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.heuristic import heuristic_actions
from jaxmarl_envs.smac.mappo_features import MappoFeatures
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import UNIT_TYPES

if TYPE_CHECKING:
    from PIL.Image import Image


class SmacInterface:
    """`obs_names` and `state_names` name each feature."""

    caption: str  # the engine, as pictures name it
    checks_actions = True  # SMAC's class does so itself, since a subclass may offer more of them

    def __init__(self, scenario: Scenario, flags: Flags) -> None:
        self.name, self.scenario, self.flags = scenario.name, scenario, flags
        self.features = (MappoFeatures if flags.of_mappos_copy else Features)(scenario, flags)
        self.spec = self.features.spec
        self.obs_names, self.state_names = self.features.obs_names, self.features.state_names

    @functools.partial(jax.jit, static_argnums=0)
    def observe(self, snapshot: UnitTable) -> View:
        return self.features.observe(snapshot)

    def decide(
        self, table: UnitTable, actions: Array, heuristic_target: Array
    ) -> tuple[Orders, Array, Array]:
        """The orders, the actions that they carry out (int[N]), and the heuristic's new targets (int[N]).

        An action that is not available is played as a stop.
        """
        if self.flags.heuristic_ai:
            played, heuristic_target = heuristic_actions(self.scenario, self.flags, table, heuristic_target)
            sent = played
        else:
            available = available_actions(self.scenario, self.flags, table)
            allowed = (available & (actions[:, None] == jnp.arange(self.spec.n_actions))).any(1)
            played = jnp.where(allowed, actions, STOP) if self.checks_actions else actions
            sent = carried_out(self.scenario, self.flags, table, played, attack_draws(table))
        return to_orders(self.scenario, self.flags, table, sent), played, heuristic_target

    def draw(self, snapshot: UnitTable, targets: np.ndarray | None = None) -> "Image":
        return next(self.frames([snapshot], [targets]))

    def frames(
        self, snapshots: Sequence[UnitTable], targets: Sequence[np.ndarray | None]
    ) -> Iterator["Image"]:
        """An episode's pictures, several for each step. Without `targets`, only the agents' are shown."""
        from jaxmarl_envs.smac.drawing import frames

        known = [self._agents_targets(s) if t is None else t for s, t in zip(snapshots, targets, strict=True)]
        return frames(self.scenario, snapshots, known, f"{self.name}, {self.caption}")

    def _agents_targets(self, snapshot: UnitTable) -> np.ndarray:
        """int[U]: whom each agent's last action was aimed at, or -1."""
        n = self.scenario.n_agents
        index = np.asarray(snapshot.last_actions) - self.flags.first_target
        heals = np.array([UNIT_TYPES[kind].heals for kind in snapshot.kind[:n]])
        return np.append(np.where(index < 0, -1, index + n * ~heals), [-1] * (len(snapshot.kind) - n))
