"""The parent's side of a user's own host environment, whose snapshot is its whole view."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EntityLayout, EnvSpec, HostEnvironment, Rows, Step, View
from jaxmarl_envs.pool.games import Description
from jaxmarl_envs.pool.imported import ImportLauncher
from jaxmarl_envs.pool.settings import PETTINGZOO_ID

_State = tuple[Array, Array]  # int[]: steps played; bool[N]: who was alive


class ImportedEnv(HostEnvironment):
    """Its `spec` is known only once a game has started: the user's code runs in workers alone."""

    backend = "host"

    def __init__(
        self, path: str, arguments: dict[str, Any], episode_limit: int | None, epymarl_endings: bool = False
    ) -> None:
        require("seed" not in arguments, "env_args.seed would give every game the same seed; use seed=")
        self.name, self.launcher = path, ImportLauncher(path, arguments, episode_limit)
        self._epymarl_endings = epymarl_endings

    def adopt(self, description: Description) -> None:
        super().adopt(description)
        rows = [Rows(*map(int, each)) for each in description.facts.get("entities", ())]
        self.spec = dataclasses.replace(
            EnvSpec(*description.facts["spec"]), entities=EntityLayout(*rows) if rows else None
        )
        self.code_digests: dict[str, str] = description.facts["code_digests"]

    def begin(self, record: dict[str, Array]) -> tuple[_State, Step]:
        return self.follow((jnp.int32(-1), jnp.zeros(self.spec.n_agents, bool)), record)

    def command(self, state: _State, actions: Array) -> tuple[_State, dict[str, Array]]:
        return state, {"actions": actions}

    def follow(self, state: _State, record: dict[str, Array]) -> tuple[_State, Step]:
        t, alive = state[0] + 1, record["alive"]
        view = View(
            record["obs"], record["state"], record["avail_actions"], alive, (t == 0) | alive & ~state[1]
        )
        reward, terminated = record["reward"], record["terminated"]
        is_over = terminated | record["truncated"] | (t >= self.spec.episode_limit)
        if self._epymarl_endings:
            if PETTINGZOO_ID.fullmatch(self.name):  # EPyMARL pays only the agents that are left
                reward = jnp.where(terminated | record["truncated"], 0, reward)
            terminated = is_over
        return (t, alive), Step(view, reward, terminated, is_over & ~terminated, record["won"], {})

    def observe(self, snapshot: View) -> View:
        return snapshot
