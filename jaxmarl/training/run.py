"""The host's side of a run: it calls the compiled loop in short stretches, and records what comes back."""

import contextlib
import itertools
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl.config import Config
from jaxmarl.hosted.launch import open_pool
from jaxmarl.hosted.trainer import HostTrainer
from jaxmarl.pymarl_checkpoint import import_torch
from jaxmarl.result import Result
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop
from jaxmarl.training.metrics import WIN_RATE, Row, episode_stats
from jaxmarl.training.program import Program
from jaxmarl.training.progress import Meter, progress_display
from jaxmarl.training.run_folder import RunFolder, check_free
from jaxmarl.training.trainer import Trainer
from jaxmarl.training.warm_start import warm_start
from jaxmarl_envs.contract import HostEnvironment
from jaxmarl_envs.errors import require
from jaxmarl_envs.sc2.replays import save_replays


def run(config: Config, started: float, progress: bool, results_dir: str | None = None) -> Result:
    """Trains every seed.

    Args:
        started: the `time.time()` from which `wall_s` counts.
        results_dir: where to make a run folder if `config.out` names none. With neither, nothing is written.
    """
    env = config.make_env()
    if config.out is not None:
        check_free(config.out)
    if config.save_model:
        import_torch()
    with contextlib.ExitStack() as stack:
        pool = None
        if isinstance(env, HostEnvironment):
            wanted = config.seeds * config.algo.batch_size_run
            pool = stack.enter_context(open_pool(env, config.pool, wanted, [config.seed], config.seeds))
        loop = Loop(env, config.algo, config.test_nepisode)
        memory.require_room(loop, config.seeds)
        start = warm_start(config, loop.shapes.learner.params) if config.checkpoint_path else None
        points = _test_points(config, 0 if start is None else int(start.t_env.max()))
        program = Program(loop, config.seed_list, config.deterministic)
        folder = (
            None if config.out is None and results_dir is None else RunFolder.create(config, env, results_dir)
        )
        if progress:
            print(_headline(config, program), flush=True)
        meter = Meter(stack.enter_context(progress_display(progress)), config.t_max)
        state = program.init() if start is None else program.restore(program.init(), *start)
        stop, rows = stack.enter_context(_stop_requests()), list[Row]()
        trainer = (
            HostTrainer(program, state, stop, pool, config.strict) if pool else Trainer(program, state, stop)
        )
        try:
            for until in points:
                _train(trainer, until, meter)
                new = _report(trainer, started, rows)
                rows += new
                if folder:
                    folder.append(new)
                sound = [row for row in new if not row.get("diverged")]
                if sound:
                    meter.win_rate = float(np.median([row[WIN_RATE] for row in sound]))
                    meter.update([row["t_env"] for row in sound], tested=True)
                if stop.is_set() or program.gather(trainer.state.diverged).all():
                    break
        finally:
            trainer.close()
            params = program.gather(trainer.state.learner.params)
            if folder:
                folder.save_weights(params)
        result = Result(config, env, rows, params, folder.path if folder else None)
        if folder and config.save_replay and pool:
            place = folder.path / "replays" / Path(config.env_args.get("replay_dir", "")).expanduser()
            save_replays(pool, place, config.env_args.get("replay_prefix") or env.name)
        elif folder and config.save_replay:
            result.policy().watch().save(folder.path / "replay.gif")
    for seed in result.seeds if folder and config.save_model else ():
        result.export_pymarl(f"{result.folder}/models/seed_{seed}", seed)
    return result


def _test_points(config: Config, start: int) -> Iterable[int]:
    """A test at once, at each later multiple of the interval, and at the end."""
    if config.evaluate or not config.t_max:
        return [0]
    require(start < config.t_max, f"the checkpoint is at step {start:,}: raise t_max, or add evaluate=true")
    interval = config.test_interval
    return itertools.chain(
        [0], range((start // interval + 1) * interval, config.t_max, interval), [config.t_max]
    )


def _headline(config: Config, program: Program) -> str:
    replay = memory.size_in_bytes(program.loop.shapes.replay)
    seeds = f"seed {config.seed}" if config.seeds == 1 else f"seeds {config.seed}-{config.seed_list[-1]}"
    return (
        f"map {program.loop.env.name} | algo {config.label} ({config.preset}) | {seeds}"
        f" | backend {config.backend} | device {len(program.devices)} x {program.devices[0].device_kind}"
        f" | replay {memory.pretty(replay * config.seeds)} ({memory.pretty(replay)} a seed)"
    )


def _train(trainer: Trainer, until: int, meter: Meter) -> None:
    while not trainer.stop.is_set():
        t_env, diverged = trainer.program.gather((trainer.state.t_env, trainer.state.diverged))
        if ((t_env >= until) | diverged).all():
            return
        trainer.advance(until)
        meter.update(trainer.program.gather(trainer.state.t_env)[~diverged].tolist(), tested=False)


def _report(trainer: Trainer, started: float, earlier: list[Row]) -> list[Row]:
    """Tests the seeds, returns a row for each that has moved on, and starts the sums afresh."""
    program, state, rows = trainer.program, trainer.state, []
    algo, latest = program.loop.algo, {row["seed"]: row for row in earlier}
    tests, small = trainer.test(), program.gather(state._replace(learner=None, replay=None))  # type: ignore[arg-type]
    if tests is None:
        return []
    for index, seed in enumerate(program.seeds):
        test, own = jax.tree.map(lambda x, index=index: x[index], (tests, small))
        if (
            seed in latest and latest[seed]["t_env"] == own.t_env
        ):  # it has stopped, or passed this point already
            continue
        row: Row = {"seed": seed, "t_env": int(own.t_env), "episode": int(own.episode)}
        row["wall_s"] = round(time.time() - started, 2)
        if own.diverged:
            print(f"seed {seed} diverged at step {own.t_env:,}: an update was not finite. It has stopped.")
            row["diverged"] = True
        else:
            if algo.learns:
                row["updates"] = int(own.updates)
            if hasattr(algo, "epsilon_start"):
                row["epsilon"] = float(algo.epsilon(own.t_env))
            if own.updates:
                row |= {name: float(value) for name, value in own.stats.items()}
            row |= episode_stats(own.sums) | episode_stats(test, "test_") | trainer.counts(index)
        rows.append(row)
    trainer.state = state._replace(sums=program.spread(jax.tree.map(np.zeros_like, small.sums)))
    return rows


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a request to test, save and stop. A second signal acts as usual.

    SIGTERM is passed on afterwards: it asked the whole program to end, not only this run.
    """
    stop, previous, received = threading.Event(), dict[signal.Signals, Any](), set[int]()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def request(number: int, _: Any) -> None:
        received.add(number)
        stop.set()
        restore()

    if threading.current_thread() is threading.main_thread():
        previous.update(
            {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
        )
    try:
        yield stop
    finally:
        restore()
    if received:
        print("interrupted: the run has stopped early", flush=True)
    if signal.SIGTERM in received:
        signal.raise_signal(signal.SIGTERM)
