"""A whole run: the checks, the pool, the folder, and its groups one after another."""

import contextlib
from pathlib import Path

from jaxmarl.acting.pool_launch import learn_sizes, open_pool
from jaxmarl.config.members import file_name
from jaxmarl.config.run_config import Config
from jaxmarl.data.seeds import devices_for
from jaxmarl.data.trees import entry, size_in_bytes
from jaxmarl.runner.group import Group, Run
from jaxmarl.runner.interrupts import stop_requests
from jaxmarl.runner.progress import Meter, progress_display
from jaxmarl.runner.resume import (
    engine_change,
    require_same_engine,
    require_same_identity,
    require_same_settings,
    require_states,
    resume_points,
)
from jaxmarl.runner.sinks import require_sinks
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.runner.warm_start import warm_start
from jaxmarl.storage.checkpoints import Weights
from jaxmarl.storage.identity import Identity, identity_of
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import machine, origin_of
from jaxmarl.storage.pymarl_checkpoint import import_torch
from jaxmarl.storage.run_folder import RunFolder, check_free, joined
from jaxmarl.training import memory
from jaxmarl.training.compilation import reused, without_gc
from jaxmarl.training.loop import Loop
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.sc2.replays import save_replays


def run(config: Config, started: float, progress: bool, results_dir: str | None = None) -> TrainedRun:
    """Trains every member that has not finished.

    Args:
        started: the `time.time()` from which `wall_s` counts.
        results_dir: where to make a run folder if `config.out` names none. With neither, nothing is written.
    """
    env, groups = config.make_env(), config.groups
    require_sinks(config)
    if config.save_model:
        import_torch()
    with contextlib.ExitStack() as stack:
        folder, pool, resumes, resumed = None, None, [], {}
        if config.resume:
            folder = RunFolder.open(config.resume)
            require_resumable(folder, config, env)  # before the lock too, which would leave a file behind
            stack.enter_context(folder.locked())
            require_same_settings(folder, config)
            if folder.is_finished(config):
                if progress:
                    print(f"{folder.path} has finished already", flush=True)
                return _export(
                    _trained(config, env, folder.rows(), folder.weights(), folder, folder.identity())
                )
            saved = [folder.checkpoints(index).progress() for index in range(len(groups))]
            started -= max([each.wall_s for each in saved] + [row["wall_s"] for row in folder.rows()])
            resumes = [*folder.provenance().get("resumes", []), machine()]
        elif config.out:
            check_free(config.out)
        if isinstance(env, HostEnvironment):
            size, entropy = len(groups[0]), [config.seed, len(resumes)]
            pool = stack.enter_context(
                open_pool(env, config.pool, size * config.algo.batch_size_run, entropy, size)
            )
        if folder:  # a host environment knows its version only now
            require_same_engine(folder, config, env)
        # This comes before the user's code is traced, which may change its global variables.
        identity = identity_of(config, env)
        swept = tuple(groups[0][0].settings)
        loop = reused(
            Loop(env, config.algo, config.test_nepisode, swept=swept, cpu_kernels=config.cpu_kernels)
        )
        with without_gc():
            loop.check()
            memory.require_room(loop, len(groups[0]))
        points, begun = {}, folder and folder.checkpoints(len(groups) - 1).progress().tested >= 0
        start = (
            warm_start(config, env.spec, loop.shapes.learner.params)
            if config.checkpoint_path and not begun
            else None
        )
        kernels = loop.kernel.instruction_set
        if folder:
            points = resume_points(folder, config, loop.shapes)
            resumes[-1]["cpu_kernels"] = kernels
            resumed = {"identity": identity, "resumes": resumes} | engine_change(folder, config, env, points)
        elif config.out or results_dir:
            folder = stack.enter_context(RunFolder.create(config, env, identity, results_dir, kernels))
        if progress:
            print(_headline(config, loop, len(groups[0])), flush=True)
        stop = stack.enter_context(stop_requests())
        shared = Run(config, loop, pool, folder, stop, started, folder.rows() if folder else [], points)
        shared.resumed = resumed
        weights = _train_groups(shared, start, progress)
        result = _trained(config, env, shared.rows, weights, folder, identity)
        if stop.is_set() and not shared.was_stopped:
            print("interrupted" + (f": resume={folder.path} continues the run" if folder else ""), flush=True)
        elif folder and pool and config.save_replay and config.backend == "sc2":
            place = folder.path / "replays" / Path(config.env_args.get("replay_dir", "")).expanduser()
            save_replays(pool, place, config.env_args.get("replay_prefix") or env.name)
    return _export(result)


def require_resumable(folder: RunFolder, config: Config, env: AnyEnvironment) -> None:
    """The checks that need nothing compiled. They only read."""
    require_same_settings(folder, config)
    require_states(folder, config)
    learn_sizes(env, config.pool)
    require_same_identity(folder, identity_of(config, env))


def _train_groups(run: Run, start: Weights | None, progress: bool) -> Weights:
    done, groups = list[Weights](), run.config.groups
    for index, members in enumerate(groups):
        if run.folder and run.folder.checkpoints(index).progress().tested >= run.config.last_point:
            continue
        if progress and len(groups) > 1:
            print(f"group {index + 1} of {len(groups)}", flush=True)
        first = index * len(groups[0])
        own = entry(start, slice(first, first + len(members)))
        with progress_display(progress) as show:
            done.append(Group(run, index, members, own).train(Meter(show, run.config.t_max)))
        if run.stop.is_set():
            break
    return run.folder.weights() if run.folder else joined(done)


def _trained(
    config: Config,
    env: AnyEnvironment,
    rows: list[Row],
    weights: Weights,
    folder: RunFolder | None,
    identity: Identity,
) -> TrainedRun:
    members, path = config.members[: len(weights.t_env)], folder.path if folder else None
    # A stored run may have been trained on an older engine.
    origin = folder.provenance() if folder else origin_of(config, env)
    return TrainedRun(config, env, members, weights, rows, path, identity, origin)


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
