"""A run's settings: checked, completed from the preset and the algorithm's defaults, and frozen."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np

from jaxmarl.acting.rivals import Rival, Rivalry, SelfPlay
from jaxmarl.algorithms import ALGORITHMS, Algorithm
from jaxmarl.algorithms.settings import setting_fields
from jaxmarl.config import idle_settings
from jaxmarl.config.algorithm_settings import (
    Choice,
    build_algorithm,
    build_sweep,
    choose,
    is_code,
    parent_name,
)
from jaxmarl.config.fork_keys import (
    our_name,
    take_target_rule,
    under_our_names,
    with_named_mixer,
    with_target_rule,
)
from jaxmarl.config.members import Member, file_name
from jaxmarl.config.presets import YU_FLAGS, preset_settings
from jaxmarl.config.tasks import IN_MEMORY, checked_map, clock_defaults, require_learnable, with_task_lists
from jaxmarl.config.yu_keys import with_yus_algorithm, with_yus_schedule
from jaxmarl_common.conversion import from_mapping, typed
from jaxmarl_common.errors import InputError, imported, require, unknown_name
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.registry import build, choose_backend, is_smac, smac_task
from jaxmarl_envs.sim.options import listed

MAX_STEPS = 2_000_000_000  # counters are 32-bit
WORDS_FOR_NOTHING = ("null", "none", "false", "no", "off", "disabled")
DERIVED = ("algo_name", "other_maps", "chosen", "notes")  # the fields of `Config` that cannot be given
Callback = Callable[[list[dict[str, Any]]], object]  # gets the rows of one test; True stops the run


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    map: Any = "3m"  # a name, a scenario file or an environment
    other_maps: tuple[Any, ...] = ()  # those after the first, where `map` is given as a list
    test_maps: tuple[Any, ...] = ()  # they are only tested
    dataset: tuple[Any, ...] = ()  # for each trained map, a path or what `Policy.collect` returns
    algo: Algorithm
    algo_name: str  # or the import path of a learner's class
    preset: str = "paper"
    backend: str = "sim"
    env_args: dict[str, Any] = dataclasses.field(default_factory=dict)
    pool: PoolSettings = dataclasses.field(default_factory=PoolSettings)
    self_play: bool = False
    league_size: int = 10  # in self-play, the earlier weights that are kept
    league_interval: int = 20_000  # the steps between two of them
    script_share: float = 0  # of its training episodes, which go to the `opponent`
    seeds: int = 1
    seed: int = 0
    sweep: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # by keys such as algo.lr
    group_size: int | None = None
    t_max: int = 2_050_000  # on a dataset, this and the intervals count updates
    test_interval: int = 10_000
    test_nepisode: int = 32
    name: str | None = None  # in plots and folder names; by default the algorithm's or the mixer's
    out: str | None = None
    resume: str | None = None
    accept_new_engine: bool = False  # this and the next hold for one resume, and are not stored
    accept_new_code: bool = False
    checkpoint_interval_s: float = 600
    tensorboard: bool = False
    wandb: str | None = None  # the project
    deterministic: bool = True
    cpu_kernels: bool = True
    checkpoint_path: str | None = None
    load: tuple[str, ...] = ()  # the only networks to take from there
    load_step: int = 0
    evaluate: bool = False
    save_model: bool = False
    save_model_interval: int = 0  # the weights are kept at each of its multiples
    save_replay: bool = False
    callback: Callback | None = None  # it is not stored
    # These are no settings.
    chosen: tuple[str, ...] = ()  # the algorithm's settings that the user changed or swept
    notes: tuple[str, ...] = ()  # about what has no effect, and comes from another project's command or file

    def __post_init__(self) -> None:
        self.algo.check()
        lowest = {"seeds": 1, "seed": 0, "t_max": 0, "test_interval": 1, "test_nepisode": 1, "load_step": 0}
        for key, low in (lowest | {"save_model_interval": 0, "league_size": 1, "league_interval": 1}).items():
            value = getattr(self, key)
            require(low <= value <= MAX_STEPS, f"{key} must be from {low} to {MAX_STEPS:,}, not {value}")
        require(
            0 <= self.script_share < 1, f"script_share must be 0 or more and below 1, not {self.script_share}"
        )
        require(
            not self.self_play or (self.algo.learns and not self.dataset),
            "self_play needs an algorithm that learns from the episodes that it plays, and no dataset",
        )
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
            self.strict or not self.algo.feed.on_policy,
            f"{self.algo_name} is on-policy: it needs pool.strict",
        )
        require(
            not self.save_replay or self.backend == "microrts" or is_smac(str(self.map)),
            "save_replay needs a SMAC or MicroRTS map",
        )
        require(
            self.checkpoint_path or not (self.evaluate or self.load_step or self.load),
            "evaluate, load and load_step need a checkpoint_path",
        )
        require(self.strict or not self._needs_strict, "a dataset or several maps need pool.strict")
        require(self.algo.learns or not self.checkpoint_path, f"algo={self.algo_name} has no weights to load")
        require(
            self.algo.share_weights or not self.save_model, "save_model needs shared weights, as PyMARL has"
        )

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
        usual = self.preset == "paper" or self.algo.feed.on_policy or self._needs_strict
        return usual if self.pool.strict is None else self.pool.strict

    @property
    def _needs_strict(self) -> bool:
        return bool(self.dataset or self.other_maps or self.test_maps)

    @property
    def trained_maps(self) -> tuple[Any, ...]:
        return self.map, *self.other_maps

    @property
    def maps(self) -> tuple[Any, ...]:
        """The trained ones, and then those that are only tested."""
        return *self.trained_maps, *self.test_maps

    @property
    def clock(self) -> str:
        """What `t_max` counts."""
        return "updates" if self.dataset else "steps"

    @property
    def label(self) -> str:
        module = self.algo.controller or getattr(self.algo, "mixer", None)
        if self.algo_name not in ALGORITHMS:
            return self.name or self.algo.class_name
        return self.name or (self.algo_name if module is None else type(module).__name__)

    def on_map(self, map: Any) -> Self:
        """The settings with which trained agents play another map. SMAC's maps share their arguments."""
        map = checked_map(map)
        if all(isinstance(name, str) and is_smac(name) for name in (map, self.map)):
            return dataclasses.replace(self, map=map, backend=choose_backend(map, self.backend))
        backend = choose_backend(map, None) if isinstance(map, str) else "sim"
        env_args, pool = _complete_env_args(map, {}, self.algo, self.preset), self.pool
        if backend != self.backend:
            pool = PoolSettings(strict=None if backend == "sim" else True)
        elif isinstance(map, str):
            env_args = self.env_args
        return dataclasses.replace(
            self, map=map, backend=backend, env_args=env_args, pool=pool, save_replay=False
        )

    def without_self_play(self) -> Self:
        """The settings of its tests, whose opponent may then be changed."""
        env_args = {key: x for key, x in self.env_args.items() if not (self.self_play and key == "opponent")}
        return dataclasses.replace(self, self_play=False, env_args=env_args)

    def without_episodes(self) -> Self:
        """So that a result does not hold on to a dataset that was given in memory."""
        return dataclasses.replace(
            self, dataset=tuple(x if isinstance(x, str) else IN_MEMORY for x in self.dataset)
        )

    def make_env(self) -> AnyEnvironment:
        """That on which the first map is tested."""
        return self._env_of(self.map, is_trained=False)

    def make_envs(self) -> list[AnyEnvironment]:
        """One for each of `maps`."""
        envs = [self._env_of(map, index < len(self.trained_maps)) for index, map in enumerate(self.maps)]
        names = [file_name(env.name) for env in envs]
        for env, name in zip(envs, names, strict=True):
            require(names.count(name) == 1, f"map and test_maps name {env.name} twice")
        return envs

    @property
    def rivals(self) -> list[Rival]:
        """The opponents that are policies."""
        return [each for each in listed(self.env_args.get("opponent")) if isinstance(each, Rival)]

    def _env_of(self, map: Any, is_trained: bool) -> AnyEnvironment:
        if not (self.self_play or self.rivals):
            return self._built(map, self.env_args)
        is_simulated = self.backend == "sim" and isinstance(map, str) and is_smac(map)
        require(
            is_simulated, "self_play, and a policy as the opponent, need a SMAC map's name and backend=sim"
        )
        flags = {key: value for key, value in self.env_args.items() if key != "opponent"}
        scripts = [x for x in listed(self.env_args.get("opponent", "default")) if not isinstance(x, Rival)]
        usual, scripted = (self._built(map, x) for x in (flags, flags | {"opponent": scripts or "default"}))
        if not self.self_play:
            return Rivalry(scripted, self.rivals, bool(scripts))
        self_play = SelfPlay(self.algo, self.league_size, self.league_interval, self.script_share, usual)
        return Rivalry(scripted, self.rivals, bool(scripts), self_play) if is_trained else usual

    def _built(self, map: Any, env_args: dict[str, Any]) -> Any:
        if not isinstance(map, str):
            require(not env_args, "env_args need a map's name; give them to jaxmarl_envs.make instead")
            return map
        return build(map, self.backend, env_args, self.pool)


def members_of(seed: int, seeds: int, sweep: Mapping[str, list[float]]) -> list[Member]:
    names = sorted(sweep)
    grid = itertools.product(*(sweep[name] for name in names))
    return [Member(seed + i, tuple(zip(names, values, strict=True))) for values in grid for i in range(seeds)]


def resolve(settings: Mapping[str, Any], idle: Literal["refuse", "note", "allow"] = "refuse") -> Config:
    """Builds a run's configuration. `algo.lr` may be written `lr`, and `env_args` whole or key by key.

    `idle` says what becomes of a setting that has no effect. A run that is resumed may have any.
    """
    given = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in settings.items()}
    given = with_named_mixer(with_yus_algorithm(given))
    choice = choose(given.pop("algo", "qmix"))
    maps, given = with_task_lists({"map": Config.map} | given)
    map_name = maps[0]
    given = under_our_names(with_yus_schedule(given, choice.cls), choice.cls)
    target_rule = take_target_rule(given)
    preset_name = typed("preset", given.get("preset", "paper"), str)
    preset, *others = (
        preset_settings(preset_name, parent_name(choice.cls), getattr(x, "name", x)) for x in maps
    )
    if any(other != preset for other in others):  # what it has for single maps counts only if all agree
        preset = preset_settings(preset_name, parent_name(choice.cls), "")
    env_args, pool, sweep = (_take_group(given, group) for group in ("env_args", "pool", "sweep"))
    (run, algo), (preset_run, preset_algo) = (_sort_keys(keys, choice) for keys in (given, preset))
    backend = typed("backend", run.get("backend"), str | None)
    for each in (*maps, *run["test_maps"]):
        if isinstance(each, str):
            backend = run["backend"] = choose_backend(each, backend)
        else:
            require(backend in (None, "sim"), f"backend={backend} needs a map's name, not an environment")
    if isinstance(project := run.get("wandb"), str):
        # It sends data away, so a doubtful word must not turn it on.
        is_switch = project.lower() in ("true", "yes", "on", "1", "online", "offline")
        require(not is_switch, f"wandb takes the name of a project, not {project}")
        run["wandb"] = None if project.strip().lower() in (*WORDS_FOR_NOTHING, "0", "") else project
    run["pool"] = from_mapping(PoolSettings, pool, "pool.")
    if isinstance(callback := run.get("callback"), str):
        callback = run["callback"] = imported("callback", callback)
    require(callback is None or callable(callback), f"callback must be a function, not {callback!r}")
    algo = choice.settings | algo
    run["algo"] = build_algorithm(choice.cls, preset_algo, algo)
    run["env_args"] = _complete_env_args(map_name, env_args, run["algo"], preset_name)
    if target_rule is not None:
        run["algo"] = with_target_rule(run["algo"], target_rule)
    run["algo"], run["sweep"] = build_sweep(
        run["algo"], {our_name(k, choice.cls): x for k, x in sweep.items()}
    )
    defaults = {"t_max": choice.cls.default_t_max} | preset_run | clock_defaults(choice.cls, run["dataset"])
    config = from_mapping(Config, defaults | run | {"algo_name": choice.name, "other_maps": maps[1:]})
    if idle != "allow" and config.last_point:
        require_learnable(config.algo, choice.name, bool(config.dataset), bool(config.checkpoint_path))
    require(
        idle == "allow" or config.t_max <= (config.algo.last_step or MAX_STEPS),
        f"t_max={config.t_max} is beyond algo.lr_anneal_time={config.algo.last_step}, where learning stops",
    )
    if idle == "allow" or config.resume:
        return config

    usual = {name: (getattr(choice.cls, name, None), preset_algo.get(name)) for name in algo}
    chosen = [
        name
        for name, value in algo.items()
        if value is not None
        and (is_code(value) or not any(np.isscalar(x) and value == x for x in usual[name]))
    ]
    chosen += [key.removeprefix("algo.") for key in config.sweep]
    unused = idle_settings.of_algorithm(config.algo, chosen, bool(config.dataset))
    if target_rule is not None and (both := {"target_tau", "target_update_interval"} & algo.keys()):
        unused |= {name: f"algo.{name} has no effect with target_update_interval_or_tau" for name in both}
    of_env_args, of_file = idle_settings.of_map(map_name, config.env_args, env_args)
    problems = [*unused.values(), *of_env_args, *idle_settings.of_self_play(run)]
    require(idle == "note" or not problems, "; ".join(problems))
    used = tuple(name for name in chosen if name not in unused)
    return dataclasses.replace(config, chosen=used, notes=(*problems, *of_file))


def _complete_env_args(map: Any, env_args: dict[str, Any], algo: Algorithm, preset: str) -> dict[str, Any]:
    """Adds the SMAC flags that an algorithm or a preset sets. An environment object must have them."""
    task, algo_name = smac_task(map, {}), parent_name(type(algo))
    has_fixed_armies = bool(task and task[0].draws is None)
    defaults = algo.smac_flags(has_fixed_armies)
    if preset == "yu" and has_fixed_armies:
        defaults = defaults | YU_FLAGS.get(algo_name, {})
    if isinstance(map, str) and is_smac(map):
        flags = env_args = defaults | env_args
    else:
        flags = vars(task[1]) if task else {}
        for key in defaults.keys() & flags.keys():
            advice = f"make the environment with {key}={defaults[key]}, or give the map's name"
            require(flags[key] == defaults[key], f"algo={algo_name} sets {key}: {advice}")
    require(
        flags.get("continuing_episode", True) or not defaults.get("continuing_episode"),
        "algo.use_proper_time_limits needs env_args.continuing_episode; turn off both or neither",
    )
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


def _sort_keys(settings: Mapping[str, Any], choice: Choice) -> tuple[dict[str, Any], ...]:
    """Splits settings into those of the run and those of the algorithm."""
    run_keys = [field.name for field in dataclasses.fields(Config) if field.name not in DERIVED]
    algo_keys = [field.name for field in setting_fields(choice.cls)]
    for key in {*run_keys, "learner", "progress", "updates", "opponent"}.intersection(algo_keys):
        raise InputError(f"{choice.cls.__name__}.{key} has the name of a run's setting; give it another")
    pool_keys = [f"pool.{field.name}" for field in dataclasses.fields(PoolSettings)]
    run, algo = {}, {}
    for key, value in settings.items():
        short = key.removeprefix("algo.")
        if key in run_keys:
            run[key] = value
        elif short.partition(".")[0] in algo_keys:
            require(short not in algo, f"algo.{short} is given twice")
            algo[short] = value
        elif owners := [name for name, other in ALGORITHMS.items() if short in other.__dataclass_fields__]:
            raise InputError(f"{key} is not a setting of {choice.name}; it belongs to {', '.join(owners)}")
        else:
            raise unknown_name(
                "key",
                key,
                [*run_keys, "updates", "opponent", *pool_keys] + [f"algo.{name}" for name in algo_keys],
            )
    return run, algo
