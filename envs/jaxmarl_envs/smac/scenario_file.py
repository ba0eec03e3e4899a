"""Reads and checks scenarios: those of SMAC and SMACv2 by name, and a user's by path."""

import dataclasses
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from jaxmarl_common.conversion import check_fields, typed
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.smac.capability_config import KEY, parse_draws, standard_config, with_changes
from jaxmarl_envs.smac.families import family_fields
from jaxmarl_envs.smac.races import RACES
from jaxmarl_envs.smac.scenario import MAX_ARMY, Group, Point, Scenario
from jaxmarl_envs.smac.terrain import MAP_SIZE, Terrain
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

FORMAT_VERSION = 2  # it added `capability_config`, and the order `chase`
MAX_EPISODE_LIMIT = 10_000
SMACV2_EPISODE_LIMIT = 200
_SMACV2_NAME = re.compile(rf"({'|'.join(RACES)})_([1-9][0-9]{{0,8}})_vs_([1-9][0-9]{{0,8}})")


@functools.cache
def _built_in(file: str) -> dict[str, Any]:
    return yaml.safe_load((Path(__file__).parent / "data" / f"{file}.yaml").read_bytes())


def map_names() -> list[str]:
    """The names of SMAC's 23 maps."""
    return list(_built_in("maps"))


def smacv2_map_names() -> list[str]:
    """The names of SMACv2's 15 standard scenarios. Any other two sizes make a name too."""
    sizes = (5, 5), (10, 10), (20, 20), (10, 11), (20, 23)
    return [f"{race}_{n}_vs_{m}" for race in RACES for n, m in sizes]


def is_smacv2(name: str) -> bool:
    return bool(_SMACV2_NAME.fullmatch(name))


def is_built_in(name: str) -> bool:
    return name in _built_in("maps") or is_smacv2(name) or bool(family_fields(name))


def is_scenario_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def unknown_map(name: str, others: Sequence[str] = ()) -> InputError:
    if name.removeprefix("10gen_") in RACES:
        return InputError(f"map {name} needs its sizes, as in {name.removeprefix('10gen_')}_5_vs_5")
    advice = "A battle of your own is a scenario file, whose name ends in .yaml (see docs/environments.md)"
    if os.path.isfile(os.path.expanduser(name)):
        return InputError(f"map {name} is a file of no known kind. {advice}")
    return InputError(f"{unknown_name('map', name, [*map_names(), *smacv2_map_names(), *others])}. {advice}")


def load_scenario(name: str, changes: Mapping[str, Any] | None = None) -> Scenario:
    """`changes` are to the `capability_config` of a scenario that has one, whole or by dotted keys."""
    if match := _SMACV2_NAME.fullmatch(name):
        require(
            max(int(match[2]), int(match[3])) <= MAX_ARMY,
            f"{name} is too large: the limit is {MAX_ARMY} units a side",
        )
        scenario = smacv2_scenario(match[1], scenario_fields(name, changes)[KEY])
        require(scenario.name == name, f"{KEY} cannot change the sizes of {name}; use map={scenario.name}")
        return scenario
    if is_built_in(name):
        return parse_scenario(name, scenario_fields(name, changes))
    if not is_scenario_path(name):
        raise unknown_map(name)
    try:
        return parse_scenario(Path(name).stem, scenario_fields(name, changes))
    except (OSError, InputError) as error:
        raise InputError(f"scenario {name}: {' '.join(str(error).split())}") from None


def scenario_fields(name: str, changes: Mapping[str, Any] | None = None) -> Any:
    """What a scenario says, as its file has it, before any check."""
    if match := _SMACV2_NAME.fullmatch(name):
        fields: Any = {KEY: standard_config(match[1], int(match[2]), int(match[3]))}
    elif is_built_in(name):
        fields = _built_in("maps").get(name) or family_fields(name)
    else:
        from jaxmarl_envs.smac.plain_yaml import read_yaml  # the built-in maps need no ruamel.yaml

        fields = read_yaml(Path(name).expanduser().read_bytes())
    if not changes:
        return fields
    require(isinstance(fields, dict) and KEY in fields, f"{name} has fixed armies, and so no {KEY}")
    return with_changes(fields, changes)


def smacv2_scenario(race: str, capability_config: Any) -> Scenario:
    scenario = parse_scenario(race, {"episode_limit": SMACV2_EPISODE_LIMIT, KEY: capability_config})
    require(
        tuple(unit.name for unit in scenario.roster) == RACES[race],
        f"a {race} scenario has only {', '.join(RACES[race])}; a scenario file can mix the races",
    )
    return dataclasses.replace(scenario, name=f"{race}_{scenario.n_agents}_vs_{scenario.n_enemies}")


def is_on_smacv2s_map(scenario: Scenario) -> bool:
    """Whether it draws its teams, and has the terrain and the script of SMACv2's one map."""
    return (
        bool(scenario.draws) and scenario.enemy_order == "chase" and scenario.terrain == _terrain("open", [])
    )


def parse_scenario(name: str, fields: Any) -> Scenario:
    """Builds a scenario from the contents of its file."""
    is_drawn = isinstance(fields, dict) and KEY in fields
    if isinstance(fields, dict):  # before the fields, which a newer format may have added to
        version = typed("version", fields.get("version", 1), int)
        require(
            "env_args" not in fields,
            "it is in PyMARL's layout, with env_args.capability_config or the like. Run it in PyMARL's form:"
            " --config=qmix --env-config=FILE with backend=sim",
        )
        require(1 <= version <= FORMAT_VERSION, f"version is {version}, and this release reads 1 and 2")
        require(not (is_drawn and {"allies", "enemies"} & set(fields)), f"{KEY} replaces allies and enemies")
    optional = ("version", "terrain", "walls", "enemy_order", KEY)
    check_fields(
        "", fields, ("episode_limit",) if is_drawn else ("allies", "enemies", "episode_limit"), optional
    )
    limit = typed("episode_limit", fields["episode_limit"], int)
    require(1 <= limit <= MAX_EPISODE_LIMIT, f"episode_limit must be from 1 to {MAX_EPISODE_LIMIT}")
    terrain = _terrain(fields.get("terrain", "open"), fields.get("walls") or [])
    if is_drawn:
        require(terrain.walkable.any(), "the walls leave no ground")
        order, goal = _order(fields.get("enemy_order", "chase"))
        return Scenario(name, limit, terrain, (), (), order, goal, draws=parse_draws(fields[KEY]))
    allies, enemies = (_army(side, fields[side], terrain) for side in ("allies", "enemies"))
    order, goal = _order(fields.get("enemy_order", {"attack_move": list(allies[0].at)}))
    return Scenario(name, limit, terrain, allies, enemies, order, goal)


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
    check_fields(where, fields, ("unit", "at"), ("count",))
    if typed(f"{where}.unit", fields["unit"], str) not in KIND:
        raise unknown_name(f"{where}.unit", fields["unit"], KIND)
    count = typed(f"{where}.count", fields.get("count", 1), int)
    require(count >= 1, f"{where}.count must be at least 1, not {count}")
    x, y = _point(f"{where}.at", fields["at"])
    on_ground = max(x, y) < MAP_SIZE and terrain.walkable[int(x), int(y)]
    require(on_ground, f"{where}.at {fields['at']} is not on walkable ground")
    return Group(fields["unit"], count, (x, y))


def _order(order: Any) -> tuple[Any, tuple[Point, Point]]:
    if order in ("hunt", "hold", "chase"):
        return order, ((0.0, 0.0), (0.0, 0.0))
    require(
        isinstance(order, dict),
        f"enemy_order must be hunt, hold, chase or {{attack_move: [x, y]}}, not {order!r}",
    )
    check_fields("enemy_order", order, ("attack_move",))
    goal = order["attack_move"]
    is_segment = isinstance(goal, list) and len(goal) == 2 and isinstance(goal[0], list)
    start, end = (_point("enemy_order.attack_move", point) for point in (goal if is_segment else [goal] * 2))
    return "attack_move", (start, end)
