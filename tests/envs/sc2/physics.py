"""The simulator behind the stand-in. It runs in the tests' process, so that a launch compiles nothing."""

import contextlib
import functools
import sys
import threading
from multiprocessing.connection import Listener
from pathlib import Path

import jax
import numpy as np
import yaml

import jaxmarl_envs
from jaxmarl_envs.sim.ground import Ground
from jaxmarl_envs.sim.placement import place
from jaxmarl_envs.sim.spawn import new_battle
from jaxmarl_envs.smac.actions import Orders
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.units import UNIT_TYPES

ROOT = Path(__file__).parents[3]
# Shields, energy, mixed types on both sides, and a wall that is not the same upside down.
SKIRMISH = {
    "episode_limit": 30,
    "walls": [[11, 17, 13, 20]],
    "allies": [
        {"unit": "stalker", "at": [12, 14]},
        {"unit": "medivac", "at": [11, 15]},
        {"unit": "marine", "count": 2, "at": [13, 16]},
    ],
    "enemies": [{"unit": "marine", "count": 2, "at": [19, 16]}, {"unit": "stalker", "at": [20, 14]}],
}


class Physics:
    def __init__(self, folder):
        self.map = folder / "skirmish.yaml"
        self.map.write_text(yaml.safe_dump(SKIRMISH))
        self.env, self.created = jaxmarl_envs.make(self.map), []
        self.reset, self.step = jax.jit(self.env.reset), jax.jit(self.env.step)
        self._run = jax.jit(self.env.run_loops, static_argnums=2)
        self._play(self.reset(jax.random.PRNGKey(0))[0].battle, {}, 8)  # compiles before any deadline runs
        self._listener = Listener()
        threading.Thread(target=self._accept, daemon=True).start()

    @functools.cached_property
    def drawn(self):
        """SMACv2's map, for zerg_5_vs_5. It is compiled here, before any deadline runs."""
        env = jaxmarl_envs.make("zerg_5_vs_5")

        @jax.jit
        def create(creation):
            x, y = place(env.scenario, Ground(env.scenario.terrain), creation)
            return new_battle(env.scenario, creation.kind, x, y, jax.random.key(0))

        run = jax.jit(lambda battle, orders: env.run_loops(battle, orders, 1))

        def run_loops(battle, orders, loops):
            for loop in range(loops):
                battle = run(battle, orders._replace(ability=orders.ability * (loop == 0)))
            return battle

        self._play(
            create(Creation(np.zeros(10, np.int32), *np.ones((2, 10), np.float32))), {}, 1, (env, run_loops)
        )
        return env, run_loops, create

    def install(self, folder):
        """Makes `folder` look like the game's."""
        executable = folder / "Versions" / "Base75689" / "SC2_x64"
        executable.parent.mkdir(parents=True)
        code = (
            f"import sys; sys.path += {[str(ROOT), str(ROOT / 'envs')]}; from {__package__} import stand_in"
        )
        executable.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{code}; stand_in.main()" "$@"\n')
        executable.chmod(0o755)
        (folder / "Maps" / "SMAC_Maps").mkdir(parents=True)
        (folder / "Maps" / "SMAC_Maps" / "skirmish.SC2Map").write_bytes(b"\xff skirmish")
        (folder / "Maps" / "SMAC_Maps" / "32x32_flat.SC2Map").write_bytes(b"flat")
        (folder / "physics").write_text(self._listener.address)
        self.created.clear()

    def _accept(self):
        while True:
            threading.Thread(target=self._serve, args=[self._listener.accept()], daemon=True).start()

    def _serve(self, connection):
        world = None
        with connection, contextlib.suppress(EOFError, OSError):
            while True:
                match connection.recv():
                    case "create", b"\xff skirmish", seed, difficulty:
                        self.created.append({"seed": seed, "difficulty": difficulty})
                        connection.send(vars(self.env.scenario.terrain))
                        continue
                    case "create", b"flat", _, _:
                        world = self.drawn[:2]
                        connection.send(vars(world[0].scenario.terrain) | {"is_empty": True})
                        continue
                    case "place", kind, x, y:
                        battle = self.drawn[2](Creation(np.int32(kind), np.float32(x), np.float32(y)))
                    case "spawn", seed:
                        battle = self.reset(jax.random.PRNGKey(seed))[0].battle
                    case "run", orders, loops, killed:
                        battle = battle._replace(health=np.where(killed, np.float32(0), battle.health))
                        battle = self._play(battle, orders, loops, world)
                connection.send(self._listing(jax.device_get(battle), (world or [self.env])[0].scenario))

    def _play(self, battle, orders, loops, world=None):
        env, run = world or (self.env, self._run)
        given = (orders.get(i, (0, -1, 0, 0)) for i in range(env.spec.n_agents))
        ability, target, x, y = zip(*given, strict=True)
        return run(battle, Orders(np.int32(ability), np.int32(target), np.float32(x), np.float32(y)), loops)

    def _listing(self, battle, scenario):
        n = scenario.n_agents
        return [
            {
                "owner": 1 if i < n else 2,
                "kind": kind,
                "stock_type": UNIT_TYPES[kind].type_id,
                "pos": {"x": float(battle.x[i]), "y": float(battle.y[i])},
                "health": float(battle.health[i]),
                "health_max": scenario.unit_type(UNIT_TYPES[kind].name, i >= n).life,
                "shield": float(battle.shield[i]),
                "shield_max": UNIT_TYPES[kind].shield,
                "energy": float(battle.energy[i]),
                "weapon_cooldown": float(max(battle.cooldown[i], 0) * (battle.windup[i] < 0)),
            }
            for i, kind in enumerate(battle.kind.tolist())
        ]
