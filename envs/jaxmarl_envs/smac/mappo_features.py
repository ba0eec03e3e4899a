"""The observation and the agent-specific state of MAPPO's own copy of SMAC (Yu et al., 2022).

The learner appends each agent's index to both. Shapes: N agents, U units.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.contract import View
from jaxmarl_envs.smac.features import Blocks, Columns, Features, by_agent, masked, names_of
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.ranges import sight_ranges
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, offsets


class MappoFeatures(Features):
    def __init__(self, scenario: Scenario, flags: Flags) -> None:
        super().__init__(scenario, flags)
        if flags.use_state_agent:
            jax.eval_shape(self._record_agent_state)
            self.spec = dataclasses.replace(
                self.spec,
                state_size=len(self.state_names),
                entities=self.spec.entities,
                state_is_by_agent=True,
            )

    def observe(self, table: UnitTable) -> View:
        view = super().observe(table)
        if not self.flags.use_state_agent:
            return view
        return view._replace(state=by_agent(self._agent_state_blocks(table, view.avail_actions)).ravel())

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

    def _record_agent_state(self) -> None:
        blocks = self._agent_state_blocks(self._blank_table(), jnp.zeros((self.n, self.n_actions), bool))
        names = names_of(self._layout_of(blocks, axis=1))
        self.state_names = [f"agent_{i}_{name}" for i in range(self.n) for name in names]
