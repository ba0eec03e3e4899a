"""The parent's side of the real game: SMAC's one interface, over tables that workers send."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.contract import HostEnvironment, Step
from jaxmarl_envs.pool.games import Description
from jaxmarl_envs.sc2.launcher import Sc2Launcher
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.smac.actions import NO_OP
from jaxmarl_envs.smac.capabilities import doomed, first_frame, next_frame
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.interface import SmacInterface
from jaxmarl_envs.smac.outcome import judge
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


class Sc2State(NamedTuple):
    last: Step
    chosen: Array  # int16[N]
    played: Array  # int[N]: the actions carried out, which are the heuristic's when that is on
    heuristic_target: Array  # int[N]


class Sc2Env(SmacInterface, HostEnvironment):
    backend, caption = "sc2", "StarCraft II"

    def __init__(self, scenario: Scenario, flags: Flags, options: GameOptions) -> None:
        super().__init__(scenario, flags)
        self.launcher: Sc2Launcher = Sc2Launcher(scenario, flags, options)

    def adopt(self, description: Description) -> None:
        """The ground and the units' maxima are the game's, since they differ between its versions."""
        super().adopt(description)
        facts = description.facts
        scenario = dataclasses.replace(self.scenario, terrain=facts["terrain"], maxima=facts["maxima"])
        super().__init__(scenario, self.flags)
        self.provenance = {key: facts[key] for key in ("game_version", "game_build")}

    def begin(self, record: dict[str, Any]) -> tuple[Sc2State, Step]:
        nothing = jnp.full(self.spec.n_agents, -1, jnp.int32)
        table = UnitTable(**record, last_actions=nothing.astype(jnp.int16), t=jnp.zeros((), jnp.int16))
        if table.key is not None:
            table = first_frame(self.scenario, self.flags, table, table.key)
        step = judge(self.scenario, self.flags, table, table)
        return Sc2State(step, table.last_actions, jnp.full_like(nothing, NO_OP), nothing), step

    def command(self, state: Sc2State, actions: Array) -> tuple[Sc2State, dict[str, Array]]:
        table = state.last.snapshot
        orders, played, target = self.decide(table, actions, state.heuristic_target)
        kills = {} if table.health_level is None else {"kill": doomed(self.scenario, table)}
        return Sc2State(state.last, actions.astype(jnp.int16), played, target), orders._asdict() | kills

    def follow(self, state: Sc2State, record: dict[str, Any]) -> tuple[Sc2State, Step]:
        before = state.last.snapshot
        after = before._replace(**record)._replace(key=before.key, last_actions=state.chosen, t=before.t + 1)
        step = judge(
            self.scenario, self.flags, before, next_frame(self.scenario, self.flags, after, state.played)
        )
        return state._replace(last=step), step

    def animation(self, snapshots: Sequence[UnitTable]) -> "Animation":
        from jaxmarl_envs.rendering import Animation  # which imports Pillow

        return Animation(self.frames(snapshots, [None] * len(snapshots)), len(snapshots) - 1)
