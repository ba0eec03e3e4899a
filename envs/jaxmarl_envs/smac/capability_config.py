"""Reads and checks SMACv2's `capability_config`, which says what a scenario draws at each reset."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from jaxmarl_common.conversion import check_fields, typed
from jaxmarl_common.errors import require, unknown_name
from jaxmarl_envs.smac.draws import Draws, ListedTeams, Places, Uniform, WeightedTeams
from jaxmarl_envs.smac.races import RACE_OF, RACES
from jaxmarl_envs.smac.scenario import MAX_ARMY
from jaxmarl_envs.smac.terrain import MAP_SIZE

KEY = "capability_config"
_MOST_TEAMS = 20_000
# For each capability, its values of `dist_type` and its other fields.
_CAPABILITIES = {
    "team_gen": (
        ("weighted_teams", "all_teams", "fixed"),
        ("unit_types", "weights", "exception_unit_types", "items", "test_mode", "observe"),
    ),
    "start_positions": (
        ("surrounded_and_reflect", "reflect_position", "surrounded"),
        ("p", "map_x", "map_y"),
    ),
    "attack": (("per_agent_uniform",), ("lower_bound", "upper_bound", "observe")),
    "health": (("per_agent_uniform",), ("lower_bound", "upper_bound", "observe")),
    "enemy_mask": (("mask",), ("mask_probability",)),
}
_NOT_READ = {
    "weighted_teams": {"items", "test_mode"},
    "all_teams": {"weights", "items", "test_mode"},
    "fixed": {"unit_types", "weights", "exception_unit_types"},
    "reflect_position": {"p"},
    "surrounded": {"p"},
}
_OVERWRITTEN = ("env_key", "n_units", "n_enemies")  # SMACv2 writes these into each capability itself


def standard_config(race: str, n_units: int, n_enemies: int) -> dict[str, Any]:
    """That of SMACv2's standard scenarios."""
    teams = {
        "dist_type": "weighted_teams",
        "unit_types": list(RACES[race]),
        "weights": [0.45, 0.45, 0.1],
        "exception_unit_types": [] if race == "protoss" else [RACES[race][-1]],
    }
    places = {"dist_type": "surrounded_and_reflect"}
    return {"n_units": n_units, "n_enemies": n_enemies, "team_gen": teams, "start_positions": places}


def is_capability_key(key: str) -> bool:
    return key.partition(".")[0] == KEY


def with_changes(fields: Any, changes: Mapping[Any, Any]) -> dict[Any, Any]:
    """A copy of the nested `fields`, changed key by key. A key may be a path, such as `attack.observe`."""
    changed = dict(fields) if isinstance(fields, Mapping) else {}
    for path, value in changes.items():
        key, dot, rest = str(path).partition(".")
        inner = {rest: value} if dot else value
        changed[key] = with_changes(changed.get(key), inner) if isinstance(inner, Mapping) else inner
    return changed


def parse_draws(config: Any) -> Draws:
    check_fields(KEY, config, ("n_units", "team_gen"), ("n_enemies", *_CAPABILITIES))
    n, m = (_size(key, config.get(key, config["n_units"])) for key in ("n_units", "n_enemies"))
    teams = _Capability("team_gen", config["team_gen"])
    places, attack, health, mask = (
        None if config.get(name) is None else _Capability(name, config[name])
        for name in ("start_positions", "attack", "health", "enemy_mask")
    )
    return Draws(
        n,
        m,
        _teams(teams, n, m),
        shows_ally_types=teams.get("observe", bool, True),
        places=_places(places) if places else None,
        attack=_uniform(attack) if attack else None,
        health=_uniform(health) if health else None,
        p_unmasked=mask.within("mask_probability", 0, 1) if mask else None,
    )


def config_of(draws: Draws) -> dict[str, Any]:
    """The values that `parse_draws` read, in one spelling for each distribution."""
    teams, places = draws.teams, draws.places
    config: dict[str, Any] = {"team_gen": {"observe": draws.shows_ally_types}}
    if isinstance(teams, ListedTeams):
        config["team_gen"]["items"] = sorted(sorted(team) for team in teams.teams)
    else:
        shares = {
            x: round(w / sum(teams.weights), 9) for x, w in zip(teams.types, teams.weights, strict=True) if w
        }
        config["team_gen"] |= {
            "unit_types": list(shares),
            "weights": list(shares.values()),
            "exception_unit_types": [name for name in teams.exceptions if name in shares],
        }
    config["start_positions"] = places and {
        "p": places.p_reflect,
        "map_x": places.width,
        "map_y": places.height,
    }
    for name, bounds in (("attack", draws.attack), ("health", draws.health)):
        if bounds:
            config[name] = {
                "lower_bound": bounds.low,
                "upper_bound": bounds.high,
                "observe": bounds.is_observed,
            }
    return config | (
        {} if draws.p_unmasked is None else {"enemy_mask": {"mask_probability": draws.p_unmasked}}
    )


def idle_fields(config: Mapping[str, Any]) -> dict[str, str]:
    """Those of a valid `capability_config` that have no effect, by their paths, and why."""
    idle, sizes = {}, {key: config.get(key, config["n_units"]) for key in ("n_units", "n_enemies")}
    for name in _CAPABILITIES:
        fields = config.get(name) or {}
        for key in fields.keys() & _NOT_READ.get(fields.get("dist_type", ""), set()):
            idle[f"{KEY}.{name}.{key}"] = f"with dist_type={fields['dist_type']}"
        for key, value in (sizes | {"env_key": name}).items():
            if fields.get(key, value) != value:
                idle[f"{KEY}.{name}.{key}"] = f"here, where SMACv2 overwrites it with {value}"
    return idle


class _Capability:
    def __init__(self, name: str, fields: Any) -> None:
        self.where, self.fields, (types, keys) = f"{KEY}.{name}", fields, _CAPABILITIES[name]
        check_fields(self.where, fields, ("dist_type",), (*keys, *_OVERWRITTEN))
        self.type = self.get("dist_type", str)
        if self.type not in types:
            raise unknown_name(f"{self.where}.dist_type", self.type, types)

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        value = default if self.fields.get(key) is None else self.fields[key]
        require(value is not None, f"{self.where}.{key} is missing")
        return typed(f"{self.where}.{key}", value, kind)

    def within(self, key: str, low: float, high: float, default: float | None = None) -> float:
        """A number, or a list of one, as SMACv2 writes its bounds."""
        value = self.get(key, Any, default)
        value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
        number = float(typed(f"{self.where}.{key}", value, float))
        require(low <= number <= high, f"{self.where}.{key} must be from {low:g} to {high:g}, not {number:g}")
        return number

    def units(self, key: str, names: Any) -> tuple[str, ...]:
        where = f"{self.where}.{key}"
        for name in typed(where, names, tuple):
            if typed(where, name, str) not in RACE_OF:
                raise unknown_name(f"type in {where}:", name, RACE_OF)
        return tuple(names)


def _size(key: str, value: Any) -> int:
    size = int(typed(f"{KEY}.{key}", value, int))
    require(1 <= size <= MAX_ARMY, f"a side has from 1 to {MAX_ARMY} units, and {KEY}.{key} is {size}")
    return size


def _teams(given: _Capability, n: int, m: int) -> WeightedTeams | ListedTeams:
    where = given.where
    require(given.type == "weighted_teams" or n == m, f"{where}: {given.type} needs sides of one size")
    if given.type == "fixed":
        require(
            not given.get("test_mode", bool, False), f"{where}.test_mode: teams can only be drawn at random"
        )
        teams = tuple(given.units("items", team) for team in given.get("items", tuple))
        require({len(team) for team in teams} == {n}, f"{where}.items must be teams of {n} units each")
        require(
            all(set(team) != {"medivac"} for team in teams), f"{where}.items has a team that cannot fight"
        )
        return ListedTeams(teams)

    types = given.units("unit_types", given.get("unit_types", tuple))
    # A team of medivacs alone would have lost before its first step.
    exceptions = {
        "medivac",
        *given.units("exception_unit_types", given.get("exception_unit_types", tuple, ())),
    }
    if given.type == "all_teams":
        require(set(types) - exceptions, f"{where}.unit_types needs a type that fights and is no exception")
        count = math.comb(n + len(types) - 1, n)
        require(
            count <= _MOST_TEAMS, f"{where}: all_teams makes {count:,} teams; the limit is {_MOST_TEAMS:,}"
        )
        every_team = itertools.combinations_with_replacement(types, n)
        return ListedTeams(tuple(team for team in every_team if set(team) - exceptions))

    weights = tuple(typed(f"{where}.weights", weight, float) for weight in given.get("weights", tuple))
    require(len(weights) == len(types), f"{where} has {len(types)} unit_types and {len(weights)} weights")
    require(all(weight >= 0 for weight in weights), f"{where}.weights must not be negative")
    require(
        any(weight and name not in exceptions for name, weight in zip(types, weights, strict=True)),
        f"{where} needs a type with some weight that fights and is no exception",
    )
    # In one order, so that the same distribution gives the same episodes however it was written.
    types, weights = zip(
        *sorted(zip(types, weights, strict=True), key=lambda x: list(RACE_OF).index(x[0])), strict=True
    )
    return WeightedTeams(types, weights, tuple(sorted(exceptions.intersection(types))))


def _places(given: _Capability) -> Places:
    p_reflect = {"reflect_position": 1.0, "surrounded": 0.0}.get(given.type, given.within("p", 0, 1, 0.5))
    return Places(p_reflect, *(given.within(key, 4, MAP_SIZE, MAP_SIZE) for key in ("map_x", "map_y")))


def _uniform(given: _Capability) -> Uniform:
    low = given.within("lower_bound", 0, 1)
    require(low < 1 or given.where.endswith("attack"), f"{given.where}.lower_bound must be below 1")
    return Uniform(low, given.within("upper_bound", low, 1), given.get("observe", bool, True))
