"""SMAC's getters. They call each other as SMAC's do, so that a subclass's overrides take effect.

Where nothing is overridden they only copy from the view that the engine computed with its step.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.adapters.smac_attributes import Flag
from jaxmarl_envs.adapters.smac_battle import BattleDescription, Direction
from jaxmarl_envs.contract import View
from jaxmarl_envs.smac.actions import NORTH
from jaxmarl_envs.smac.table import UnitTable

_OBS_SIZES = tuple(f"get_obs_{part}_feats_size" for part in ("move", "enemy", "ally", "own"))
_STATE_SIZES = ("get_ally_num_attributes", "get_enemy_num_attributes")
_RANGES = ("unit_sight_range", "unit_shoot_range")
_OF_A_UNIT = ("get_unit_by_id", "unit_max_shield", "get_unit_type_id")
_SURROUNDINGS = ("get_surrounding_points", "get_surrounding_pathing", "get_surrounding_height")
COMPILED_IN = {
    "get_obs_agent": (*_OF_A_UNIT, "distance", "check_bounds", *_SURROUNDINGS, *_OBS_SIZES),
    "get_state_dict": (*_OF_A_UNIT, "unit_max_cooldown", *_STATE_SIZES),
    "get_avail_agent_actions": ("get_unit_by_id", "distance", "check_bounds"),
    "get_visibility_matrix": ("get_unit_by_id", "distance"),
    "step": ("get_agent_action", "get_agent_action_heuristic", "update_units", "only_medivac_left"),
    "reset": ("init_units", "_init_ally_unit_types", "_launch", "_restart", "_kill_all_units"),
}
"""By method, the helpers that SMAC's calls and whose work the engine does here. No override can change it."""

_OF_THE_MASK = ("get_avail_agent_actions", "can_move")
_STATE_NAMES = {"ally": "allies", "enemy": "enemies", "agent": "last_action", "episode": "timestep"}


class Getters(BattleDescription):
    _episode_steps: int
    _views: tuple[View | None, dict[tuple[float, float], View]] = (None, {})  # of one frame, by ranges

    obs_all_health, obs_own_health, obs_last_action, obs_timestep_number = (Flag() for _ in range(4))
    obs_pathing_grid, obs_terrain_height, obs_instead_of_state = (Flag() for _ in range(3))
    state_last_action, state_timestep_number = Flag(), Flag()

    def get_obs(self) -> list[np.ndarray]:
        if self._overrides("get_obs_agent", *_RANGES, *_OF_THE_MASK):
            return [self.get_obs_agent(agent) for agent in range(self.n_agents)]
        self._refuse_overrides_within("get_obs_agent")
        return list(self._timed(self._view.obs, self.obs_timestep_number))

    def get_obs_agent(self, agent_id: int) -> np.ndarray:
        self._refuse_overrides_within("get_obs_agent")
        view = self._view_of(agent_id, self.unit_sight_range(agent_id))
        obs = self._timed(view.obs[agent_id], self.obs_timestep_number)
        if self._overrides(*_OF_THE_MASK) and view.alive[agent_id] and self._features.spec.entities:
            # The observation repeats the mask, for the moves and for each enemy in sight.
            mask, (start, count, size) = (
                self.get_avail_agent_actions(agent_id),
                self._features.spec.entities.enemies,
            )
            moves = self.obs_names.index("move_north")
            obs[moves : moves + len(Direction)] = mask[NORTH : NORTH + len(Direction)]
            if self._engine.flags.action_mask:
                enemies = obs[start : start + count * size].reshape(count, size)
                enemies[:, 0] = np.where(enemies.any(1), mask[self.n_actions_no_attack :][:count], 0)
        return obs

    def get_state(self) -> np.ndarray:
        if self.obs_instead_of_state:
            return np.concatenate(self.get_obs()).astype(np.float32)
        if self._overrides("get_state_dict"):
            parts = self.get_state_dict()
            return np.concatenate(
                [np.ravel(parts[n]) for n in _STATE_NAMES.values() if n in parts], dtype="f4"
            )
        self._refuse_overrides_within("get_state_dict")
        return self._timed(self._view.state, self.state_names[-1] == "episode_timestep")

    def get_state_dict(self) -> dict[str, Any]:
        self._refuse_overrides_within("get_state_dict")
        blocks = self._engine.details(self._table).state_blocks
        parts: dict[str, Any] = {
            theirs: blocks[ours] for ours, theirs in _STATE_NAMES.items() if ours in blocks
        }
        return parts | ({"timestep": self._episode_steps / self.episode_limit} if "timestep" in parts else {})

    def get_avail_actions(self) -> list[list[int]]:
        return self._masks()

    def get_avail_agent_actions(self, agent_id: int) -> list[int]:
        self._refuse_overrides_within("get_avail_agent_actions")
        view = self._view_of(agent_id)
        mask = view.avail_actions[agent_id].astype(int).tolist()
        if self._overrides("can_move") and view.alive[agent_id]:
            unit = self.get_unit_by_id(agent_id)
            mask[NORTH : NORTH + len(Direction)] = [int(self.can_move(unit, way)) for way in Direction]
        return mask

    def get_visibility_matrix(self) -> np.ndarray:
        self._refuse_overrides_within("get_visibility_matrix")
        sight: Any = np.array([self.unit_sight_range(agent) for agent in range(self.n_agents)], np.float32)
        return self._engine.details(self._table._replace(sight_range=sight)).visibility

    def get_capabilities(self) -> np.ndarray:
        """SMACv2's: each agent's attack probability, health level and type bits, end to end."""
        return self._engine.details(self._table).capabilities

    def get_cap_size(self) -> int:
        return len(self._features.capability_names)

    def get_obs_feature_names(self) -> list[str]:
        return list(self.obs_names)

    def get_state_feature_names(self) -> list[str]:
        return list(self.state_names)

    def get_obs_size(self) -> int:
        return sum(int(np.prod(getattr(self, name)())) for name in _OBS_SIZES)

    def get_state_size(self) -> int:
        if self.obs_instead_of_state:
            return self.get_obs_size() * self.n_agents
        if self._engine.flags.use_state_agent:
            return self._features.spec.state_size
        layout = self._features.state_layout
        others = sum(
            rows * len(names) for key, (rows, names) in layout.items() if key not in ("ally", "enemy")
        )
        sizes = (
            (self.n_agents, self.get_ally_num_attributes()),
            (self.n_enemies, self.get_enemy_num_attributes()),
        )
        return sum(map(math.prod, sizes)) + others

    def get_total_actions(self) -> int:
        return self.n_actions

    def get_env_info(self) -> dict[str, Any]:
        return {
            **super().get_env_info(),
            **({"cap_shape": self.get_cap_size()} if self._scenario.draws else {}),
            "agent_features": self.ally_state_attr_names,
            "enemy_features": self.enemy_state_attr_names,
        }

    @property
    def _view(self) -> View:
        assert self._table
        return self._engine.view

    def _masks(self) -> list[list[int]]:
        if self._overrides("unit_shoot_range", *_OF_THE_MASK):
            return [self.get_avail_agent_actions(agent) for agent in range(self.n_agents)]
        self._refuse_overrides_within("get_avail_agent_actions")
        return self._view.avail_actions.astype(int).tolist()

    def _view_of(self, agent_id: int, sight: float = 1) -> View:
        """The present frame, as it would be if every agent had this one's ranges."""
        if not self._overrides(*_RANGES):
            return self._view
        flags, ranges = self._engine.flags, (sight, self.unit_shoot_range(agent_id))
        require(
            self._table.sightings is None and flags.action_mask,
            f"{' and '.join(_RANGES)} cannot be overridden under EPO or obs_blanking_bug",
        )
        if self._views[0] is not self._view:
            self._views = self._view, {}
        if ranges not in self._views[1]:
            self._views[1][ranges] = self._engine.observe(self._with_ranges(*ranges))
        return self._views[1][ranges]

    def _with_ranges(self, sight: float, shoot: float) -> UnitTable:
        each: Any = np.ones(self.n_agents, np.float32)
        return self._table._replace(
            sight_range=each * np.float32(sight), shoot_range=each * np.float32(shoot)
        )

    def _timed(self, features: ArrayLike, ends_in_the_time: bool) -> np.ndarray:
        """A copy. The engine does not know `episode_limit`, which may be assigned at any time."""
        copy = np.array(features)
        if ends_in_the_time:
            copy[..., -1] = self._episode_steps / self.episode_limit
        return copy

    def _overrides(self, *names: str) -> bool:
        """Whether a subclass, or an assignment to this object or its class, has replaced any of these."""
        for name in names:
            method = getattr(self, name, None)
            if getattr(method, "__func__", method) is not _BUILT_IN.get(name):
                return True
        return False

    def _refuse_overrides_within(self, method: str) -> None:
        if not self._overrides(*COMPILED_IN[method]):
            return
        for name in filter(self._overrides, COMPILED_IN[method]):
            if name not in (*_OBS_SIZES, *_STATE_SIZES) or getattr(self, name)() != _BUILT_IN[name](self):
                raise InputError(
                    f"overriding {name} would have no effect, since the engine does its work within {method};"
                    f" override {method} instead, and change what it returns"
                )


_BUILT_IN = {name: getattr(Getters, name) for name in dir(Getters) if callable(getattr(Getters, name))}
