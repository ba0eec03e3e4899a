"""The observations and state of SMAC and SMACv2, and the name of every number in them.

Features are built as named columns, so that values, names and sizes cannot disagree.
Shapes: N agents, M enemies, U = N + M units, A actions.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.contract import EntityLayout, EnvSpec, Rows, View
from jaxmarl_envs.smac.actions import NORTH, available_actions, sample_grid, targets_in_range
from jaxmarl_envs.smac.capabilities import first_frame
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.ranges import facing_vectors, in_sight, sight_ranges
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, full_health, offsets, stat
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

_COMPASS = {"north": (0, 2), "south": (0, -2), "east": (2, 0), "west": (-2, 0)}
AROUND = _COMPASS | {"northeast": (1, 1), "southwest": (-1, -1), "southeast": (1, -1), "northwest": (-1, 1)}

Columns = dict[str, Array]
Blocks = dict[str, Columns]
Layout = dict[str, tuple[int, list[str]]]  # for each block, its number of rows and its columns' names


class Features:
    def __init__(self, scenario: Scenario, flags: Flags) -> None:
        self.scenario, self.flags = scenario, flags
        self.n, self.n_actions = scenario.n_agents, flags.first_target + scenario.n_targets
        self._rows = {"ally": slice(0, self.n), "enemy": slice(self.n, None)}
        self._shielded = {
            "ally": scenario.agents_may_have("shield"),
            "enemy": scenario.enemies_may_have("shield"),
        }
        mixed = any(len(set(army)) > 1 for army in (scenario.ally_types, scenario.enemy_types))
        bits = [unit.name for unit in scenario.roster] if mixed or scenario.draws else []
        # SMAC gives enemy stalkers and zealots each other's bit.
        self.type_bits = {"ally": bits, "enemy": bits[::-1] if bits == ["stalker", "zealot"] else bits}

        self.obs_layout: Layout = {}
        self.state_layout: Layout = {}
        jax.eval_shape(self._record_layouts)
        self.obs_names = names_of(self.obs_layout)
        self.state_names = names_of(self.state_layout)
        if flags.obs_instead_of_state:
            self.state_names = [f"agent_{i}_{name}" for i in range(self.n) for name in self.obs_names]
        sizes = len(self.obs_names), len(self.state_names)
        is_healer = [f"own_type_{bit}" for bit, name in enumerate(bits) if UNIT_TYPES[KIND[name]].heals]
        healers = [i for i, name in enumerate(self.obs_names) if name in is_healer]
        self.spec = EnvSpec(
            self.n,
            self.n_actions,
            *sizes,
            scenario.episode_limit,
            _entities(self.obs_layout),
            healer_feature=healers[0] if healers and scenario.agents_may_have("heals") else None,
        )

    def observe(self, table: UnitTable) -> View:
        avail = available_actions(self.scenario, self.flags, table)
        blocks = self._obs_blocks(table, avail)
        obs = by_agent(blocks) if blocks else jnp.zeros((self.n, 0))
        if self.flags.obs_instead_of_state:
            state = obs.ravel()
        else:
            state = jnp.concatenate([matrix(block).ravel() for block in self.state_blocks(table).values()])
        return View(obs, state, avail, table.health[: self.n] > 0, jnp.full(self.n, table.t == 0))

    def visibility(self, table: UnitTable) -> Array:
        """bool[N, U]: the other units within each agent's sight. Between allies, the first one's counts."""
        sight = sight_ranges(self.scenario, self.flags, table)
        is_earlier = np.tri(self.n, len(table.kind), -1, dtype=bool)
        sight = jnp.where(is_earlier, jnp.pad(sight[:, 0], (0, self.scenario.n_enemies)), sight)
        return (offsets(table, self.n)[2] < sight) & self._living_pairs(table)

    def capabilities(self, table: UnitTable) -> Columns:
        """SMACv2's description of each agent, in columns of [N]."""
        return self._levels(table) | self._types(table, "ally")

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
            columns |= vitals | (self._levels(table) | self._facing(table) if side == "ally" else {})
            blocks[side] = masked(columns | self._types(table, side), table.health[rows] > 0)
        if self.flags.state_last_action:
            blocks["agent"] = self._last_actions(table)
        if self.flags.state_timestep_number:
            blocks["episode"] = {"timestep": table.t[None] / self.scenario.episode_limit}
        return blocks

    def _obs_blocks(self, table: UnitTable, avail: Array) -> Blocks:
        """The observations' columns, each [N, rows]. Each agent is still among its own allies."""
        n, flags, alive = self.n, self.flags, table.health[: self.n, None] > 0
        blocks = {}
        if flags.obs_starcraft:
            enemies, allies = self._other_units(table, flags.obs_last_action)
            blocks = {
                "move": masked(self._surroundings(table, avail), alive),
                "enemy": enemies,
                "ally": allies,
                "own": masked({name: column[:, None] for name, column in self._own(table).items()}, alive),
            }
        if flags.obs_timestep_number:
            blocks["episode"] = {"timestep": jnp.full((n, 1), table.t / self.scenario.episode_limit)}
        return {name: columns for name, columns in blocks.items() if columns}

    def _other_units(self, table: UnitTable, last_actions: bool) -> tuple[Columns, Columns]:
        """What each agent sees of the enemies, [N, M], and of the agents, [N, N]."""
        n, scenario, flags, draws = self.n, self.scenario, self.flags, self.scenario.draws
        dx, dy, distance = (value / sight_ranges(scenario, flags, table) for value in offsets(table, n))
        visible = self._living_pairs(table) & (in_sight(scenario, flags, table) | flags.fully_observable)

        def place(rows: slice) -> Columns:
            return {"distance": distance[:, rows], "rel_x": dx[:, rows], "rel_y": dy[:, rows]}

        def vitals(side: str) -> Columns:
            return self._vitals(table, side) if flags.obs_all_health else {}

        details = vitals("enemy") | self._types(table, "enemy")
        if table.enemy_mask is not None:
            details = masked(details, ~table.enemy_mask)
        attackable = targets_in_range(scenario, flags, table)[:, : scenario.n_enemies]
        shown = visible[:, n:] if table.sightings is None else visible[:, n:] & ~table.sightings.hidden
        enemies = masked({"attackable": attackable} | place(self._rows["enemy"]) | details, shown)

        details = vitals("ally") | self.capabilities(table)
        private = []  # the columns that are zero for an ally, since a capability is not observed
        if draws:
            private += ["attack_probability"] if draws.attack and not draws.attack.is_observed else []
            private += ["health", "total_health"] if draws.health and not draws.health.is_observed else []
            private += [] if draws.shows_ally_types else list(self._types(table, "ally"))
        details = {name: jnp.zeros(n) if name in private else column for name, column in details.items()}
        details |= self._last_actions(table) if last_actions else {}
        allies = {"visible": visible[:, :n]} | place(self._rows["ally"]) | details
        return enemies, masked(allies, visible[:, :n])

    def _own(self, table: UnitTable) -> Columns:
        own = self._vitals(table, "ally") if self.flags.obs_all_health or self.flags.obs_own_health else {}
        own |= self._levels(table)
        if self.scenario.draws and self.flags.obs_own_pos:
            width, height = self.scenario.terrain.walkable.shape
            own |= {"pos_x": table.x[: self.n] / width, "pos_y": table.y[: self.n] / height}
        return own | self._facing(table) | self._types(table, "ally")

    def _living_pairs(self, table: UnitTable) -> Array:
        alive = table.health > 0
        return alive & alive[: self.n, None] & ~np.eye(self.n, len(alive), dtype=bool)

    def _surroundings(self, table: UnitTable, avail: Array) -> Columns:
        columns = {name: avail[:, NORTH + i, None] for i, name in enumerate(_COMPASS)}
        return columns | self._terrain(table, self.flags.obs_pathing_grid, self.flags.obs_terrain_height)

    def _terrain(self, table: UnitTable, walkability: bool, heights: bool) -> Columns:
        """Samples around each agent, in columns of [N, 1]."""
        columns: Columns = {}
        x, y = table.x[: self.n, None].astype(int), table.y[: self.n, None].astype(int)
        terrain, stride = self.scenario.terrain, int(self.flags.move_amount)

        def samples(label: str, grid: np.ndarray, points: dict[str, tuple[int, int]]) -> Columns:
            return {
                f"{label}_{name}": sample_grid(grid, x + east * stride, y + north * stride, outside=1.0)
                for name, (east, north) in points.items()
            }

        if walkability:
            columns |= samples("walkable", terrain.walkable, AROUND)
        if heights:
            columns |= samples("height", terrain.height, AROUND | {"here": (0, 0)})
        return columns

    def _vitals(self, table: UnitTable, side: str) -> Columns:
        rows = self._rows[side]
        kind, roster = table.kind[rows], self.scenario.roster
        columns = {"health": table.health[rows] / full_health(self.scenario, table)[rows]}
        if side == "ally" and table.health_level is not None:
            columns["health"] = (columns["health"] - table.health_level) / (1 - table.health_level)
        if self._shielded[side]:  # SMAC divides by constants here, whatever the game reports
            stock = [UNIT_TYPES[KIND[unit.name]] for unit in roster]
            columns["shield"] = table.shield[rows] / jnp.maximum(stat(kind, stock, "shield"), 1)
        return columns

    def _levels(self, table: UnitTable) -> Columns:
        columns = {"attack_probability": table.attack_probability, "total_health": table.health_level}
        return {name: column for name, column in columns.items() if column is not None}

    def _facing(self, table: UnitTable) -> Columns:
        if table.facing is None:
            return {}
        x, y = facing_vectors(self.flags, table.facing).T
        return {"fov_x": x, "fov_y": y}

    def _types(self, table: UnitTable, side: str) -> Columns:
        kind = table.kind[self._rows[side]]
        return {f"type_{bit}": kind == KIND[name] for bit, name in enumerate(self.type_bits[side])}

    def _last_actions(self, table: UnitTable) -> Columns:
        # One entry holds all A columns: splitting them would cost an operation each.
        return {"last_action": table.last_actions[:, None] == jnp.arange(self.n_actions)}

    def _blank_table(self) -> UnitTable:
        units, agents = jnp.zeros(self.n + self.scenario.n_enemies), jnp.zeros(self.n)
        table = UnitTable(units, units, units, units, units, agents, agents, jnp.zeros(()))
        return first_frame(self.scenario, self.flags, table, jax.random.PRNGKey(0))

    def _record_layouts(self) -> None:
        table = self._blank_table()
        self.capability_names = list(self.capabilities(table))
        self.obs_layout = self._layout_of(
            self._obs_blocks(table, jnp.zeros((self.n, self.n_actions), bool)), 1
        )
        self.state_layout = self._layout_of(self.state_blocks(table), 0)

    def _layout_of(self, blocks: Blocks, axis: int) -> Layout:
        """The blocks' rows lie along that `axis` of their columns."""
        layout = {}
        for block, columns in blocks.items():
            names = [name for name in columns if name != "last_action"]
            names += [f"last_action_{a}" for a in range(self.n_actions) if "last_action" in columns]
            is_among_them = axis == 1 and block == "ally"
            layout[block] = (matrix(columns).shape[axis] - is_among_them, names)
        return layout


def matrix(columns: Columns) -> Array:
    """Stacks columns on a new last axis."""
    parts = [value if name == "last_action" else value[..., None] for name, value in columns.items()]
    return jnp.concatenate([part.astype(jnp.float32) for part in parts], axis=-1)


def masked(columns: Columns, keep: Array) -> Columns:
    return {
        name: jnp.where(keep[..., None] if name == "last_action" else keep, value, 0)
        for name, value in columns.items()
    }


def names_of(layout: Layout) -> list[str]:
    return [
        f"{block}_{row}_{column}" if block in ("ally", "enemy", "agent") else f"{block}_{column}"
        for block, (rows, columns) in layout.items()
        for row in range(rows)
        for column in columns
    ]


def _entities(layout: Layout) -> EntityLayout | None:
    start, blocks = 0, {}
    for block, (rows, columns) in layout.items():
        blocks[block] = Rows(start, rows, len(columns))
        start += rows * len(columns)
    return EntityLayout(blocks["ally"], blocks["enemy"]) if "enemy" in blocks else None


def by_agent(blocks: Blocks) -> Array:
    """[N, features]: each agent's rows of all blocks, without its own row among the allies."""
    parts = []
    for name, columns in blocks.items():
        values = matrix(columns)
        n, rows, width = values.shape
        flat = values.reshape(n, rows * width)
        if name == "ally":  # on whole rows, this takes a CPU half as long as it would column by column
            is_before_self = np.arange((n - 1) * width) < width * np.arange(n)[:, None]
            flat = jnp.where(is_before_self, flat[:, :-width], flat[:, width:])
        parts.append(flat)
    return jnp.concatenate(parts, axis=1)
