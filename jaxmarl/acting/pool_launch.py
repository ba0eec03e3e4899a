"""Sizes a pool for a run, and opens it."""

import contextlib
import dataclasses
from collections.abc import Iterator

from jaxmarl.devices import core_count
from jaxmarl_common.errors import require, require_extra
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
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
    with _cores(settings, settings.games or wanted) as cores:
        games, workers = _sizes(env, settings, wanted if launcher.shares_process else min(wanted, cores))
        with contextlib.closing(Pool(launcher, settings, games, workers, entropy)) as pool:
            env.adopt(pool.description)
            yield pool


@contextlib.contextmanager
def _cores(settings: PoolSettings, wanted: int) -> Iterator[int]:
    """Those of this machine, or the free ones of the Ray cluster, to which it stays connected meanwhile."""
    if settings.ray_address is None:
        yield core_count()
        return
    require_extra("ray", "ray")
    from jaxmarl_envs.pool import ray_link

    with ray_link.connected(settings.ray_address, "pool.ray_address"):
        yield max(ray_link.free_cpus(wanted), 1)


def _sizes(env: HostEnvironment, settings: PoolSettings, usual_games: int) -> tuple[int, int]:
    """The numbers of games and of workers."""
    launcher = env.launcher
    games = settings.games or launcher.fixed_count or usual_games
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
    return games, workers


def learn_sizes(env: AnyEnvironment, settings: PoolSettings) -> None:
    """Only a worker imports a user's environment, so one must start before its sizes and code are known."""
    if isinstance(env, ImportedEnv):
        with open_pool(env, dataclasses.replace(settings, games=None, workers=None), 1, [0]):
            pass
