"""The parent's side of the cooperative view: rewards and endings."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL.Image import Image

from jaxmarl_envs.contract import EnvSpec, HostEnvironment, Step, View
from jaxmarl_envs.microrts.drawing import draw
from jaxmarl_envs.microrts.table import COLUMNS
from jaxmarl_envs.microrts.team_features import Snapshot, entity_layout, observe
from jaxmarl_envs.microrts.team_games import Task
from jaxmarl_envs.rendering import Animation

VIEW_VERSION = 1  # changes when behaviour does
KILL = 2  # in hit points
HALF_RETURN = 10  # for destroying the enemy's starting units, and as much again for winning
ECONOMY = 0.25  # for each resource returned and each unit completed


class MicrortsTeam(HostEnvironment):
    """Its state is the number of steps played."""

    backend = "microrts"

    def __init__(self, task: Task) -> None:
        self.name, self.launcher, self._task = task.map.name, task, task
        self.provenance = {"env_version": VIEW_VERSION, "opponent": task.opponent}
        per_point = HALF_RETURN / sum(unit.hit_points + KILL for unit in task.map.owned_by(1))
        self._weights = np.array([per_point, KILL * per_point, ECONOMY, ECONOMY], np.float32)
        n, units = task.slots[0], np.zeros((sum(task.slots), COLUMNS), np.uint8)
        blank: Any = units, np.zeros((n, task.n_actions), np.uint8), np.zeros(n, bool), 0, np.zeros(2)
        view = jax.eval_shape(self.observe, Snapshot(*blank))
        sizes = n, task.n_actions, view.obs.shape[1], view.state.size, task.episode_limit
        self.spec = EnvSpec(*sizes, entity_layout(task, view.obs.shape[1]))

    def begin(self, record: dict[str, Array]) -> tuple[Array, Step]:
        return self.follow(jnp.int32(-1), record)

    def command(self, state: Array, actions: Array) -> tuple[Array, dict[str, Array]]:
        return state, {"actions": actions}

    def follow(self, state: Array, record: dict[str, Array]) -> tuple[Array, Step]:
        snapshot, (n, m, _) = Snapshot(*(record[name] for name in Snapshot._fields)), self._task.slots
        allies, enemies = ((snapshot.units[side, 0] > 0).sum() for side in (slice(n), slice(n, n + m)))
        won, terminated = (allies > 0) & (enemies == 0), (allies == 0) | (enemies == 0)
        late = (state + 1 >= self.spec.episode_limit) | (snapshot.cycle >= self._task.cycle_limit)
        reward = (record["tally"] * self._weights).sum() + HALF_RETURN * won
        truncated = late & ~terminated
        info = {"allies": allies, "enemies": enemies, "cycles": snapshot.cycle, "episode_limit": truncated}
        return state + 1, Step(snapshot, reward, terminated, truncated, won, info)

    def observe(self, snapshot: Snapshot) -> View:
        return observe(self._task, snapshot)

    def draw(self, snapshot: Snapshot) -> Image:
        owners = np.repeat([0, 1, -1], self._task.slots)
        caption = f"{self.name} against {self._task.opponent}: cycle {snapshot.cycle}"
        return draw(self._task.map.walls, owners, np.asarray(snapshot.units), caption)

    def animation(self, snapshots: Sequence[Snapshot]) -> Animation:
        return Animation(map(self.draw, snapshots), len(snapshots) - 1)
