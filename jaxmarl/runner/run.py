"""A whole run: the checks, the pools, the folder, and its groups one after another."""

import contextlib
from pathlib import Path
from typing import Any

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
from jaxmarl.runner.tasks import checked_tasks, load_datasets, open_pools, trained_loops
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.runner.warm_start import warm_start
from jaxmarl.storage.checkpoints import Progress, Weights
from jaxmarl.storage.datasets import dataset_digest
from jaxmarl.storage.disk import require_disk
from jaxmarl.storage.identity import identity_record
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import origin_of
from jaxmarl.storage.run_folder import RunFolder, check_free, joined
from jaxmarl.storage.stored_settings import plain
from jaxmarl.storage.torch_files import import_torch
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop
from jaxmarl_common.errors import InputError
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.sc2.replays import save_replays


class NewRun:
    launches = 0  # before this one

    def __init__(self, config: Config, results_dir: str | None, stack: contextlib.ExitStack) -> None:
        self._config, self._results_dir, self._stack = config, results_dir, stack
        if config.out:
            check_free(config.out)
        if config.out or results_dir:
            plain(config)  # which refuses what cannot be stored

    def check_engine(self, env: AnyEnvironment) -> None:
        """Any will do."""

    def open(self, loops: list[Loop], identity: dict[str, Any]) -> Opened:
        """Makes the folder before anything is compiled, so that a job that is ended meanwhile resumes."""
        config, opened = self._config, Opened(None, warm_start(self._config, loops))
        if place := config.out or self._results_dir:
            wanted = Path(place).expanduser().absolute()
            self._existing = next(path for path in (wanted, *wanted.parents) if path.exists())
            kernels = loops[0].kernel.instruction_set
            creating = RunFolder.create(config, loops[0].env, identity, self._results_dir, kernels)
            opened.folder = self._stack.enter_context(creating)
        return opened

    def give_up(self, folder: RunFolder) -> None:
        """For a run that is refused after it was opened."""
        self._stack.close()
        folder.discard(up_to=self._existing)


def run(config: Config, started: float, progress: bool, results_dir: str | None = None) -> TrainedRun:
    """Trains every member that has not finished.

    Args:
        started: the `time.time()` from which `wall_s` counts.
        results_dir: where to make a run folder if `config.out` names none. With neither, nothing is written.
    """
    envs, size = config.make_envs(), len(config.groups[0])
    require_no_idle_card()
    require_sinks(config)
    if config.save_model:
        import_torch()
    with contextlib.ExitStack() as stack:
        opening = Resumption(config, envs, stack) if config.resume else NewRun(config, results_dir, stack)
        if isinstance(opening, Resumption) and opening.has_finished:
            if progress:
                print(f"{opening.folder.path} has finished already", flush=True)
            return _export(
                _stored(
                    config,
                    config.make_env() if config.self_play else envs[0],
                    opening.folder,
                    opening.folder.rows(),
                )
            )
        pools = open_pools(config, envs, opening.launches, stack)
        opening.check_engine(envs[0])  # a host environment knows its version only now
        identity = identity_record(config, envs)  # before tracing, which may change the user's variables
        if datasets := load_datasets(config, envs):
            identity["identity"]["dataset"] = {name: dataset_digest(each) for name, each in datasets.items()}
            identity["clock"] = config.clock
        tasks = checked_tasks(config, envs, pools, datasets)
        loops = trained_loops(tasks)
        opened = opening.open(loops, identity)
        if progress:
            print(_headline(config, loops, size), flush=True)
        stack.enter_context(memory.advice_if_exhausted(loops[0], size))
        try:
            programs = [(task.loop, task.parts(config.last_point > 0)) for task in tasks]
            memory.require_room(programs, len(config.members), size, config.deterministic)
            if opened.folder:
                require_disk(config, loops, opened.folder.path)
        except InputError:
            if opened.folder:
                opening.give_up(opened.folder)
            raise

        stop, folder = stack.enter_context(stop_requests()), opened.folder
        trained = _train_groups(Run(config, tasks, opened, stop, started - opened.earlier_s), progress)
        if stop.is_set():
            print("interrupted" + (f": resume={folder.path} continues the run" if folder else ""), flush=True)
        elif folder and config.save_replay and config.backend == "sc2":
            replays = folder.path / "replays" / Path(config.env_args.get("replay_dir", "")).expanduser()
            for env, pool in zip(envs, filter(None, pools), strict=True):
                save_replays(pool, replays, config.env_args.get("replay_prefix") or env.name)
    env = config.make_env() if config.self_play else envs[0]
    if folder:
        return _export(_stored(config, env, folder, opened.rows))
    weights, origin = joined(trained), origin_of(config, env) | identity
    members, config = config.members[: len(weights.t_env)], config.without_episodes()
    return TrainedRun(
        config, env, members, weights, opened.rows, None, origin["identity"], origin, opened.kept
    )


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
            done.append(
                Group(run, index, members, start).train(Meter(show, run.config.t_max, run.config.clock))
            )
        if run.stop.is_set():
            break
    return done


def _stored(config: Config, env: AnyEnvironment, folder: RunFolder, rows: list[Row]) -> TrainedRun:
    weights = folder.weights()
    members = config.members[: len(weights.t_env)]
    return TrainedRun(
        config.without_episodes(),
        env,
        members,
        weights,
        rows,
        folder.path,
        folder.identity(),
        folder.provenance(),
        folder.kept_weights(),
    )


def _export(run: TrainedRun) -> TrainedRun:
    """Writes what `save_replay` and `save_model` ask for."""
    config, folder = run.config, run.folder
    if folder and config.save_replay and config.backend != "sc2":
        run.only(run.members[:1]).evaluator().watch(seed=0).save(folder / "replay.gif")
    if folder and config.save_model:
        for member in run.members:
            place, own = folder / "models" / file_name(str(member)), run.only([member])
            for then in (*map(own.at_step, own.kept_steps()), own):
                if not (place / str(then.weights.t_env[0])).exists():
                    then.export_pymarl(member, place)
    return run


def _headline(config: Config, loops: list[Loop], members: int) -> str:
    replay, devices = sum(size_in_bytes(loop.shapes.replay) for loop in loops), devices_for(members)
    episodes = f"replay {memory.pretty(replay * members)} ({memory.pretty(replay)} a seed)"
    if datasets := [loop.dataset for loop in loops if loop.dataset]:
        episodes = (
            f"dataset {sum(x.size for x in datasets):,} episodes ({memory.pretty(size_in_bytes(datasets))})"
        )
    seeds = f"seed {config.seed}" if config.seeds == 1 else f"seeds {config.seed}-{config.seed_list[-1]}"
    variants = f" x {len(config.members) // config.seeds} variants" if config.sweep else ""
    return (
        f"map {', '.join(loop.env.name for loop in loops)} | algo {config.label} ({config.preset})"
        f" | {seeds}{variants} | backend {config.backend} | device {len(devices)} x {devices[0].device_kind}"
        f" | {episodes}" + f" | {loops[0].kernel}" * (config.algo.learns and not loops[0].for_accelerator)
    )
