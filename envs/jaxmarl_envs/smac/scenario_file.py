"""Reads and checks scenarios: SMAC's own by name, and a user's by path."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from jaxmarl_envs.errors import InputError, require, typed, unknown_name
from jaxmarl_envs.smac.plain_yaml import read_yaml
from jaxmarl_envs.smac.scenario import Group, Point, Scenario
from jaxmarl_envs.smac.terrain import MAP_SIZE, Terrain
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

FORMAT_VERSION = 1
MAX_ARMY = 128
MAX_EPISODE_LIMIT = 10_000


@functools.cache
def _built_in(file: str) -> dict[str, Any]:
    return yaml.safe_load((Path(__file__).parent / "data" / f"{file}.yaml").read_bytes())


def map_names() -> list[str]:
    """The names of SMAC's 23 maps."""
    return list(_built_in("maps"))


def is_scenario_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def load_scenario(name: str) -> Scenario:
    if name in _built_in("maps"):
        return parse_scenario(name, _built_in("maps")[name])
    if not is_scenario_path(name):
        raise unknown_name("map", name, map_names())
    path = Path(name).expanduser()
    try:
        return parse_scenario(path.stem, read_yaml(path.read_bytes()))
    except (OSError, InputError) as error:
        raise InputError(f"scenario {name}: {' '.join(str(error).split())}") from None


def parse_scenario(name: str, fields: Any) -> Scenario:
    """Builds a scenario from the contents of its file."""
    if isinstance(fields, dict):  # before the fields, which a newer format may have added to
        version = typed("version", fields.get("version", 1), int)
        require(version == FORMAT_VERSION, f"version is {version}, and this release reads {FORMAT_VERSION}")
    optional = ("version", "terrain", "walls", "enemy_order")
    _check_fields("", fields, ("allies", "enemies", "episode_limit"), optional)
    limit = typed("episode_limit", fields["episode_limit"], int)
    require(1 <= limit <= MAX_EPISODE_LIMIT, f"episode_limit must be from 1 to {MAX_EPISODE_LIMIT}")
    terrain = _terrain(fields.get("terrain", "open"), fields.get("walls") or [])
    allies, enemies = (_army(side, fields[side], terrain) for side in ("allies", "enemies"))
    order, goal = _order(fields.get("enemy_order", {"attack_move": list(allies[0].at)}))
    return Scenario(name, limit, terrain, allies, enemies, order, goal)


def _check_fields(where: str, fields: Any, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    require(isinstance(fields, dict), f"{where or 'the file'} must have the fields {', '.join(required)}")
    prefix = f"{where}." if where else ""
    for key in fields:
        if key not in (*required, *optional):
            raise unknown_name("field", f"{prefix}{key}", [prefix + k for k in (*required, *optional)])
    for key in required:
        require(key in fields, f"{prefix}{key} is missing")


def _coordinates(where: str, value: Any, names: str, kind: type) -> list[Any]:
    fits = isinstance(value, list) and len(value) == len(names.split(","))
    require(fits, f"{where} must be [{names}], not {value!r}")
    numbers = [typed(where, number, kind) for number in value]
    require(all(0 <= n <= MAP_SIZE for n in numbers), f"{where} must lie within 0 to {MAP_SIZE}, not {value}")
    return numbers


def _point(where: str, value: Any) -> Point:
    x, y = _coordinates(where, value, "x, y", float)
    return x, y


def _terrain(name: Any, walls: Any) -> Terrain:
    if typed("terrain", name, str) not in _built_in("terrains"):
        raise unknown_name("terrain", name, _built_in("terrains"))
    require(isinstance(walls, list), "walls must be a list of [x0, y0, x1, y1]")
    base = _built_in("terrains")[name]
    added = [_coordinates(f"walls[{i}]", wall, "x0, y0, x1, y1", int) for i, wall in enumerate(walls)]
    for i, (x0, y0, x1, y1) in enumerate(added):
        require(x0 < x1 and y0 < y1, f"walls[{i}] is empty: it needs x0 < x1 and y0 < y1")
    return Terrain.from_rectangles(**{**base, "walls": base["walls"] + added})


def _army(side: str, groups: Any, terrain: Terrain) -> tuple[Group, ...]:
    require(isinstance(groups, list) and groups, f"{side} must be a list of {{unit, count, at}}")
    army = tuple(_group(f"{side}[{i}]", group, terrain) for i, group in enumerate(groups))
    size = sum(group.count for group in army)
    require(size <= MAX_ARMY, f"{side} has {size} units, and the limit is {MAX_ARMY} a side")
    require(any(UNIT_TYPES[KIND[group.unit]].damage for group in army), f"{side} needs a unit that can fight")
    return army


def _group(where: str, fields: Any, terrain: Terrain) -> Group:
    _check_fields(where, fields, ("unit", "at"), ("count",))
    if typed(f"{where}.unit", fields["unit"], str) not in KIND:
        raise unknown_name(f"{where}.unit", fields["unit"], KIND)
    count = typed(f"{where}.count", fields.get("count", 1), int)
    require(count >= 1, f"{where}.count must be at least 1, not {count}")
    x, y = _point(f"{where}.at", fields["at"])
    on_ground = max(x, y) < MAP_SIZE and terrain.walkable[int(x), int(y)]
    require(on_ground, f"{where}.at {fields['at']} is not on walkable ground")
    return Group(fields["unit"], count, (x, y))


def _order(order: Any) -> tuple[Any, tuple[Point, Point]]:
    if order in ("hunt", "hold"):
        return order, ((0.0, 0.0), (0.0, 0.0))
    require(
        isinstance(order, dict), f"enemy_order must be hunt, hold or {{attack_move: [x, y]}}, not {order!r}"
    )
    _check_fields("enemy_order", order, ("attack_move",))
    goal = order["attack_move"]
    is_segment = isinstance(goal, list) and len(goal) == 2 and isinstance(goal[0], list)
    start, end = (_point("enemy_order.attack_move", point) for point in (goal if is_segment else [goal] * 2))
    return "attack_move", (start, end)
