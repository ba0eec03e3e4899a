"""The two engines behind `StarCraft2Env`: one game each, stepped from Python on the CPU.

The class checks the actions, counts the steps and pays the rewards itself, since a subclass may change those.
"""

import contextlib
import dataclasses
import datetime
import functools
import secrets
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jaxmarl_common.errors import require
from jaxmarl_envs.contract import Step, View
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.pool.pool import LOST, Pool
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.sc2.env import Sc2Env
from jaxmarl_envs.sc2.installation import find_game
from jaxmarl_envs.sc2.replays import save_replays
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.smac.features import matrix
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import MAX_EPISODE_LIMIT
from jaxmarl_envs.smac.table import UnitTable

if TYPE_CHECKING:
    from PIL.Image import Image


@functools.cache
def _own_cpu() -> jax.Device:
    """Asking JAX for its CPU would start every backend, and so take memory on a GPU that PyTorch needs."""
    from jaxlib import xla_client  # JAX has no public name for this, so CI tries it with the newest release

    return xla_client.make_cpu_client().devices()[0]  # type: ignore[attr-defined]


def on_cpu() -> contextlib.AbstractContextManager[None]:
    return jax.default_device(_own_cpu())


class Details(NamedTuple):
    """What only some callers ask of a frame. Shapes: N agents, U units."""

    state_blocks: dict[str, np.ndarray]  # each [rows, columns]
    visibility: np.ndarray  # bool[N, U]
    capabilities: np.ndarray  # [N * columns]


@dataclasses.dataclass(frozen=True)
class _Programs:
    """An environment's compiled functions."""

    key: Hashable  # equal for environments that compute the same
    env: Any = dataclasses.field(compare=False)

    def _observed(self, function: Callable[..., Any]) -> Callable[..., tuple[Any, View]]:
        def observed(*arguments: Any) -> tuple[Any, View]:
            state, step = function(*arguments)
            return state, self.env.observe(step.snapshot)

        return jax.jit(observed)

    @functools.cached_property
    def begin(self) -> Callable[..., tuple[Any, View]]:
        if isinstance(self.env, Sc2Env):
            return self._observed(self.env.begin)
        return self._observed(lambda words: self.env.reset(jax.random.wrap_key_data(words)))

    @functools.cached_property
    def advance(self) -> Callable[..., tuple[Any, View]]:
        return self._observed(self.env.follow if isinstance(self.env, Sc2Env) else self.env.step)

    @functools.cached_property
    def command(self) -> Callable[..., Any]:
        return jax.jit(self.env.command)

    @functools.partial(jax.jit, static_argnums=0)
    def details(self, table: UnitTable) -> Any:
        features = self.env.features
        blocks = {name: matrix(columns) for name, columns in features.state_blocks(table).items()}
        columns = features.capabilities(table)
        return blocks, features.visibility(table), matrix(columns).ravel() if columns else np.zeros(0)


@functools.lru_cache(32)
def _shared(programs: _Programs) -> _Programs:
    """The first of those that are equal, so that a second game or a copy compiles nothing."""
    return programs


class Engine:
    """`state` is None before a reset, and after the game was lost. `last` and `view` then stay."""

    env: Any
    state: Any = None
    last: Step | None = None  # in NumPy, like `view`
    view: View
    restarts = 0
    _programs: _Programs

    def __init__(self, scenario: Scenario, flags: Flags, options: Any) -> None:
        self._scenario = dataclasses.replace(scenario, episode_limit=MAX_EPISODE_LIMIT)
        self.flags, self._options = flags, options
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        return jax.device_get({k: v for k, v in vars(self).items() if k not in ("env", "_programs")})

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._build()

    def set_flags(self, flags: Flags) -> None:
        """They hold from now on, even within an episode."""
        self.flags = flags
        self._build()
        if self.last:
            self.view = self.observe(self.last.snapshot)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(secrets.randbits(64) if seed is None else seed)

    def observe(self, table: UnitTable) -> View:
        with on_cpu():
            return jax.device_get(self.env.observe(table))

    def details(self, table: UnitTable) -> Details:
        with on_cpu():
            return Details(*jax.tree.map(np.array, self._programs.details(table)))

    def reset(self) -> None:
        raise NotImplementedError

    def step(self, actions: np.ndarray) -> None:
        raise NotImplementedError

    def end_episode(self) -> None:
        """Says that an episode was played to its end."""

    def draw(self) -> "Image":
        return self.env.draw(jax.device_get(self.state.last.snapshot))

    def save_replay(self, folder: str, prefix: str) -> Path:
        raise NotImplementedError

    def close(self) -> None:
        """Ends any process. A later reset starts another."""

    def _build(self) -> None:
        """Sets `env` and `_programs`."""
        raise NotImplementedError

    def _run(self, function: Callable[..., tuple[Any, View]], *arguments: Any) -> None:
        with on_cpu():
            self.state, view = function(*arguments)
        self.last, self.view = jax.tree.map(np.asarray, (self.state.last, view))


class Simulated(Engine):
    def reset(self) -> None:
        self._run(self._programs.begin, self._random.integers(2**32, size=2, dtype=np.uint32))
        self._states = [self.state]

    def step(self, actions: np.ndarray) -> None:
        self._run(self._programs.advance, self.state, actions)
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

    def _build(self) -> None:
        with on_cpu():
            env = SimEnv(self._scenario, self.flags, self._options)
        env.checks_actions = False
        key = env.scenario, env.flags, env.code, env.opponents, env.provenance["opponent"]
        self._programs = _shared(_Programs(key, env))
        self.env = self._programs.env


class Real(Engine):
    """A pool of one, so that calls have deadlines and the game cannot outlive this process."""

    _pool: Pool | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no game, and launches its own at its first reset."""
        return {key: vars(self)[key] for key in ("_scenario", "flags", "_options", "_random")}

    def set_flags(self, flags: Flags) -> None:
        is_fixed = self._pool and flags.step_mul != self.flags.step_mul
        require(not is_fixed, "_step_mul cannot change while the game runs; call close() first")
        super().set_flags(flags)

    def reset(self) -> None:
        if self._pool is None:
            self._pool = Pool(self.env.launcher, PoolSettings(), 1, 1, [int(self._random.integers(2**32))])
            self._close_pool = weakref.finalize(self, self._pool.close)
            self._build()
        while (record := self._play(int(self._random.integers(2**31)), {})) is None:
            pass  # the pool bounds the restarts
        self._run(self._programs.begin, record)

    def step(self, actions: np.ndarray) -> None:
        with on_cpu():
            state, command = self._programs.command(self.state, actions)
        if (record := self._play(STEP, command)) is not None:
            self._run(self._programs.advance, state, record)

    def end_episode(self) -> None:
        assert self._pool
        self._pool.forgive(0)

    def save_replay(self, folder: str, prefix: str) -> Path:
        assert self._pool
        home = Path() if self._options.attach else find_game() / "Replays"
        return save_replays(self._pool, home / folder, prefix or self.env.name)[0]

    def close(self) -> None:
        if self._pool:
            self._close_pool()
        self._pool = self.state = None

    def _build(self) -> None:
        with on_cpu():
            self.env = env = Sc2Env(self._scenario, self.flags, self._options)
            if self._pool:
                env.adopt(self._pool.description)
        env.checks_actions = False
        self._programs = _Programs(env, env)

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
