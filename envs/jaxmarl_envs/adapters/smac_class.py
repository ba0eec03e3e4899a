"""SMAC's `StarCraft2Env`, on the simulator or the real game."""

import dataclasses
import logging
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl_envs.adapters.smac_base import MultiAgentEnv
from jaxmarl_envs.adapters.smac_engines import Engine, Real, Simulated
from jaxmarl_envs.contract import View
from jaxmarl_envs.errors import InputError, from_mapping, require, unknown_name
from jaxmarl_envs.sc2.env import Sc2Env
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.options import SimOptions, data_version
from jaxmarl_envs.smac.features import matrix
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.outcome import max_reward
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.task import is_task_key, load_task
from jaxmarl_envs.smac.units import UNIT_TYPES

_LOG = logging.getLogger(__name__)


class _BadMap(InputError, KeyError):
    """SMAC raises KeyError."""


class StarCraft2Env(MultiAgentEnv):
    """One game, NumPy in and out, with SMAC's arguments and methods. It runs on the CPU.

    On the simulator, a `game_version` of 4.6 chooses that version's unit data, and any other that of 4.10.
    `difficulty` and the window's size change nothing there, since SMAC's maps start no AI. `opponent` is
    not SMAC's, and only the simulator has it. With `backend="sc2"`, the game is launched by the first reset.

    It also plays SMACv2's scenarios, such as `protoss_5_vs_5`, and takes their flags as keywords.
    """

    def __init__(
        self,
        map_name: str = "8m",
        step_mul: int = 8,
        move_amount: float = 2,
        difficulty: str = "7",
        game_version: str | None = None,
        seed: int | None = None,
        continuing_episode: bool = False,
        obs_all_health: bool = True,
        obs_own_health: bool = True,
        obs_last_action: bool = False,
        obs_pathing_grid: bool = False,
        obs_terrain_height: bool = False,
        obs_instead_of_state: bool = False,
        obs_timestep_number: bool = False,
        state_last_action: bool = True,
        state_timestep_number: bool = False,
        reward_sparse: bool = False,
        reward_only_positive: bool = True,
        reward_death_value: float = 10,
        reward_win: float = 200,
        reward_defeat: float = 0,
        reward_negative_scale: float = 0.5,
        reward_scale: bool = True,
        reward_scale_rate: float = 20,
        replay_dir: str = "",
        replay_prefix: str = "",
        window_size_x: int = 1920,
        window_size_y: int = 1200,
        heuristic_ai: bool = False,
        heuristic_rest: bool = False,
        debug: bool = False,
        *,
        opponent: Any = "default",
        backend: str = "sim",
        map_file: str | None = None,
        attach: str | None = None,
        **other_flags: Any,
    ) -> None:
        given = locals()
        if backend not in ("sim", "sc2"):
            raise unknown_name("backend", backend, ["sim", "sc2"])
        require(backend == "sc2" or not (map_file or attach), 'map_file and attach need backend="sc2"')
        require(backend == "sim" or opponent == "default", 'opponent needs backend="sim"')
        for key in other_flags:
            if not is_task_key(key):
                raise TypeError(f"{type(self).__name__} got an unexpected keyword argument {key!r}")
        smacs_flags = {key: value for key, value in given.items() if is_task_key(key)}
        scenario, flags = self._task(str(map_name), smacs_flags | other_flags)
        if backend == "sc2":
            options = from_mapping(GameOptions, {key: given[key] for key in GameOptions.__dataclass_fields__})
            self._engine: Engine = Real(Sc2Env(scenario, flags, options))
        else:
            self._engine = Simulated(
                SimEnv(
                    scenario, flags, SimOptions(game_version=data_version(game_version), opponent=opponent)
                )
            )
        self._env = env = self._engine.env
        self.map_name, self.episode_limit = map_name, env.spec.episode_limit
        self.n_agents, self.n_enemies, self.n_actions = (
            env.spec.n_agents,
            scenario.n_enemies,
            env.spec.n_actions,
        )
        self.obs_names, self.state_names = env.obs_names, env.state_names
        self.replay_dir, self.replay_prefix, self.debug = replay_dir, replay_prefix, debug
        self.battles_won = self.battles_game = self.timeouts = 0
        self.reseed(seed)

    def _task(self, map_name: str, arguments: dict[str, Any]) -> tuple[Scenario, Flags]:
        try:
            load_scenario(map_name)
        except InputError as error:
            raise _BadMap(str(error)) from None
        return load_task(map_name, arguments)

    @property
    def max_reward(self) -> float:
        """With drawn teams, it is that of the present episode."""
        table = self._state.last.snapshot if self._env.scenario.draws else None
        return float(max_reward(self._env.scenario, self._env.flags, table))

    @property
    def force_restarts(self) -> int:
        return self._engine.restarts

    def reseed(self, seed: int | None) -> None:
        self._seed = seed
        self._engine.reseed(seed)

    def reset(self) -> tuple[list[np.ndarray], np.ndarray]:
        self._engine.reset()
        return self.get_obs(), self.get_state()

    def step(self, actions: Any) -> tuple[float, bool, dict[str, Any]]:
        """Returns the reward, whether the episode is over, and SMAC's info.

        If the real game fails, the episode is over, and the info has `game_lost`.
        """
        if self._state.last.terminated.item() or self._state.last.truncated.item():
            raise RuntimeError("the episode is over; call reset()")
        chosen = np.array(
            [int(np.reshape(a, ()) if isinstance(a, np.ndarray) else a) for a in actions], np.int32
        )
        require(len(chosen) == self.n_agents, f"expected {self.n_agents} actions, not {len(chosen)}")
        for agent, action in enumerate([] if self._env.flags.heuristic_ai else chosen):
            if action < 0 or not self._view.avail_actions[agent, action]:
                raise AssertionError(f"Agent {agent} cannot perform action {action}")
        last_info = self._state.last.info
        self._engine.step(chosen)
        if self._engine.state is None:
            dead = {key: last_info[key].item() for key in ("dead_allies", "dead_enemies")}
            return 0.0, True, {"battle_won": False, **dead, "game_lost": True}
        if self._env.flags.heuristic_ai and not isinstance(actions, tuple):
            for agent, action in enumerate(self._state.played.tolist()):
                actions[agent] = action

        step = self._state.last
        won, truncated = step.won.item(), step.truncated.item()
        over = step.terminated.item() or truncated
        self.battles_game += over
        self.battles_won += won
        self.timeouts += step.info["episode_limit"].item()
        info = {"battle_won": won} | {key: step.info[key].item() for key in ("dead_allies", "dead_enemies")}
        if self.debug:
            _LOG.debug("actions %s, reward %s, observations %s", chosen, step.reward, self._view.obs)
        return step.reward.item(), over, info | ({"episode_limit": True} if truncated else {})

    def _require_reset(self) -> None:
        if self._engine.state is None:
            raise RuntimeError("call reset() first")

    @property
    def _state(self) -> Any:
        self._require_reset()
        return self._engine.state

    @property
    def _view(self) -> View:
        """The last one stays after the game is lost, since PyMARL reads it once more."""
        if not hasattr(self._engine, "view"):
            self._require_reset()
        return self._engine.view

    def get_obs(self) -> list[np.ndarray]:
        return list(np.array(self._view.obs))

    def get_obs_agent(self, agent_id: int) -> np.ndarray:
        return np.array(self._view.obs[agent_id])

    def get_state(self) -> np.ndarray:
        return np.array(self._view.state)

    def get_avail_actions(self) -> list[list[int]]:
        return self._view.avail_actions.astype(int).tolist()

    def get_avail_agent_actions(self, agent_id: int) -> list[int]:
        return self._view.avail_actions[agent_id].astype(int).tolist()

    def get_state_dict(self) -> dict[str, Any]:
        names = {"ally": "allies", "enemy": "enemies", "agent": "last_action", "episode": "timestep"}
        blocks = self._env.features.state_blocks(self._state.last.snapshot)
        parts = {names[name]: np.array(matrix(columns)) for name, columns in blocks.items()}
        return {name: part.item() if name == "timestep" else part for name, part in parts.items()}

    def get_visibility_matrix(self) -> np.ndarray:
        return np.array(self._env.features.visibility(self._state.last.snapshot))

    def get_capabilities(self) -> np.ndarray:
        """SMACv2's: each agent's attack probability, health level and type bits, end to end."""
        columns = self._env.features.capabilities(self._state.last.snapshot)
        return np.array(matrix(columns)).ravel() if columns else np.zeros(0, np.float32)

    def get_cap_size(self) -> int:
        return len(self._env.features.capability_names)

    def get_obs_feature_names(self) -> list[str]:
        return list(self.obs_names)

    def get_state_feature_names(self) -> list[str]:
        return list(self.state_names)

    def get_obs_size(self) -> int:
        return self._env.spec.obs_size

    def get_state_size(self) -> int:
        return self._env.spec.state_size

    def get_total_actions(self) -> int:
        return self.n_actions

    def _obs_block(self, name: str) -> tuple[int, int]:
        rows, columns = self._env.features.obs_layout.get(name, (0, []))
        return rows, len(columns)

    def get_obs_move_feats_size(self) -> int:
        return self._obs_block("move")[1]

    def get_obs_own_feats_size(self) -> int:
        return self._obs_block("own")[1] + self._obs_block("episode")[1]

    def get_obs_enemy_feats_size(self) -> tuple[int, int]:
        return self._obs_block("enemy")

    def get_obs_ally_feats_size(self) -> tuple[int, int]:
        return self._obs_block("ally")

    def get_ally_num_attributes(self) -> int:
        return len(self._env.features.state_layout["ally"][1])

    def get_enemy_num_attributes(self) -> int:
        return len(self._env.features.state_layout["enemy"][1])

    def get_env_info(self) -> dict[str, Any]:
        return {
            **super().get_env_info(),
            **({"cap_shape": self.get_cap_size()} if self._env.scenario.draws else {}),
            "agent_features": list(self._env.features.state_layout["ally"][1]),
            "enemy_features": list(self._env.features.state_layout["enemy"][1]),
        }

    def _units(self, indices: Sequence[int]) -> dict[int, types.SimpleNamespace]:
        """Records with the fields of the game's own that SMAC reads. Agents have stock type ids here."""
        if self._engine.state is None:
            return {}
        table = jax.device_get(self._state.last.snapshot)
        records = []
        for i in indices:
            is_agent = i < self.n_agents
            kind = self._env.scenario.unit_type(UNIT_TYPES[table.kind[i]].name, not is_agent)
            if table.max_health is not None:
                kind = dataclasses.replace(
                    kind, life=float(table.max_health[i]), shield=float(table.max_shield[i])
                )
            record = types.SimpleNamespace(tag=i + 1, owner=1 if is_agent else 2, unit_type=kind.type_id)
            record.pos = types.SimpleNamespace(x=float(table.x[i]), y=float(table.y[i]))
            record.health, record.health_max = float(table.health[i]), kind.life
            record.shield, record.shield_max = float(table.shield[i]), kind.shield
            charge, record.radius = float(table.charge[i]) if is_agent else 0.0, kind.radius
            record.energy, record.weapon_cooldown = (charge, 0.0) if kind.heals else (0.0, charge)
            records.append(record)
        return dict(enumerate(records))

    @property
    def agents(self) -> dict[int, types.SimpleNamespace]:
        return self._units(range(self.n_agents))

    @property
    def enemies(self) -> dict[int, types.SimpleNamespace]:
        return self._units(range(self.n_agents, self.n_agents + self.n_enemies))

    def get_unit_by_id(self, a_id: int) -> types.SimpleNamespace:
        return self.agents[a_id]

    def get_unit_types(self) -> list[int] | None:
        """None before the first reset."""
        return [unit.unit_type for unit in (*self.agents.values(), *self.enemies.values())] or None

    def get_stats(self) -> dict[str, float]:
        """As in SMAC, `battles_draw` counts time-outs."""
        return {
            "battles_won": self.battles_won,
            "battles_game": self.battles_game,
            "battles_draw": self.timeouts,
            "win_rate": self.battles_won / max(self.battles_game, 1),
            "timeouts": self.timeouts,
            "restarts": self.force_restarts,
        }

    def seed(self) -> int | None:
        return self._seed

    def render(self, mode: str = "human") -> np.ndarray | None:
        """Mode "rgb_array" returns the picture, and "human" shows it in a Matplotlib window."""
        self._require_reset()
        picture = np.array(self._engine.draw().convert("RGB"))
        if mode == "rgb_array":
            return picture
        import matplotlib.pyplot as plt

        plt.figure(self._env.name, clear=True).add_axes((0, 0, 1, 1)).imshow(picture)
        plt.pause(0.01)
        return None

    def save_replay(self) -> Path:
        """On the simulator, the latest episode as a GIF. On the real game, its replay since the launch."""
        self._require_reset()
        return self._engine.save_replay(self.replay_dir, self.replay_prefix)

    def full_restart(self) -> None:
        self._engine.close()
        self._engine.restarts += 1

    def close(self) -> None:
        self._engine.close()
