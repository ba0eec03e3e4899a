"""A whole run: the checks, the pool, the folder, and its groups one after another."""

import contextlib
from pathlib import Path
from typing import Any

from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.config.members import file_name
from jaxmarl.config.run_config import Config
from jaxmarl.data.seeds import devices_for
from jaxmarl.data.trees import entry, size_in_bytes
from jaxmarl.devices import require_no_idle_card
from jaxmarl.runner.group import Group, Opened, Run
from jaxmarl.runner.interrupts import stop_requests
from jaxmarl.runner.progress import Meter, progress_display
from jaxmarl.runner.resume import Resumption
from jaxmarl.runner.sinks import require_sinks
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.runner.warm_start import warm_start
from jaxmarl.storage.checkpoints import Progress, Weights
from jaxmarl.storage.disk import require_disk
from jaxmarl.storage.identity import identity_record
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import origin_of
from jaxmarl.storage.run_folder import RunFolder, check_free, joined
from jaxmarl.storage.stored_settings import plain
from jaxmarl.storage.torch_files import import_torch
from jaxmarl.training import memory
from jaxmarl.training.compilation import without_gc
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Part
from jaxmarl_common.errors import InputError
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.sc2.replays import save_replays


class NewRun:
    launches = 0  # before this one

    def __init__(self, config: Config, is_stored: bool) -> None:
        self._config = config
        if config.out:
            check_free(config.out)
        if is_stored:
            plain(config)  # which refuses what cannot be stored

    def check_engine(self, env: AnyEnvironment) -> None:
        """Any will do."""

    def open(self, loop: Loop, identity: dict[str, Any]) -> Opened:
        """`run` makes its folder."""
        return Opened(None, warm_start(self._config, loop))


def run(config: Config, started: float, progress: bool, results_dir: str | None = None) -> TrainedRun:
    """Trains every member that has not finished.

    Args:
        started: the `time.time()` from which `wall_s` counts.
        results_dir: where to make a run folder if `config.out` names none. With neither, nothing is written.
    """
    env, size = config.make_env(), len(config.groups[0])
    place = config.resume or config.out or results_dir
    require_no_idle_card()
    require_sinks(config)
    if config.save_model:
        import_torch()
    with contextlib.ExitStack() as stack:
        opening = Resumption(config, env, stack) if config.resume else NewRun(config, bool(place))
        if isinstance(opening, Resumption) and opening.has_finished:
            if progress:
                print(f"{opening.folder.path} has finished already", flush=True)
            return _export(_stored(config, env, opening.folder, opening.folder.rows()))
        pool = None
        if isinstance(env, HostEnvironment):
            games, entropy = size * config.algo.batch_size_run, [config.seed, opening.launches]
            pool = stack.enter_context(open_pool(env, config.pool, games, entropy, size))
        opening.check_engine(env)  # a host environment knows its version only now
        identity = identity_record(
            config, env
        )  # before tracing, which may change the user's global variables
        swept = tuple(config.members[0].settings)
        loop = Loop(env, config.algo, config.test_nepisode, swept=swept, cpu_kernels=config.cpu_kernels)
        with without_gc():
            loop.sketches.check(config.chosen)
        opened = opening.open(loop, identity)
        is_new, wanted = bool(place) and not opened.folder, Path(place or "").expanduser().absolute()
        existing = next(path for path in (wanted, *wanted.parents) if path.exists())
        if is_new:  # before anything is compiled, so that a job that is ended meanwhile can be resumed
            creating = RunFolder.create(config, env, identity, results_dir, loop.kernel.instruction_set)
            opened.folder = stack.enter_context(creating)
        if progress:
            print(_headline(config, loop, size), flush=True)
        stack.enter_context(memory.advice_if_exhausted(loop, size))
        try:
            parts = _parts_for(config, has_pool=pool is not None)
            memory.require_room(loop, len(config.members), size, parts, config.deterministic)
            if place:
                require_disk(config, loop, Path(place))
        except InputError:
            stack.close()
            if is_new and opened.folder:
                opened.folder.discard(up_to=existing)
            raise

        stop, folder = stack.enter_context(stop_requests()), opened.folder
        trained = _train_groups(Run(config, loop, pool, opened, stop, started - opened.earlier_s), progress)
        if stop.is_set():
            print("interrupted" + (f": resume={folder.path} continues the run" if folder else ""), flush=True)
        elif folder and pool and config.save_replay and config.backend == "sc2":
            replays = folder.path / "replays" / Path(config.env_args.get("replay_dir", "")).expanduser()
            save_replays(pool, replays, config.env_args.get("replay_prefix") or env.name)
    if folder:
        return _export(_stored(config, env, folder, opened.rows))
    weights, origin = joined(trained), origin_of(config, env) | identity
    members = config.members[: len(weights.t_env)]
    return TrainedRun(config, env, members, weights, opened.rows, None, identity["identity"], origin)


def _parts_for(config: Config, has_pool: bool) -> list[Part]:
    """The programs that a run calls. Each compiles while the next is traced."""
    training: list[Part] = ["absorb"] if has_pool else ["absorb", "collect"]
    testing: list[Part] = [] if has_pool else ["test"]
    return [*testing, *(training if config.last_point else []), "init"]


def _train_groups(run: Run, progress: bool) -> list[Weights]:
    done, groups, folder = list[Weights](), run.config.groups, run.opened.folder
    # A group that its callback stopped goes on only if no other is left, so an interruption changes nothing.
    is_extended = folder and folder.is_finished(run.config, or_stopped=True)
    for index, members in enumerate(groups):
        saved = folder.checkpoints(index).progress() if folder else Progress()
        if saved.tested >= run.config.last_point or (saved.was_stopped and not is_extended):
            continue
        if progress and len(groups) > 1:
            print(f"group {index + 1} of {len(groups)}", flush=True)
        first = index * len(groups[0])
        start = entry(run.opened.start, slice(first, first + len(members)))
        with progress_display(progress) as show:
            done.append(Group(run, index, members, start).train(Meter(show, run.config.t_max)))
        if run.stop.is_set():
            break
    return done


def _stored(config: Config, env: AnyEnvironment, folder: RunFolder, rows: list[Row]) -> TrainedRun:
    weights = folder.weights()
    members = config.members[: len(weights.t_env)]
    return TrainedRun(
        config, env, members, weights, rows, folder.path, folder.identity(), folder.provenance()
    )


def _export(run: TrainedRun) -> TrainedRun:
    """Writes what `save_replay` and `save_model` ask for."""
    config, folder = run.config, run.folder
    if folder and config.save_replay and config.backend != "sc2":
        run.only(run.members[:1]).evaluator().watch(seed=0).save(folder / "replay.gif")
    if folder and config.save_model:
        for member, step in zip(run.members, run.weights.t_env, strict=True):
            place = folder / "models" / file_name(str(member))
            if not (place / str(step)).exists():
                run.export_pymarl(member, place)
    return run


def _headline(config: Config, loop: Loop, members: int) -> str:
    replay, devices = size_in_bytes(loop.shapes.replay), devices_for(members)
    seeds = f"seed {config.seed}" if config.seeds == 1 else f"seeds {config.seed}-{config.seed_list[-1]}"
    variants = f" x {len(config.members) // config.seeds} variants" if config.sweep else ""
    return (
        f"map {loop.env.name} | algo {config.label} ({config.preset}) | {seeds}{variants}"
        f" | backend {config.backend} | device {len(devices)} x {devices[0].device_kind}"
        f" | replay {memory.pretty(replay * members)} ({memory.pretty(replay)} a seed)"
        + (f" | {loop.kernel}" if config.algo.learns and not loop.for_accelerator else "")
    )
