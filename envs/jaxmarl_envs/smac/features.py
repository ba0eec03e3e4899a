"""SMAC's observations and state, and the name of every number in them.

Features are built as named columns, so that values, names and sizes cannot disagree.
Shapes: N agents, M enemies, U = N + M units, A actions.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.contract import EntityLayout, EnvSpec, Rows, View
from jaxmarl_envs.smac.actions import FIRST_TARGET, NORTH, available_actions, sample_grid
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, offsets, stat
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

SIGHT_RANGE = 9
_COMPASS = {"north": (0, 2), "south": (0, -2), "east": (2, 0), "west": (-2, 0)}
_AROUND = _COMPASS | {"northeast": (1, 1), "southwest": (-1, -1), "southeast": (1, -1), "northwest": (-1, 1)}

Columns = dict[str, Array]
Blocks = dict[str, Columns]
Layout = dict[str, tuple[int, list[str]]]  # for each block, its number of rows and its columns' names


class Features:
    def __init__(self, scenario: Scenario, flags: Flags) -> None:
        self.scenario, self.flags = scenario, flags
        self.n, self.n_actions = scenario.n_agents, FIRST_TARGET + scenario.n_targets
        self._rows = {"ally": slice(0, self.n), "enemy": slice(self.n, None)}
        armies = {"ally": scenario.ally_types, "enemy": scenario.enemy_types}
        self._shielded = {side: any(unit.shield for unit in army) for side, army in armies.items()}
        mixed = any(len(set(army)) > 1 for army in armies.values())
        bits = [unit.name for unit in scenario.roster] if mixed else []
        # SMAC gives enemy stalkers and zealots each other's bit.
        self._type_bits = {"ally": bits, "enemy": bits[::-1] if bits == ["stalker", "zealot"] else bits}

        self.obs_layout: Layout = {}
        self.state_layout: Layout = {}
        jax.eval_shape(self._record_layouts)
        self.obs_names = _names(self.obs_layout)
        self.state_names = _names(self.state_layout)
        if flags.obs_instead_of_state:
            self.state_names = [f"agent_{i}_{name}" for i in range(self.n) for name in self.obs_names]
        sizes = len(self.obs_names), len(self.state_names)
        self.spec = EnvSpec(
            self.n, self.n_actions, *sizes, scenario.episode_limit, _entities(self.obs_layout)
        )

    def observe(self, table: UnitTable) -> View:
        avail = available_actions(self.scenario, self.flags, table)
        blocks = self._obs_blocks(table, avail).values()
        obs = jnp.concatenate([matrix(block).reshape(self.n, -1) for block in blocks], axis=1)
        if self.flags.obs_instead_of_state:
            state = obs.ravel()
        else:
            state = jnp.concatenate([matrix(block).ravel() for block in self.state_blocks(table).values()])
        return View(obs, state, avail, table.health[: self.n] > 0, jnp.full(self.n, table.t == 0))

    def visibility(self, table: UnitTable) -> Array:
        """bool[N, U]: the other units that each agent sees."""
        alive = table.health > 0
        near = offsets(table, self.n)[2] < SIGHT_RANGE
        return near & alive & alive[: self.n, None] & ~np.eye(self.n, len(alive), dtype=bool)

    def state_blocks(self, table: UnitTable) -> Blocks:
        """The state's columns, each [rows]."""
        size, playable = self.scenario.terrain.walkable.shape, self.scenario.terrain.playable_size
        blocks = {}
        for side, rows in self._rows.items():
            vitals = self._vitals(table, side)
            columns = {"health": vitals.pop("health")}
            if side == "ally":
                scale = stat(table.kind[rows], self.scenario.roster, "cooldown_scale")
                columns["energy/cooldown"] = table.charge / scale
            columns["rel_x"] = (table.x[rows] - size[0] / 2) / playable[0]
            columns["rel_y"] = (table.y[rows] - size[1] / 2) / playable[1]
            blocks[side] = _masked(columns | vitals | self._types(table, side), table.health[rows] > 0)
        if self.flags.state_last_action:
            blocks["agent"] = self._last_actions(table)
        if self.flags.state_timestep_number:
            blocks["episode"] = {"timestep": table.t[None] / self.scenario.episode_limit}
        return blocks

    def _obs_blocks(self, table: UnitTable, avail: Array) -> Blocks:
        """The observations' columns, each [N, rows]."""
        n, flags, alive = self.n, self.flags, table.health[: self.n, None] > 0
        dx, dy, distance = (value / SIGHT_RANGE for value in offsets(table, n))
        visible = self.visibility(table)

        def seen(side: str, first: Columns, last: Columns) -> Columns:
            rows = self._rows[side]
            place = {"distance": distance[:, rows], "rel_x": dx[:, rows], "rel_y": dy[:, rows]}
            vitals = self._vitals(table, side) if flags.obs_all_health else {}
            return _masked(first | place | vitals | self._types(table, side) | last, visible[:, rows])

        attackable = avail[:, FIRST_TARGET : FIRST_TARGET + self.scenario.n_enemies]
        last_actions = self._last_actions(table) if flags.obs_last_action else {}
        allies = seen("ally", {"visible": visible[:, :n]}, last_actions)
        own = self._vitals(table, "ally") if flags.obs_all_health or flags.obs_own_health else {}
        own |= self._types(table, "ally")
        blocks = {
            "move": _masked(self._surroundings(table, avail), alive),
            "enemy": seen("enemy", {"attackable": attackable}, {}),
            "ally": {name: _without_self(column) for name, column in allies.items()},
            "own": _masked({name: column[:, None] for name, column in own.items()}, alive),
        }
        if flags.obs_timestep_number:
            blocks["episode"] = {"timestep": jnp.full((n, 1), table.t / self.scenario.episode_limit)}
        return {name: columns for name, columns in blocks.items() if columns}

    def _surroundings(self, table: UnitTable, avail: Array) -> Columns:
        columns = {name: avail[:, NORTH + i, None] for i, name in enumerate(_COMPASS)}
        x, y = table.x[: self.n, None].astype(int), table.y[: self.n, None].astype(int)
        terrain, stride = self.scenario.terrain, int(self.flags.move_amount)

        def samples(label: str, grid: np.ndarray, points: dict[str, tuple[int, int]]) -> Columns:
            return {
                f"{label}_{name}": sample_grid(grid, x + east * stride, y + north * stride, outside=1.0)
                for name, (east, north) in points.items()
            }

        if self.flags.obs_pathing_grid:
            columns |= samples("walkable", terrain.walkable, _AROUND)
        if self.flags.obs_terrain_height:
            columns |= samples("height", terrain.height, _AROUND | {"here": (0, 0)})
        return columns

    def _vitals(self, table: UnitTable, side: str) -> Columns:
        rows = self._rows[side]
        kind, roster = table.kind[rows], self.scenario.roster
        columns = {"health": table.health[rows] / stat(kind, roster, "life")}
        if self._shielded[side]:  # SMAC divides by constants here, whatever the game reports
            stock = [UNIT_TYPES[KIND[unit.name]] for unit in roster]
            columns["shield"] = table.shield[rows] / jnp.maximum(stat(kind, stock, "shield"), 1)
        return columns

    def _types(self, table: UnitTable, side: str) -> Columns:
        kind = table.kind[self._rows[side]]
        return {f"type_{bit}": kind == KIND[name] for bit, name in enumerate(self._type_bits[side])}

    def _last_actions(self, table: UnitTable) -> Columns:
        # One entry holds all A columns: splitting them would cost an operation each.
        return {"last_action": table.last_actions[:, None] == jnp.arange(self.n_actions)}

    def _record_layouts(self) -> None:
        units, agents = jnp.zeros(self.n + self.scenario.n_enemies), jnp.zeros(self.n)
        table = UnitTable(units, units, units, units, units, agents, agents, jnp.zeros(()))
        obs = self._obs_blocks(table, jnp.zeros((self.n, self.n_actions), bool))
        for layout, blocks, axis in (
            (self.obs_layout, obs, 1),
            (self.state_layout, self.state_blocks(table), 0),
        ):
            for block, columns in blocks.items():
                names = [name for name in columns if name != "last_action"]
                names += [f"last_action_{a}" for a in range(self.n_actions) if "last_action" in columns]
                layout[block] = (matrix(columns).shape[axis], names)


def matrix(columns: Columns) -> Array:
    """Stacks columns on a new last axis."""
    parts = [value if name == "last_action" else value[..., None] for name, value in columns.items()]
    return jnp.concatenate([part.astype(jnp.float32) for part in parts], axis=-1)


def _masked(columns: Columns, keep: Array) -> Columns:
    return {
        name: jnp.where(keep[..., None] if name == "last_action" else keep, value, 0)
        for name, value in columns.items()
    }


def _names(layout: Layout) -> list[str]:
    return [
        f"{block}_{row}_{column}" if block in ("ally", "enemy", "agent") else f"{block}_{column}"
        for block, (rows, columns) in layout.items()
        for row in range(rows)
        for column in columns
    ]


def _entities(layout: Layout) -> EntityLayout:
    start, blocks = 0, {}
    for block, (rows, columns) in layout.items():
        blocks[block] = Rows(start, rows, len(columns))
        start += rows * len(columns)
    return EntityLayout(blocks["ally"], blocks["enemy"])


def _without_self(column: Array) -> Array:
    """[N, N, ...] to [N, N - 1, ...], by dropping the diagonal."""
    n = len(column)
    before = np.arange(n - 1) < np.arange(n)[:, None]
    return jnp.where(before.reshape(before.shape + (1,) * (column.ndim - 2)), column[:, :-1], column[:, 1:])
