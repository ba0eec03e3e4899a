"""The two engines behind `StarCraft2Env`: one game each, stepped from Python on the CPU."""

import datetime
import secrets
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxmarl_envs.contract import View
from jaxmarl_envs.host_device import host_device
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.pool.pool import LOST, Pool
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.sc2.env import Sc2Env
from jaxmarl_envs.sc2.installation import find_game
from jaxmarl_envs.sc2.replays import save_replays
from jaxmarl_envs.sim.env import SimEnv

if TYPE_CHECKING:
    from PIL.Image import Image


class Engine:
    """`state` is None before a reset, and after the game was lost. It has `last` and `played`."""

    env: Any
    state: Any = None
    view: View
    restarts = 0

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(secrets.randbits(64) if seed is None else seed)

    def reset(self) -> None:
        raise NotImplementedError

    def step(self, actions: np.ndarray) -> None:
        raise NotImplementedError

    def draw(self) -> "Image":
        return self.env.draw(jax.device_get(self.state.last.snapshot))

    def save_replay(self, folder: str, prefix: str) -> Path:
        raise NotImplementedError

    def close(self) -> None:
        """Ends any process. A later reset starts another."""

    def _observed(self, state: Any) -> tuple[Any, View]:
        return state, self.env.observe(state.last.snapshot)

    def _run(self, function: Any, *arguments: Any) -> None:
        with jax.default_device(host_device()):
            self.state, view = function(*arguments)
        self.view = jax.tree.map(np.asarray, view)


class Simulated(Engine):
    def __init__(self, env: SimEnv) -> None:
        self.env, self._states = env, list[Any]()
        self._reset = jax.jit(lambda words: self._observed(env.reset(jax.random.wrap_key_data(words))[0]))
        self._step = jax.jit(lambda state, actions: self._observed(env.step(state, actions)[0]))

    def reset(self) -> None:
        self._run(self._reset, self._random.integers(2**32, size=2, dtype=np.uint32))
        self._states = [self.state]

    def step(self, actions: np.ndarray) -> None:
        self._run(self._step, self.state, actions)
        self._states.append(self.state)

    def draw(self) -> "Image":
        return self.env.draw(*jax.device_get((self.state.last.snapshot, self.state.battle.target)))

    def save_replay(self, folder: str, prefix: str) -> Path:
        from jaxmarl_envs.rendering import render

        stamp = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H-%M-%S-%f}"
        path = Path(folder) / f"{prefix or self.env.name}_{stamp}.gif"
        path.parent.mkdir(parents=True, exist_ok=True)
        render(self.env, self._states).save(path)
        return path


class Real(Engine):
    """A pool of one, so that calls have deadlines and the game cannot outlive this process."""

    def __init__(self, env: Sc2Env) -> None:
        env.launcher.check_machine()
        self.env = env
        self._pool: Pool | None = None

    def reset(self) -> None:
        if self._pool is None:
            self._launch()
        while (record := self._play(int(self._random.integers(2**31)), {})) is None:
            pass  # the pool bounds the restarts
        self._run(self._begin, record)

    def step(self, actions: np.ndarray) -> None:
        state, command = self._command(self.state, actions)
        if (record := self._play(STEP, command)) is not None:
            self._run(self._follow, state, record)

    def save_replay(self, folder: str, prefix: str) -> Path:
        assert self._pool
        home = Path() if self.env.launcher.options.attach else find_game() / "Replays"
        return save_replays(self._pool, home / folder, prefix or self.env.name)[0]

    def close(self) -> None:
        if self._pool:
            self._close_pool()
        self._pool = self.state = None

    def _launch(self) -> None:
        env = self.env
        self._pool = Pool(env.launcher, PoolSettings(), 1, 1, [int(self._random.integers(2**32))])
        self._close_pool = weakref.finalize(self, self._pool.close)
        env.adopt(self._pool.description)
        self._begin = jax.jit(lambda record: self._observed(env.begin(record)[0]))
        self._follow = jax.jit(lambda state, record: self._observed(env.follow(state, record)[0]))
        self._command = jax.jit(env.command)

    def _play(self, seed: int, command: dict[str, Any]) -> dict[str, np.ndarray] | None:
        assert self._pool
        request = np.zeros((), request_type(self._pool.description.command_type))
        request["seed"] = seed
        for name, value in command.items():
            request["command"][name] = value
        if (reply := self._pool.call(0, "play", request.tobytes())) is LOST:
            self.state, self.restarts = None, self.restarts + 1
            return None
        (record,) = np.frombuffer(reply, self._pool.description.record_type)
        return {name: record[name] for name in record.dtype.names}
