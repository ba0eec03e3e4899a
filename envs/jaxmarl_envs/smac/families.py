"""Maps that differ from one of SMAC's only in the sizes of the armies, such as `5m`, `2s4z` and `7m_vs_8m`.

The time limits and the armies of MMM0 to MMM6 are those of LAMDA-RL/ODIS (5f943fa) and MATTAR (a095307).
"""

import re
from typing import Any

_COUNT = "([1-9][0-9]{0,8})"
_FAMILIES = {  # by the pattern of its names, the allies' types and the enemies'
    f"{_COUNT}m(?:_vs_{_COUNT}m)?": (("marine",), ("marine",)),
    f"{_COUNT}s{_COUNT}z(?:_vs_{_COUNT}s{_COUNT}z)?": (("stalker", "zealot"), ("stalker", "zealot")),
    f"{_COUNT}s_vs_{_COUNT}z": (("stalker",), ("zealot",)),
}
_WITH_A_MEDIVAC = {  # the allies' marines and marauders, and the enemies'
    "MMM0": (5, 2, 5, 2), "MMM1": (7, 1, 7, 2), "MMM3": (8, 2, 9, 3), "MMM4": (8, 3, 9, 4),
    "MMM5": (8, 3, 10, 4), "MMM6": (8, 3, 11, 4),
}  # fmt: skip
_PUBLISHED_LIMITS = {
    "4m": 75, "5m": 90, "6m": 100, "7m": 110, "9m": 120, "10m": 120, "11m": 150, "12m": 150, "4m_vs_5m": 60,
    "6m_vs_7m": 80, "7m_vs_8m": 90, "9m_vs_10m": 140, "10m_vs_12m": 160, "11m_vs_12m": 160, "13m_vs_15m": 160,
    "1s3z": 120, "1s4z": 130, "1s5z": 140, "2s4z": 130, "2s5z": 150, "3s3z": 140, "3s4z": 140, "4s3z": 150,
    "4s4z": 150, "4s5z": 160, "4s6z": 170, "3s6z_vs_3s7z": 180, "4s5z_vs_4s6z": 180, "4s6z_vs_4s7z": 200,
    "3s_vs_6z": 300, "4s_vs_5z": 200, "4s_vs_6z": 250, "4s_vs_7z": 300,
}  # fmt: skip

Army = dict[str, int]  # the number of each type, in order of creation


def family_fields(name: str) -> dict[str, Any] | None:
    """What a scenario file would say of that map, or None if the name is of no family."""
    if not (armies := _armies(name)):
        return None
    allies, enemies = armies
    return {
        "terrain": "lane" if allies.keys() == enemies.keys() else "open",
        "episode_limit": _PUBLISHED_LIMITS.get(name) or _time_limit(allies, enemies),
        "allies": [{"unit": unit, "count": count, "at": [9, 16]} for unit, count in allies.items()],
        "enemies": [{"unit": unit, "count": count, "at": [23, 16]} for unit, count in enemies.items()],
    }


def _armies(name: str) -> tuple[Army, Army] | None:
    if counts := _WITH_A_MEDIVAC.get(name):
        allies, enemies = ({"marine": a, "marauder": b, "medivac": 1} for a, b in (counts[:2], counts[2:]))
        return allies, enemies
    for pattern, (ours, theirs) in _FAMILIES.items():
        if match := re.fullmatch(pattern, "7s7z" if name == "7sz" else name):
            numbers = [int(number) for number in match.groups() if number]
            return dict(zip(ours, numbers, strict=False)), dict(
                zip(theirs, numbers[-len(theirs) :], strict=True)
            )
    return None


def _time_limit(allies: Army, enemies: Army) -> int:
    """Where none is published, it grows with the larger army about as those of SMAC's own maps do."""
    units = min(max(sum(allies.values()), sum(enemies.values())), 200)  # more are refused for their number
    if "medivac" in allies:
        return 15 * units
    if "marine" in allies:
        return 60 + 5 * units
    return 100 + 8 * units if "zealot" in allies else 50 * units
