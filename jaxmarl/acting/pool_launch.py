"""Sizes a pool for a run, and opens it."""

import contextlib
import dataclasses
from collections.abc import Iterator

from jaxmarl.devices import core_count
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.errors import require
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.pool.pool import Pool
from jaxmarl_envs.pool.settings import PoolSettings

_CHEAP_GAMES = 16  # for each seed


@contextlib.contextmanager
def open_pool(
    env: HostEnvironment, settings: PoolSettings, wanted: int, entropy: list[int], seeds: int = 1
) -> Iterator[Pool]:
    """Launches the games and lets `env` adopt what they report. `wanted` games could be kept busy."""
    launcher = env.launcher
    if launcher.shares_process:  # such games cost little, and tests can use them
        wanted = max(wanted, _CHEAP_GAMES * seeds)
    room = wanted if launcher.shares_process or settings.ray_address else core_count()
    games = settings.games or launcher.fixed_count or min(wanted, room)
    require(
        launcher.fixed_count in (None, games),
        f"pool.games is {games}, but attach names {launcher.fixed_count}",
    )
    workers = settings.workers or (1 if launcher.shares_process else games)
    require(workers <= games, f"pool.workers ({workers}) exceeds the number of games ({games})")
    require(
        launcher.shares_process or workers == games,
        f"each game of {env.name} needs a process: set pool.games, and leave out pool.workers",
    )
    with contextlib.closing(Pool(launcher, settings, games, workers, entropy)) as pool:
        env.adopt(pool.description)
        yield pool


def learn_sizes(env: AnyEnvironment, settings: PoolSettings) -> None:
    """Only a worker imports a user's environment, so one must start before its sizes and code are known."""
    if isinstance(env, ImportedEnv):
        with open_pool(env, dataclasses.replace(settings, games=None, workers=None), 1, [0]):
            pass
