"""The ids that gym-microrts 0.1.6 registers, with its settings."""

from collections.abc import Iterator
from typing import Any, NoReturn

import gymnasium

from jaxmarl_common.errors import InputError
from jaxmarl_envs.microrts.engine import UNREPEATABLE

# Weights of: winning, gathering, workers, buildings, attacks, combat units, and nearing the enemy's base.
WIN = (1, 0, 0, 0, 0, 0, 0)
MINING = (0, 1, 0, 0, 0, 0, 0)
WORKERS = (0, 0, 1, 0, 0, 0, 0)
ATTACKS = (0, 0, 0, 0, 1, 0, 0)
ARMY = (0, 0, 0, 0, 0, 1, 0)
APPROACH = (0, 0, 0, 0, 1, 0, 1)
ECONOMY = (0, 1, 0, 1, 0, 7, 0)
WAR = (0, 1, 0, 1, 1, 7, 0)
EVERYTHING = (5, 1, 1, 0.2, 1, 7, 0.2)
DEFEAT = (10, 1, 1, 0.2, 1, 4, 0)

_ONE_WORKER, _TWO_WORKERS = "microrts/basesWorkers10x10", "microrts/basesTwoWorkers10x10"
_LARGE = "microrts/basesWorkers16x16"

# The opponent, the step limit, and the weights: several rows for an HRL id.
_V1: dict[str, tuple[Any, ...]] = {
    "Mining": ("passiveAI", 200, MINING),
    "ProduceWorker": ("passiveAI", 200, WORKERS),
    "AttackSparseReward": ("passiveAI", 200, ATTACKS),
    "AttackShapedReward": ("passiveAI", 400, APPROACH),
    "AttackHRL": ("passiveAI", 200, ATTACKS, APPROACH),
    "ProduceCombatUnitsSparseReward": ("passiveAI", 400, ARMY),
    "ProduceCombatUnitsShapedReward": ("passiveAI", 400, ECONOMY),
    "ProduceCombatUnitHRL": ("passiveAI", 400, ARMY, ECONOMY),
    "RandomEnemySparseReward": ("randomAI", 600, WIN),
    "RandomEnemyShapedReward1": ("randomAI", 600, WAR),
    "RandomEnemyShapedReward2": ("randomAI", 600, ECONOMY),
    "RandomEnemyShapedReward3": ("randomAI", 600, EVERYTHING),
    "RandomEnemyHRL1": ("randomAI", 600, WIN, WAR),
    "RandomEnemyHRL2": ("randomAI", 600, WIN, ECONOMY),
    "RandomEnemyHRL3": ("randomAI", 600, WIN, EVERYTHING),
    "WorkerRush": ("workerRushAI", 600, WAR),
}
_V2: dict[str, tuple[Any, ...]] = {
    "Mining": ("passiveAI", 2000, MINING),
    "ProduceWorker": ("passiveAI", 2000, WORKERS),
    "AttackPassiveEnemySparseReward": ("passiveAI", 2000, ATTACKS),
    "ProduceCombatUnitsSparseReward": ("passiveAI", 2000, ARMY),
    "DefeatRandomEnemySparseReward": ("randomBiasedAI", 20_000, WIN),
    "DefeatRandomEnemyShapedReward": ("randomBiasedAI", 20_000, DEFEAT),
    "DefeatWorkerRushEnemyShaped": ("workerRushAI", 20_000, DEFEAT),
    "DefeatLightRushEnemyShaped": ("lightRushAI", 20_000, DEFEAT),
    "DefeatCoacAIShaped": ("coacAI", 20_000, DEFEAT),
    "DefeatNaiveMCTSAIShaped": ("naiveMCTSAI", 20_000, DEFEAT),
    "DefeatWorkerRushEnemyHRL": ("workerRushAI", 20_000, WIN, DEFEAT),
}


def _presets() -> Iterator[tuple[str, int | None, dict[str, Any]]]:
    plain = {"map_path": _TWO_WORKERS, "opponent": "passiveAI", "frame_skip": 0, "orders_all_units": False}
    yield "Microrts-v0", None, plain
    for version, tasks in enumerate((_V1, _V2, _V2), start=1):
        for task, (opponent, limit, *rows) in tasks.items():
            two_workers = version == 2 and task in ("Mining", "ProduceWorker")
            rules = {
                "map_path": _LARGE if version == 3 else _TWO_WORKERS if two_workers else _ONE_WORKER,
                "opponent": opponent,
                "frame_skip": 9 if version == 1 and task != "WorkerRush" else 0,
                "orders_all_units": version > 1,
            }
            weights = {"hrl_reward_weights": rows} if len(rows) > 1 else {"reward_weight": rows[0]}
            yield f"Microrts{task}-v{version}", limit, rules | weights


def self_play(**_: Any) -> NoReturn:
    raise InputError(
        "MicrortsSelfPlayShapedReward-v1 is not available: it never ran in gym-microrts 0.1.6, and names no"
        " opponent, so there is nothing to match. MicrortsRandomEnemyShapedReward3-v1 is the nearest"
    )


def register() -> None:
    module = f"{__package__}.gymnasium_env"
    for name, limit, rules in _presets():
        gymnasium.register(
            name,
            f"{module}:MicrortsEnv",
            vector_entry_point=f"{module}:MicrortsVectorEnv",
            max_episode_steps=limit,
            nondeterministic=rules["opponent"] in UNREPEATABLE,
            kwargs=rules,
        )
    gymnasium.register("MicrortsSelfPlayShapedReward-v1", f"{__name__}:self_play")
