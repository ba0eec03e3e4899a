"""A run's settings: checked, completed from the preset and the algorithm's defaults, and frozen."""

import dataclasses
import itertools
import os
import pkgutil
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn

from jaxmarl.algorithms import ALGORITHMS, IPPO, Algorithm
from jaxmarl.members import Member
from jaxmarl.presets import preset_settings
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import InputError, from_mapping, require, typed, unknown_name
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.registry import build, choose_backend, is_smac
from jaxmarl_envs.sim.env import SimEnv

MAX_STEPS = 2_000_000_000  # counters are 32-bit
MODULE_KEYS = ("agent", "mixer")
WORDS_FOR_NOTHING = ("null", "none", "false", "no", "off", "disabled")
_BUILT_IN_SIZES = {
    "agent": ("rnn_hidden_dim",),  # PPO's critic uses it too
    "mixer": ("mixing_embed_dim", "hypernet_layers", "hypernet_embed", "adv_hypernet_embed", "num_kernel"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    map: Any = "3m"  # a name, a scenario file or an environment
    algo: Algorithm
    algo_name: str
    preset: str = "paper"
    backend: str = "sim"
    env_args: dict[str, Any] = dataclasses.field(default_factory=dict)
    pool: PoolSettings = dataclasses.field(default_factory=PoolSettings)
    seeds: int = 1
    seed: int = 0
    sweep: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # by keys such as algo.lr
    group_size: int | None = None
    t_max: int = 2_050_000
    test_interval: int = 10_000
    test_nepisode: int = 32
    name: str | None = None  # in plots and folder names; by default the algorithm's or the mixer's
    out: str | None = None
    resume: str | None = None
    checkpoint_interval_s: float = 600
    tensorboard: bool = False
    wandb: str | None = None  # the project
    deterministic: bool = False
    checkpoint_path: str | None = None
    load_step: int = 0
    evaluate: bool = False
    save_model: bool = False
    save_replay: bool = False

    def __post_init__(self) -> None:
        lowest = {"seeds": 1, "seed": 0, "t_max": 0, "test_interval": 1, "test_nepisode": 1, "load_step": 0}
        for key, low in lowest.items():
            value = getattr(self, key)
            require(low <= value <= MAX_STEPS, f"{key} must be from {low} to {MAX_STEPS:,}, not {value}")
        require(self.seeds <= 10**6, f"seeds must be at most a million, not {self.seeds}")
        require(self.group_size is None or self.group_size >= 1, "group_size must be at least 1")
        require(self.checkpoint_interval_s >= 0, "checkpoint_interval_s must not be negative")
        require(
            not (self.out and self.resume) or os.path.realpath(self.out) == os.path.realpath(self.resume),
            "a resumed run stays in its folder; leave out out=",
        )
        changed = [key for key, value in vars(self.pool).items() if value != getattr(PoolSettings, key)]
        require(
            self.backend != "sim" or not changed, f"backend=sim has no pool, so no pool.{', '.join(changed)}"
        )
        require(
            self.strict or not self.algo.on_policy, f"{self.algo_name} is on-policy: it needs pool.strict"
        )
        require(
            not self.save_replay or self.backend == "microrts" or is_smac(str(self.map)),
            "save_replay needs a SMAC or MicroRTS map",
        )
        require(
            self.checkpoint_path or not (self.evaluate or self.load_step),
            "evaluate and load_step need a checkpoint_path",
        )
        require(self.algo.learns or not self.checkpoint_path, f"algo={self.algo_name} has no weights to load")
        require(
            self.algo.share_weights or not self.save_model, "save_model needs shared weights, as PyMARL has"
        )
        self.algo.check()

    @property
    def seed_list(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def members(self) -> list[Member]:
        return members_of(self.seed, self.seeds, self.sweep)

    @property
    def groups(self) -> list[list[Member]]:
        """The members that train at once."""
        members = self.members
        size = self.group_size or len(members)
        return [members[first : first + size] for first in range(0, len(members), size)]

    @property
    def last_point(self) -> int:
        """The step of the last test."""
        return 0 if self.evaluate else self.t_max

    @property
    def strict(self) -> bool:
        """Whether a pool's games wait while the seeds learn."""
        return self.preset == "paper" if self.pool.strict is None else self.pool.strict

    @property
    def label(self) -> str:
        mixer = getattr(self.algo, "mixer", None)
        return self.name or (self.algo_name if mixer is None else type(mixer).__name__)

    def make_env(self) -> AnyEnvironment:
        if not isinstance(self.map, str):
            require(not self.env_args, "env_args need a map's name; give them to jaxmarl_envs.make instead")
            return self.map
        return build(self.map, self.backend, self.env_args, self.pool.episode_limit)


def members_of(seed: int, seeds: int, sweep: Mapping[str, list[float]]) -> list[Member]:
    names = sorted(sweep)
    grid = itertools.product(*(sweep[name] for name in names))
    return [Member(seed + i, tuple(zip(names, values, strict=True))) for values in grid for i in range(seeds)]


def resolve(settings: Mapping[str, Any]) -> Config:
    """Builds a run's configuration. `algo.lr` may be written `lr`, and `env_args` whole or key by key."""
    given = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in settings.items()}
    algo_name = typed("algo", given.pop("algo", "qmix"), str)
    if algo_name not in ALGORITHMS:
        raise unknown_name("algo", algo_name, ALGORITHMS)
    cls, map_name = ALGORITHMS[algo_name], given.get("map", Config.map)
    require(isinstance(map_name, str) or hasattr(map_name, "spec"), f"map must be a name, not {map_name!r}")
    preset_name = typed("preset", given.get("preset", "paper"), str)
    preset = preset_settings(preset_name, algo_name, getattr(map_name, "name", map_name))
    env_args, pool, sweep = (_take_group(given, group) for group in ("env_args", "pool", "sweep"))
    (run, algo), (preset_run, preset_algo) = (_sort_keys(keys, cls, algo_name) for keys in (given, preset))
    backend = typed("backend", run.get("backend"), str | None)
    if isinstance(map_name, str):
        run["backend"] = choose_backend(map_name, backend)
    else:
        require(backend in (None, "sim"), f"backend={backend} needs a map's name, not an environment")
    if isinstance(
        project := run.get("wandb"), str
    ):  # it sends data away, so a doubtful word must not turn it on
        is_switch = project.lower() in ("true", "yes", "on", "1", "online", "offline")
        require(not is_switch, f"wandb takes the name of a project, not {project}")
        run["wandb"] = None if project.strip().lower() in (*WORDS_FOR_NOTHING, "0", "") else project
    run["pool"] = from_mapping(PoolSettings, pool, "pool.")
    env_args = _complete_env_args(map_name, env_args, algo_name)
    modules = {key: _module(key, algo[key]) for key in MODULE_KEYS if algo.get(key) is not None}
    for module in modules:
        for key in _BUILT_IN_SIZES[module]:
            unused = key in algo and algo[key] != getattr(cls, key) and not issubclass(cls, IPPO)
            require(not unused, f"algo.{key} sizes the built-in {module}; set the size on your own module")
    algorithm = from_mapping(cls, preset_algo | algo | modules, "algo.")
    run["sweep"] = _sweep(algorithm, sweep)
    defaults = {"t_max": cls.default_t_max} | preset_run
    return from_mapping(
        Config, defaults | run | {"algo": algorithm, "algo_name": algo_name, "env_args": env_args}
    )


def _sweep(algo: Algorithm, given: Mapping[str, Any]) -> dict[str, list[float]]:
    sweep, hints = {}, typing.get_type_hints(type(algo))
    for key, values in given.items():
        name = str(key).removeprefix("algo.")
        require(
            name in algo.traced_settings(),
            f"sweep.{key} cannot vary inside one program; use --multirun. These can: "
            + ", ".join(algo.traced_settings()),
        )
        is_list = getattr(values, "ndim", 0) == 1 or (
            isinstance(values, Sequence) and not isinstance(values, str)
        )
        require(is_list and len(values), f"sweep.{key} must be a list, such as [0.1,0.2]")
        checked = sweep[f"algo.{name}"] = [typed(f"sweep.{key}", value, hints[name]) for value in values]
        require(len(set(checked)) == len(checked), f"sweep.{key} has a value twice")
        for value in checked:
            algo.with_settings({name: value}).check()
    return sweep


def _complete_env_args(map: Any, env_args: dict[str, Any], algo_name: str) -> dict[str, Any]:
    """Adds the SMAC flags that an algorithm sets by default. An environment object must have them already."""
    defaults = ALGORITHMS[algo_name].env_defaults
    if isinstance(map, str) and is_smac(map):
        flags = env_args = defaults | env_args
    else:
        flags = vars(map.flags) if isinstance(map, SimEnv) else {}
        for key in defaults.keys() & flags.keys():
            advice = f"make the environment with {key}={defaults[key]}, or give the map's name"
            require(flags[key] == defaults[key], f"algo={algo_name} sets {key}: {advice}")
    scripted = bool(flags.get("heuristic_ai"))
    require(
        scripted or algo_name != "heuristic", "algo=heuristic needs a SMAC map, with heuristic_ai left on"
    )
    require(algo_name == "heuristic" or not scripted, "heuristic_ai ignores the agents; use algo=heuristic")
    return env_args


def _take_group(settings: dict[str, Any], group: str) -> dict[str, Any]:
    """Removes and returns the settings of a group, given whole or as `group.key`."""
    whole, prefix = settings.pop(group, {}), f"{group}."
    require(isinstance(whole, Mapping), f"{group} must be a mapping, not {whole!r}")
    keys = [key for key in settings if key.startswith(prefix)]
    return {**whole, **{key.removeprefix(prefix): settings.pop(key) for key in keys}}


def _sort_keys(
    settings: Mapping[str, Any], cls: type[Algorithm], algo_name: str
) -> tuple[dict[str, Any], ...]:
    """Splits settings into those of the run and those of the algorithm."""
    run_keys = [field.name for field in dataclasses.fields(Config) if field.name != "algo_name"]
    algo_keys = [field.name for field in dataclasses.fields(cls)]
    pool_keys = [f"pool.{field.name}" for field in dataclasses.fields(PoolSettings)]
    run, algo = {}, {}
    for key, value in settings.items():
        short = key.removeprefix("algo.")
        if key in run_keys:
            run[key] = value
        elif short in algo_keys:
            require(short not in algo, f"algo.{short} is given twice")
            algo[short] = value
        elif owners := [name for name, other in ALGORITHMS.items() if short in other.__dataclass_fields__]:
            raise InputError(f"{key} is not a setting of {algo_name}; it belongs to {', '.join(owners)}")
        else:
            raise unknown_name("key", key, run_keys + pool_keys + [f"algo.{name}" for name in algo_keys])
    return run, algo


def _module(key: str, value: Any) -> nn.Module:
    """A Flax module from itself, its class, or the import path of either."""
    try:
        module = pkgutil.resolve_name(value) if isinstance(value, str) else value
        module = module() if isinstance(module, type) and issubclass(module, nn.Module) else module
    except (ImportError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(f"algo.{key}={value} cannot be loaded: {error}") from error
    require(
        isinstance(module, nn.Module), f"algo.{key} must be a Flax module or its import path, not {value!r}"
    )
    return module
