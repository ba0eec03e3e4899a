"""SMAC's `StarCraft2Env`, on the simulator or the real game."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_common.conversion import from_mapping
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.adapters.smac_attributes import Described, Flag
from jaxmarl_envs.adapters.smac_engines import Real, Simulated, on_cpu
from jaxmarl_envs.adapters.smac_getters import COMPILED_IN, Getters
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.sim.options import SimOptions, data_version
from jaxmarl_envs.smac.actions import NO_OP
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.outcome import battle_reward, max_reward
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import MAX_EPISODE_LIMIT, load_scenario
from jaxmarl_envs.smac.task import is_task_key, load_task

_LOG = logging.getLogger(__name__)


class _BadMap(InputError, KeyError):
    """SMAC raises KeyError."""


class StarCraft2Env(Getters):
    """One game, NumPy in and out, with SMAC's arguments, methods and attributes. It runs on the CPU.

    Overrides and assignments take effect as in SMAC, and those that cannot are refused by name.

    On the simulator, a `game_version` of 4.6 chooses that version's unit data, and any other that of 4.10.
    `difficulty` and the window's size change nothing there, since SMAC's maps start no AI. `opponent` is
    not SMAC's, and only the simulator has it. With `backend="sc2"`, the game is launched by the first reset.

    It also plays SMACv2's scenarios, such as `protoss_5_vs_5`, and takes their flags as keywords.
    """

    _episodes_max_reward: float | None
    _is_over: bool

    _step_mul, _move_amount, heuristic_ai, heuristic_rest = (Flag() for _ in range(4))
    map_name = Described(lambda self: self._given["map_name"])
    difficulty = Described(lambda self: self._given["difficulty"])
    game_version = Described(lambda self: self._given["game_version"])
    window_size = Described(lambda self: (self._given["window_size_x"], self._given["window_size_y"]))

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
        self._given = {key: given[key] for key in ("map_name", *GameOptions.__dataclass_fields__)}
        if backend == "sc2":
            options = from_mapping(GameOptions, {key: given[key] for key in GameOptions.__dataclass_fields__})
            self._engine = Real(scenario, flags, options)
            self._engine.env.launcher.check_machine()
        else:
            version = data_version(game_version)
            self._engine = Simulated(scenario, flags, SimOptions(game_version=version, opponent=opponent))

        self.episode_limit, self.continuing_episode = scenario.episode_limit, flags.continuing_episode
        self.reward_sparse, self.reward_only_positive = flags.reward_sparse, flags.reward_only_positive
        self.reward_death_value, self.reward_negative_scale = (
            flags.reward_death_value,
            flags.reward_negative_scale,
        )
        self.reward_win, self.reward_defeat = flags.reward_win, flags.reward_defeat
        self.reward_scale, self.reward_scale_rate = flags.reward_scale, flags.reward_scale_rate
        self.reward_regeneration = flags.reward_regeneration
        self._assigned_max_reward: float | None = None
        self.replay_dir, self.replay_prefix, self.debug = replay_dir, replay_prefix, debug
        self.battles_won = self.battles_game = self.timeouts = self._episode_count = self._total_steps = 0
        self.reward, self.last_stats = 0.0, None
        self._begin_episode()
        self._seed = seed
        for method in COMPILED_IN:
            if method in ("step", "reset") or not self._overrides(method):
                self._refuse_overrides_within(method)

    @property
    def max_reward(self) -> float:
        """With drawn teams, it is that of the present episode, unless it was assigned."""
        if self._assigned_max_reward is not None:
            return self._assigned_max_reward
        if self._episodes_max_reward is None:
            with on_cpu():
                table = self._table if self._scenario.draws else None
                self._episodes_max_reward = float(max_reward(self._scenario, self._engine.flags, table))
        return self._episodes_max_reward

    @max_reward.setter
    def max_reward(self, value: float) -> None:
        self._assigned_max_reward = value

    @property
    def force_restarts(self) -> int:
        return self._engine.restarts

    @force_restarts.setter
    def force_restarts(self, count: int) -> None:
        self._engine.restarts = count

    @property
    def _seed(self) -> int | None:
        return self._given["seed"]

    @_seed.setter
    def _seed(self, seed: int | None) -> None:
        if hasattr(self, "_engine"):
            self._given["seed"] = seed
            self._engine.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._seed = seed

    def seed(self) -> int | None:
        return self._seed

    def reset(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Starts an episode, and returns the agents' observations and the state."""
        self._refuse_overrides_within("reset")
        self._engine.reset()
        self._begin_episode()
        return self.get_obs(), self.get_state()

    def step(self, actions: Any) -> tuple[float, bool, dict[str, Any]]:
        """Returns the reward, whether the episode is over, and SMAC's info.

        If the real game fails, the episode is over, and the info has `game_lost`.
        """
        self._require_game()
        if self._is_over:
            raise RuntimeError("the episode is over; call reset()")
        self._refuse_overrides_within("step")
        require(self.episode_limit <= MAX_EPISODE_LIMIT, f"episode_limit is at most {MAX_EPISODE_LIMIT}")
        chosen, before = self._checked(actions), self._table
        self._engine.step(chosen)
        step = self._engine.last
        assert step
        info = {"battle_won": False} | {key: step.info[key].item() for key in ("dead_allies", "dead_enemies")}
        if self._engine.state is None:
            return 0.0, True, info | {"game_lost": True}
        if self.heuristic_ai and not isinstance(actions, tuple):
            for agent, action in enumerate(self._engine.state.played.tolist()):
                actions[agent] = action

        self._previous = before
        self._episode_steps += 1
        self._total_steps += 1
        is_decided = bool(step.terminated and not step.info["episode_limit"])
        is_draw = info["dead_enemies"] == self.n_enemies and not self._has_medivacs
        info["battle_won"] = self.win_counted = bool(step.won)
        self.defeat_counted = is_decided and not self.win_counted and not is_draw
        self.reward = self._whole_reward()
        timed_out = not is_decided and self._episode_steps >= self.episode_limit
        self._is_over = is_decided or timed_out
        if self._is_over:
            self._engine.end_episode()
            self._episode_count += 1
            self.battles_game += 1
            self.battles_won += self.win_counted
            self.timeouts += timed_out
        if timed_out and self.continuing_episode:
            info["episode_limit"] = True
        if self.debug:
            _LOG.debug("actions %s, reward %s, observations %s", chosen, self.reward, self._view.obs)
        return self.reward, self._is_over, info

    def reward_battle(self) -> float:
        """The last step's unscaled reward for damage and deaths. As in SMAC, it updates the trackers."""
        dead = self._table.health <= 0
        self.death_tracker_ally[:], self.death_tracker_enemy[:] = dead[: self.n_agents], dead[self.n_agents :]
        if self.reward_sparse or self._previous is None:
            return 0.0
        return float(battle_reward(self._scenario, self, self._previous, self._table))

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

    def render(self, mode: str = "human") -> np.ndarray | None:
        """Mode "rgb_array" returns the picture, and "human" shows it in a Matplotlib window."""
        self._require_game()
        picture = np.array(self._engine.draw().convert("RGB"))
        if mode == "rgb_array":
            return picture
        import matplotlib.pyplot as plt

        plt.figure(self._scenario.name, clear=True).add_axes((0, 0, 1, 1)).imshow(picture)
        plt.pause(0.01)
        return None

    def save_replay(self) -> Path:
        """On the simulator, the latest episode as a GIF. On the real game, the replay of its present game."""
        self._require_game()
        return self._engine.save_replay(self.replay_dir, self.replay_prefix)

    def full_restart(self) -> None:
        self._engine.close()
        self._engine.restarts += 1

    def close(self) -> None:
        self._engine.close()

    def _task(self, map_name: str, arguments: dict[str, Any]) -> tuple[Scenario, Flags]:
        try:
            load_scenario(map_name)
        except InputError as error:
            raise _BadMap(str(error)) from None
        return load_task(map_name, arguments)

    def _require_game(self) -> None:
        if self._engine.state is None:
            raise RuntimeError("call reset() first")

    def _begin_episode(self) -> None:
        self._episode_steps, self._previous = 0, None
        self._episodes_max_reward = None
        self._is_over = self.win_counted = self.defeat_counted = False
        self.death_tracker_ally, self.death_tracker_enemy = np.zeros(self.n_agents), np.zeros(self.n_enemies)

    def _checked(self, actions: Any) -> np.ndarray:
        """int[N]. Like SMAC, it asks `get_avail_agent_actions`, and not `get_avail_actions`."""
        chosen = [int(np.reshape(a, ()) if isinstance(a, np.ndarray) else a) for a in actions]
        require(len(chosen) == self.n_agents, f"expected {self.n_agents} actions, not {len(chosen)}")
        if not self.heuristic_ai:
            for agent, (action, mask) in enumerate(zip(chosen, self._masks(), strict=True)):
                is_allowed = action >= 0 and mask[action] and (action != NO_OP or not self._view.alive[agent])
                if not is_allowed or action >= self.n_actions:
                    raise AssertionError(f"Agent {agent} cannot perform action {action}")
        return np.array(chosen, np.int32)

    def _whole_reward(self) -> float:
        reward = self.reward_battle()
        if self.win_counted:
            reward = 1 if self.reward_sparse else reward + self.reward_win
        elif self.defeat_counted:
            reward = -1 if self.reward_sparse else reward + self.reward_defeat
        return reward / (self.max_reward / self.reward_scale_rate) if self.reward_scale else reward
