"""The observation and the agents' states in MAPPO's own copy of SMAC (Yu et al., 2022), and HAPPO's state.

The learner appends each agent's index to the first two. Shapes: N agents, U units.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.contract import View
from jaxmarl_envs.smac.features import Blocks, Columns, Features, by_agent, masked, matrix, names_of
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.ranges import sight_ranges
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, offsets

_SIGHT_RANGE = 9


class MappoFeatures(Features):
    def __init__(self, scenario: Scenario, flags: Flags) -> None:
        super().__init__(scenario, flags)
        if flags.use_state_agent or flags.state_happo:
            jax.eval_shape(self._record_state_names)
            self.spec = dataclasses.replace(
                self.spec,
                state_size=len(self.state_names),
                entities=self.spec.entities,
                state_is_by_agent=flags.use_state_agent,
            )

    def observe(self, table: UnitTable) -> View:
        view = super().observe(table)
        if self.flags.use_state_agent:
            return view._replace(state=by_agent(self._agent_state_blocks(table, view.avail_actions)).ravel())
        if self.flags.state_happo:
            blocks = self._team_state_blocks(table, view.avail_actions).values()
            return view._replace(state=jnp.concatenate([matrix(block).ravel() for block in blocks]))
        return view

    def _obs_blocks(self, table: UnitTable, avail: Array) -> Blocks:
        """SMAC's blocks in another order, with last actions, and with the agent described like an ally."""
        blocks = super()._obs_blocks(table, avail)
        if not self.flags.obs_mappo:
            return blocks
        allies = self._other_units(table, last_actions=True)[1]
        own = {"ally": allies, "enemy": blocks["enemy"], "move": blocks["move"]}
        own["own"] = self._as_an_ally(table, {})
        return {
            name: columns
            for name, columns in (own | {"episode": blocks.get("episode", {})}).items()
            if columns
        }

    def _agent_state_blocks(self, table: UnitTable, avail: Array) -> Blocks:
        """The "feature-pruned" state: every living unit, in sight or not, relative to each living agent."""
        n, state = self.n, self.state_blocks(table)
        dx, dy, distance = (
            value / sight_ranges(self.scenario, self.flags, table) for value in offsets(table, n)
        )
        seen, living = self.visibility(table), self._living_pairs(table)

        def relative(units: slice) -> Columns:
            return {"distance": distance[:, units], "rel_x": dx[:, units], "rel_y": dy[:, units]}

        def centred(side: str) -> Columns:
            return {"center_x": state[side]["rel_x"], "center_y": state[side]["rel_y"]}

        allies = (
            {"visible": seen[:, :n]} | relative(slice(n)) | {"cooldown": state["ally"]["energy/cooldown"]}
        )
        allies |= self._vitals(table, "ally") | centred("ally") | self._types(table, "ally")
        enemies = {"attackable": avail[:, self.flags.first_target :][:, : self.scenario.n_enemies]}
        enemies |= relative(slice(n, None)) | {"visible": seen[:, n:]}
        enemies |= self._vitals(table, "enemy") | self._types(table, "enemy") | centred("enemy")
        return {
            "ally": masked(allies | self._last_actions(table), living[:, :n]),
            "enemy": masked(enemies, living[:, n:]),
            "move": masked(self._surroundings(table, avail), table.health[:n, None] > 0),
            "own": self._as_an_ally(table, centred("ally")),
        }

    def _as_an_ally(self, table: UnitTable, place: Columns) -> Columns:
        """The agent itself, in columns of [N, 1]."""
        zero = jnp.zeros(self.n)
        own = {"visible": zero + 1, "distance": zero, "rel_x": zero, "rel_y": zero} | self._vitals(
            table, "ally"
        )
        own |= place | self._types(table, "ally") | self._last_actions(table)
        return masked(
            {name: column[:, None] for name, column in own.items()}, table.health[: self.n, None] > 0
        )

    def _team_state_blocks(self, table: UnitTable, avail: Array) -> Blocks:
        """SMAC's rows with the last actions, then what each agent can do and where, and the map's sizes."""
        state, terrain = self.state_blocks(table), self.scenario.terrain
        agents = {f"available_{action}": avail[:, action] for action in range(self.n_actions)}
        agents |= {name: column[:, 0] for name, column in self._terrain(table, True, True).items()}
        names = "map_width", "map_height", "playable_width", "playable_height", "sight_range"
        sizes = *terrain.walkable.shape, *terrain.playable_size, _SIGHT_RANGE
        episode = {"timestep": table.t[None] / self.scenario.episode_limit}
        return {
            "ally": state["ally"] | masked(self._last_actions(table), table.health[: self.n] > 0),
            "enemy": state["enemy"],
            "agent": agents,
            "episode": episode | {name: jnp.full(1, size) for name, size in zip(names, sizes, strict=True)},
        }

    def _record_state_names(self) -> None:
        blank = self._blank_table(), jnp.zeros((self.n, self.n_actions), bool)
        if self.flags.state_happo:
            self.state_names = names_of(self._layout_of(self._team_state_blocks(*blank), axis=0))
        else:
            names = names_of(self._layout_of(self._agent_state_blocks(*blank), axis=1))
            self.state_names = [f"agent_{i}_{name}" for i in range(self.n) for name in names]
