"""The game loop."""

import jax
import jax.numpy as jnp

from jaxmarl_envs.sim import damage, movement, splash, targeting, weapons
from jaxmarl_envs.sim.battle import NOBODY, Battle, Units
from jaxmarl_envs.sim.forms import games_innermost, repeat
from jaxmarl_envs.sim.ground import Ground
from jaxmarl_envs.sim.orders import give_orders
from jaxmarl_envs.sim.script import run_script
from jaxmarl_envs.smac.actions import Orders
from jaxmarl_envs.smac.scenario import Scenario


class Engine:
    """Arrays end in the games axis. Each part is traced once for each number of games."""

    def __init__(self, scenario: Scenario) -> None:
        self.ground = ground = Ground(scenario.terrain)
        self._give = jax.jit(lambda battle, orders: give_orders(Units.of(scenario, battle), battle, orders))
        self._loop = jax.jit(lambda battle: _loop(Units.of(scenario, battle), ground, battle))

    def play(self, loops: int, battle: Battle, orders: Orders) -> Battle:
        """Gives the orders, and runs `loops` game loops."""
        return games_innermost(repeat(loops, self._loop, self._give(*games_innermost((battle, orders)))))


def _loop(units: Units, ground: Ground, battle: Battle) -> Battle:
    was_alive = battle.health > 0
    battle = targeting.choose_targets(units, damage.regenerate(units, battle))
    if battle.script:
        battle = run_script(units, battle, battle.script)
    battle = battle._replace(provoker=jnp.full_like(battle.provoker, NOBODY))
    bearing = weapons.take_bearings(units, battle)
    battle = movement.move(units, ground, battle, bearing)
    battle, strikes = weapons.attack(units, battle, bearing)
    battle, instant, delayed = weapons.deliver(units, battle, bearing, strikes)
    battle = damage.land_hits(units, battle, instant, delayed)
    if units.any(lambda u: u.beams):
        battle = splash.sweep(units, battle, bearing, strikes)
    if units.any(lambda u: u.blast_radius):
        battle = splash.explode(units, battle, strikes, was_alive)
    if units.any(lambda u: u.heals):
        battle = damage.heal(units, battle, bearing.engaged & units.stat(lambda u: u.heals))
    return battle
