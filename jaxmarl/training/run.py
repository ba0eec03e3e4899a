"""A whole run: the checks, the pool, the folder, and its groups one after another."""

import contextlib
import dataclasses
import operator
from pathlib import Path

import jax

from jaxmarl.config import Config
from jaxmarl.hosted.launch import open_pool
from jaxmarl.members import file_name
from jaxmarl.pymarl_checkpoint import import_torch
from jaxmarl.result import Result
from jaxmarl.training import memory
from jaxmarl.training.checkpoints import Weights
from jaxmarl.training.compilation import reused, without_gc
from jaxmarl.training.group import Group, Run
from jaxmarl.training.identity import identity_of
from jaxmarl.training.interrupts import stop_requests
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import devices_for
from jaxmarl.training.progress import Meter, progress_display
from jaxmarl.training.provenance import machine
from jaxmarl.training.resume import (
    require_same_engine,
    require_same_identity,
    require_same_settings,
    require_states,
    resume_points,
)
from jaxmarl.training.run_folder import RunFolder, check_free, joined
from jaxmarl.training.sinks import require_sinks
from jaxmarl.training.warm_start import warm_start
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.sc2.replays import save_replays


def run(config: Config, started: float, progress: bool, results_dir: str | None = None) -> Result:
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
        folder, pool, resumes = None, None, []
        if config.resume:
            folder = RunFolder.open(config.resume)
            require_resumable(folder, config, env)  # before the lock too, which would leave a file behind
            stack.enter_context(folder.locked())
            require_same_settings(folder, config)
            if folder.is_finished(config):
                if progress:
                    print(f"{folder.path} has finished already", flush=True)
                return _export(
                    Result(config, env, folder.rows(), folder.weights(), folder.path, folder.identity()),
                    config,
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
        # This comes before the user's code is traced, which may change its global variables.
        identity = identity_of(config, env)
        loop = reused(Loop(env, config.algo, config.test_nepisode))
        with without_gc():  # this makes the first trace
            memory.require_room(loop, len(groups[0]))
        points, begun = {}, folder and folder.checkpoints(len(groups) - 1).progress().tested >= 0
        start = (
            warm_start(config, loop.shapes.learner.params) if config.checkpoint_path and not begun else None
        )
        if folder:
            require_same_engine(folder, config, env)
            points = resume_points(folder, config, loop.shapes)
        elif config.out or results_dir:
            folder = stack.enter_context(RunFolder.create(config, env, identity, results_dir))
        if progress:
            print(_headline(config, loop, len(groups[0])), flush=True)
        stop = stack.enter_context(stop_requests())
        shared = Run(config, loop, pool, folder, stop, started, folder.rows() if folder else [], points)
        shared.resumed = {"identity": identity, "resumes": resumes} if config.resume else {}
        weights = _train_groups(shared, start, progress)
        result = Result(config, env, shared.rows, weights, folder.path if folder else None, identity)
        if stop.is_set():
            print("interrupted" + (f": resume={folder.path} continues the run" if folder else ""), flush=True)
        elif folder and pool and config.save_replay and config.backend == "sc2":
            place = folder.path / "replays" / Path(config.env_args.get("replay_dir", "")).expanduser()
            save_replays(pool, place, config.env_args.get("replay_prefix") or env.name)
    return _export(result, config)


def require_resumable(folder: RunFolder, config: Config, env: AnyEnvironment) -> None:
    """The checks that need nothing compiled. They only read."""
    require_same_settings(folder, config)
    require_states(folder, config)
    if isinstance(env, ImportedEnv):  # only a worker imports its code
        with open_pool(env, dataclasses.replace(config.pool, games=None, workers=None), 1, [config.seed]):
            pass
    require_same_identity(folder, identity_of(config, env))


def _train_groups(run: Run, start: Weights | None, progress: bool) -> Weights:
    done, groups = list[Weights](), run.config.groups
    for index, members in enumerate(groups):
        if run.folder and run.folder.checkpoints(index).progress().tested >= run.config.last_point:
            continue
        if progress and len(groups) > 1:
            print(f"group {index + 1} of {len(groups)}", flush=True)
        first = index * len(groups[0])
        own = jax.tree.map(operator.itemgetter(slice(first, first + len(members))), start)
        with progress_display(progress) as show:
            done.append(Group(run, index, members, own).train(Meter(show, run.config.t_max)))
        if run.stop.is_set():
            break
    return run.folder.weights() if run.folder else joined(done)


def _export(result: Result, config: Config) -> Result:
    if config.save_replay and config.backend != "sc2" and result.folder:
        result._split()[0].policy().watch().save(result.folder / "replay.gif")
    for part in result._split() if config.save_model and result.folder else ():
        for member, step in zip(part._members, part._weights.t_env, strict=True):
            place = Path(str(result.folder), "models", file_name(str(member)))
            if not (place / str(step)).exists():
                part.export_pymarl(place, member.seed)
    return result


def _headline(config: Config, loop: Loop, members: int) -> str:
    replay, devices = memory.size_in_bytes(loop.shapes.replay), devices_for(members)
    seeds = f"seed {config.seed}" if config.seeds == 1 else f"seeds {config.seed}-{config.seed_list[-1]}"
    variants = f" x {len(config.members) // config.seeds} variants" if config.sweep else ""
    return (
        f"map {loop.env.name} | algo {config.label} ({config.preset}) | {seeds}{variants}"
        f" | backend {config.backend} | device {len(devices)} x {devices[0].device_kind}"
        f" | replay {memory.pretty(replay * members)} ({memory.pretty(replay)} a seed)"
    )
