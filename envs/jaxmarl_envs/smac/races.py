"""SMACv2's nine unit types, and the ranges that it gives them (oxwhirl/smacv2, commit 577ab5a)."""

from collections.abc import Iterable

RACES = {
    "protoss": ("stalker", "zealot", "colossus"),
    "terran": ("marine", "marauder", "medivac"),
    "zerg": ("zergling", "hydralisk", "baneling"),
}
"""Each race's types, in the order of their type bits."""

RACE_OF = {unit: race for race, units in RACES.items() for unit in units}

# fmt: off
SIGHT_RANGES = {"stalker": 10, "zealot": 9, "colossus": 10, "marine": 9, "marauder": 10, "medivac": 11,
                "zergling": 8, "hydralisk": 9, "baneling": 8}
SHOOT_RANGES = {"stalker": 6, "zealot": 0.1, "colossus": 7, "marine": 5, "marauder": 6, "medivac": 4,
                "zergling": 0.1, "hydralisk": 5, "baneling": 0.25}
# fmt: on


def types_of_their_races(units: Iterable[str]) -> list[str]:
    """All the types of each race to which one of the `units` belongs, in the order of their type bits."""
    races = {RACE_OF[unit] for unit in units}
    return [unit for unit, race in RACE_OF.items() if race in races]
