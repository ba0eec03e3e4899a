"""Statistics of the ten unit types on SMAC's maps.

The figures are those of version 4.10 of the game (SC2Mapster/SC2GameData). The maps declare base Wings of
Liberty, and the agents' bodies, which are copies kept in the maps, follow it. But recordings show that the
data of the Legacy of the Void ladder is in force for everything else: stalkers fire every 30 loops rather
than 23, and colossi every 24 rather than 35 (see docs/fidelity.md).

Time is in game loops, 16 to the game second and 8 to a SMAC step. Lengths are in map cells, and ranges are
gaps between edges.
"""

import dataclasses
from typing import Any

LOOPS_PER_SECOND = 16
SHIELD_REGEN = 2 / LOOPS_PER_SECOND
SHIELD_DELAY = 10 * LOOPS_PER_SECOND
ENERGY_MAX = 200.0
ENERGY_REGEN = 0.5625 / LOOPS_PER_SECOND
NO_ABILITY, STOP_ABILITY, MOVE_ABILITY, ATTACK_ABILITY, HEAL_ABILITY = 0, 4, 16, 23, 386  # the game's ids
_ZERG_REGEN = 0.2734 / LOOPS_PER_SECOND
_INSTANT = 1e3


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnitType:
    name: str
    type_id: int  # the game's id of the stock unit
    life: float
    shield: float = 0
    armour: float = 0
    life_regen: float = 0
    energy: float = 0  # at birth
    light: bool = False
    armored: bool = False
    biological: bool = False
    flies: bool = False
    strides: bool = False  # walks over cliffs and ground units; anti-air weapons reach it too
    radius: float
    inner_radius: float = 0.375  # the size that walls see
    spawns_at_walls: bool = False  # it is created as if walls saw only a token size
    speed: float  # per game second
    acceleration: float = _INSTANT  # per game second squared
    turn_rate: float = 999.8437  # of whatever aims the weapon, in degrees per game second
    turret: bool = False
    cooldown_scale: float = 15  # SMAC's divisor for the cooldown (or energy) in the state

    damage: float = 0
    bonus_light: float = 0
    bonus_armored: float = 0
    hits_air: bool = False
    range: float
    range_slop: float = 1  # how far a target may drift out of range once an attack has begun
    arc: float = 0  # degrees
    period: float = 0
    damage_point: float = 0
    backswing: float = 8
    missile_speed: float = 0  # per loop; 0 for a weapon that hits at once
    second_hit: float = 0  # loops after the first; 0 for none
    melee_range: float = 0  # within it, a second weapon strikes with the same damage and no missile
    melee_period: float = 0
    melee_damage_point: float = 0
    beams: bool = False
    fires_unbidden: bool = False  # even an agent's shoots whenever it stands still, so it is always a threat
    blast_radius: float = 0
    heals: bool = False


# In alphabetical order, which is also the order of SMAC's agents and type bits.
# fmt: off
UNIT_TYPES = (
    UnitType(name="baneling", type_id=9, life=30, life_regen=_ZERG_REGEN, biological=True, radius=0.375,
             speed=2.5, cooldown_scale=1, damage=20, bonus_light=15, range=0.25, period=13.328,
             blast_radius=2.2),
    UnitType(name="colossus", type_id=4, life=200, shield=150, armour=1, armored=True, strides=True, radius=1,
             inner_radius=0.5625, speed=2.25, turret=True, cooldown_scale=24, damage=10, bonus_light=5,
             range=7, range_slop=0, arc=90, period=24, damage_point=1.331, beams=True,
             fires_unbidden=True),
    UnitType(name="hydralisk", type_id=107, life=80, life_regen=_ZERG_REGEN, light=True, biological=True,
             radius=0.625, speed=2.25, cooldown_scale=10, damage=12, hits_air=True, range=5, period=13.2,
             damage_point=3.328, missile_speed=2.5, melee_range=0.5, melee_period=12, melee_damage_point=4.8),
    UnitType(name="marauder", type_id=51, life=125, armour=1, armored=True, biological=True, radius=0.5625,
             speed=2.25, cooldown_scale=25, damage=10, bonus_armored=10, range=6, period=24, backswing=0,
             missile_speed=1.25),
    UnitType(name="marine", type_id=48, life=45, light=True, biological=True, radius=0.375, speed=2.25,
             damage=6, hits_air=True, range=5, period=13.773, damage_point=0.8, backswing=12),
    UnitType(name="medivac", type_id=54, life=150, armour=1, energy=50, armored=True, flies=True, radius=0.75,
             speed=2.75, acceleration=2.3125, cooldown_scale=ENERGY_MAX, range=4, arc=14.9963, heals=True),
    # The tentacle accelerates. Its speed here is the mean over a flight of 7 cells.
    UnitType(name="spine_crawler", type_id=98, life=300, armour=2, life_regen=_ZERG_REGEN, armored=True,
             biological=True, radius=0.875, speed=0, turn_rate=360, turret=True, damage=25, bonus_armored=5,
             range=7, range_slop=0, period=29.6, damage_point=5.331, missile_speed=1.8),
    UnitType(name="stalker", type_id=74, life=80, shield=80, armour=1, armored=True, radius=0.625,
             inner_radius=0.5, speed=2.9531, cooldown_scale=35, damage=13, bonus_armored=5, hits_air=True,
             range=6, period=29.92, damage_point=2.672, missile_speed=1.1719),
    UnitType(name="zealot", type_id=73, life=100, shield=50, armour=1, light=True, biological=True,
             radius=0.5, speed=2.25, cooldown_scale=22, damage=8, range=0.1, period=19.2, second_hit=4.48),
    UnitType(name="zergling", type_id=105, life=35, life_regen=_ZERG_REGEN, light=True, biological=True,
             radius=0.375, spawns_at_walls=True, speed=2.9531, cooldown_scale=11, damage=5, range=0.1,
             period=11.136, damage_point=2.672),
)
# fmt: on

GAME_VERSIONS: dict[str, dict[str, dict[str, Any]]] = {
    "4.6": {"hydralisk": {"period": 12}, "colossus": {"fires_unbidden": False}},
    "4.10": {},
}
"""By version of the game and by unit, what differs from `UNIT_TYPES`."""
DEFAULT_GAME_VERSION = "4.10"

ENEMY_BODIES: dict[str, dict[str, Any]] = {"medivac": {"speed": 2.5, "acceleration": 2.25}}
"""What differs for an enemy, which is the ladder's own unit and not the map's copy."""
DRAWN_ENEMY_BODIES = ENEMY_BODIES | {"hydralisk": {"life": 90}}
"""The same in SMACv2, whose map, unlike any of SMAC's, has the ladder's hydralisk too."""

KIND = {unit.name: index for index, unit in enumerate(UNIT_TYPES)}
"""A unit's kind is its index in `UNIT_TYPES`."""
