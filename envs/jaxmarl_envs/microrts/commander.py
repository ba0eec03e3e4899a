"""gym-microrts 0.1.6's rules for a batch of games. Shapes: G games of H x W cells, F reward functions."""

import os
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.microrts.drawing import draw
from jaxmarl_envs.microrts.engine import COUNTS, Engine
from jaxmarl_envs.microrts.maps import engine_folder, load_map
from jaxmarl_envs.pool.games import STEP

PLANES = 27
PARAMETERS = (6, 4, 4, 4, 4, 7)  # an order's type, four directions, and a product
STANDARD_REWARDS = (
    "WinLoss", "ResourceGather", "ProduceWorker", "ProduceBuilding", "Attack", "ProduceCombatUnit",
    "CloserToEnemyBase",
)  # fmt: skip


class Commander:
    """With no weights, the reward is the change in the engine's own evaluation of the game."""

    def __init__(
        self,
        count: int,
        map_path: str | os.PathLike[str],
        opponent: str,
        frame_skip: int,
        orders_all_units: bool,
        reward_weight: Any = None,
        hrl_reward_weights: Any = None,
    ) -> None:
        require(typed("frame_skip", frame_skip, int) >= 0, f"frame_skip must not be negative: {frame_skip}")
        require(
            reward_weight is None or hrl_reward_weights is None, "an HRL id takes hrl_reward_weights only"
        )
        self._hrl, self._queues = hrl_reward_weights is not None, orders_all_units
        packaged = engine_folder() / map_path  # as gym-microrts takes it: maps/8x8/bases8x8.xml
        self._map = load_map(packaged if packaged.is_file() else map_path)
        given = hrl_reward_weights if self._hrl else [reward_weight]
        functions = STANDARD_REWARDS if self._hrl or reward_weight is not None else ("SimpleEvaluation",)
        self.weights = np.array(given if len(functions) > 1 else [[1]], float)  # [rows, F]
        require(
            self.weights.shape[1:] == (len(functions),) and np.isfinite(self.weights).all(),
            f"reward weights come in rows of {len(functions)} numbers, for {', '.join(functions)}",
        )
        self._clips = len(functions) > 1 and not (self._hrl or self._queues)
        self._paid = np.zeros((count, len(self.weights)))  # so far in the cycle under way

        self.cells = self._map.walls.size
        self.observation_space = spaces.Box(0, 1, (*self._map.walls.shape, PLANES), np.int32)
        self.action_space = spaces.MultiDiscrete([self.cells, *PARAMETERS, self.cells])
        record: list[tuple[Any, ...]] = [
            ("planes", "u1", self.observation_space.shape),
            ("mask", "i1", (self.action_space.nvec.sum(),)),
        ]
        record += [("real", "?"), ("rewards", "f8", (len(functions),)), ("dones", "?", (len(functions),))]
        self._engine = Engine(self._map, opponent, count, 8, np.dtype([*record, *COUNTS]))
        self._engine.requests["slot"] = np.arange(count)
        classes = [f"ai.rewardfunction.{name}RewardFunction" for name in functions]
        for _ in range(count):
            self._engine.java.addCommander(bool(orders_all_units), int(frame_skip), classes)
        self._begun = False

    def play(
        self, seeds: np.ndarray, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Each game begins afresh from its seed (int[G]), or plays its action (int[G, 8]) if that is `STEP`.

        Returns the planes, int32[G, H, W, PLANES], the rewards [G], who is done, bool[G], and the info.
        """
        requests, actions = self._engine.requests, np.asarray(actions)
        require(self._begun or (seeds != STEP).all(), "call reset first")
        if (
            actions.shape != (len(requests), 8)
            or not ((actions >= 0) & (actions < self.action_space.nvec)).all()
        ):
            require(False, f"an action is 8 numbers from 0 to below {self.action_space.nvec.tolist()}")
        requests["seed"], requests["command"]["actions"] = seeds, actions
        records, self._begun = self._engine.play(requests), True

        raw, dones, mask = records["rewards"].copy(), records["dones"].copy(), records["mask"].copy()
        counted = raw
        if self._clips:
            counted = np.concatenate([raw[:, :-1], raw[:, -1:].clip(-1, 1)], axis=1)
        self._paid[seeds != STEP] = 0
        rewards = (counted[:, None] * self.weights).sum(-1) - self._paid
        self._paid = np.where(records["real"][:, None], 0, self._paid + rewards)
        info = {
            "rewards": rewards.copy() if self._hrl else raw.copy(),
            "dones": dones.copy(),
            "raw_rewards": raw,
            "raw_dones": dones,
            "action_mask": mask,
            "unit_location_mask": mask[:, : self.cells],
            "cycle": records["cycle"].copy(),
            "stock": records["stock"].copy(),
        }
        return records["planes"].astype(np.int32), rewards[:, 0], dones[:, 0].copy(), info

    def unit_masks(self, cells: Any) -> np.ndarray:
        """int8[G, 29 + H W]: what the unit on each game's cell may do. All zeros where there is none."""
        cells = np.asarray(cells)
        require(self._begun, "call reset first")
        if cells.shape != self._paid.shape[:1] or not ((cells >= 0) & (cells < self.cells)).all():
            require(False, f"each game needs one cell, from 0 to {self.cells - 1}")
        return self._engine.unit_masks(cells, sum(PARAMETERS) + self.cells).copy()

    def picture(self, game: int) -> np.ndarray:
        require(self._begun, "call reset first")
        return np.array(draw(self._map.walls, *self._engine.units(game), self._map.name))
