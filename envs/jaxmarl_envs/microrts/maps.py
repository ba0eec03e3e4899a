"""The engine's map files, read and checked here so that Java is given only numbers."""

import dataclasses
import importlib.util
import os
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from jaxmarl_common.errors import InputError, require, unknown_name

# The engine's unit types, in the order of their ids, and their hit points.
UNIT_TYPES = {"Resource": 1, "Base": 10, "Barracks": 4, "Worker": 1, "Light": 4, "Heavy": 4, "Ranged": 1}
RESOURCE, BASE, BARRACKS, WORKER, LIGHT, HEAVY, RANGED = range(7)
PREFIX = "microrts/"
_LARGEST = 255  # a side, or hit points: they are stored in bytes


class Unit(NamedTuple):
    owner: int  # 0 for us, 1 for the enemy, -1 for a resource
    kind: int
    x: int
    y: int
    load: int
    hit_points: int


@dataclasses.dataclass(frozen=True)
class GameMap:
    name: str
    walls: np.ndarray  # bool[height, width]
    stock: tuple[int, ...]  # of each player
    units: tuple[Unit, ...]

    def owned_by(self, owner: int) -> list[Unit]:
        return [unit for unit in self.units if unit.owner == owner]


def engine_folder() -> Path:
    """Found without importing gym-microrts, which fails on the gym that it installs."""
    spec = importlib.util.find_spec("gym_microrts")
    assert spec and spec.origin
    return Path(spec.origin).parent / "microrts"


def load_map(name: str | os.PathLike[str]) -> GameMap:
    """`microrts/<name>`, or a file's path."""
    name = os.fspath(name)
    if name.startswith(PREFIX) and not name.lower().endswith(".xml"):
        stock = {PREFIX + path.stem: path for path in (engine_folder() / "maps").rglob("*.xml")}
        if name not in stock:
            raise unknown_name("map", name, sorted(stock))
        path = stock[name]
    else:
        path = Path(name).expanduser()
    try:
        return _parse(PREFIX + path.stem, ElementTree.parse(path).getroot())
    except OSError as error:
        raise InputError(f"cannot read the map {name}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name} is not a MicroRTS map: {error}") from None


def _parse(name: str, root: ElementTree.Element) -> GameMap:
    width, height = (_number(root, key, 1, _LARGEST) for key in ("width", "height"))
    terrain = "".join(root.findtext("terrain", "").split())
    require(
        len(terrain) == width * height and set(terrain) <= set("01"),
        f"its terrain must be {width} x {height} digits, each 0 or 1",
    )
    walls = (np.array(list(terrain)) == "1").reshape(height, width)
    players = root.findall("players/*")
    require(
        [_number(p, "ID", 0, 1) for p in players] == [0, 1], "it needs the players 0 and 1, in that order"
    )
    units, taken = [], walls.copy()
    for element in root.findall("units/*"):
        unit = _unit(element, width, height)
        require(not taken[unit.y, unit.x], f"the unit at ({unit.x}, {unit.y}) is on a wall or another unit")
        taken[unit.y, unit.x] = True
        units.append(unit)
    require({0, 1} & {unit.owner for unit in units}, "it has no units")
    return GameMap(name, walls, tuple(_number(p, "resources", 0, 10**9) for p in players), tuple(units))


def _unit(element: ElementTree.Element, width: int, height: int) -> Unit:
    if element.get("type") not in UNIT_TYPES:
        raise unknown_name("unit type", element.get("type"), UNIT_TYPES)
    kind = list(UNIT_TYPES).index(element.attrib["type"])
    return Unit(
        _number(element, "player", *((-1, -1) if kind == RESOURCE else (0, 1))),
        kind,
        _number(element, "x", 0, width - 1),
        _number(element, "y", 0, height - 1),
        _number(element, "resources", 0, 10**9),
        _number(element, "hitpoints", 1, _LARGEST),
    )


def _number(element: ElementTree.Element, key: str, low: int, high: int) -> int:
    text = element.get(key, "").strip()
    require(
        len(text) < 20 and text.removeprefix("-").isdecimal() and low <= int(text) <= high,
        f"{key} of <{element.tag}> must be a whole number from {low} to {high}, not {text!r}",
    )
    return int(text)
