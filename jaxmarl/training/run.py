"""The host's side of a run: it calls the compiled loop in short stretches, and records what comes back."""

import contextlib
import itertools
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from jaxmarl.config import Config
from jaxmarl.pymarl_checkpoint import import_torch
from jaxmarl.result import Result
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.metrics import WIN_RATE, Row, episode_stats
from jaxmarl.training.program import Program
from jaxmarl.training.progress import Meter, progress_display
from jaxmarl.training.run_folder import RunFolder, check_free
from jaxmarl.training.warm_start import warm_start
from jaxmarl_envs.errors import require

_STRETCH_S = 2.0  # between returns to the host. It has no effect on results.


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

    rows: list[Row] = []
    with progress_display(progress) as show:
        state, meter = program.init(), Meter(show, config.t_max)
        state = state if start is None else program.restore(state, *start)
        with _stop_requests() as stop:
            stretches = _Stretches(program, meter, stop)
            for until in points:
                state, new = _report(program, stretches.train(state, until), started, rows)
                rows += new
                if folder:
                    folder.append(new)
                sound = [row for row in new if not row.get("diverged")]
                if sound:
                    meter.win_rate = float(np.median([row[WIN_RATE] for row in sound]))
                    meter.update([row["t_env"] for row in sound], tested=True)
                if stop.is_set() or program.gather(state.diverged).all():
                    break
            params = program.gather(state.learner.params)
            if folder:
                folder.save_weights(params)
    result = Result(config, env, rows, params, folder.path if folder else None)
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


class _Stretches:
    """Sizes each call of the compiled loop so that the bar moves and Ctrl-C is heard."""

    def __init__(self, program: Program, meter: Meter, stop: threading.Event) -> None:
        self._program, self._meter, self._stop, self._rollouts = program, meter, stop, 1

    def train(self, state: TrainState, until: int) -> TrainState:
        t_env, diverged = self._program.gather((state.t_env, state.diverged))
        while ((t_env < until) & ~diverged).any() and not self._stop.is_set():
            begun = time.perf_counter()
            state = self._program.advance(state, until, self._rollouts)
            t_env, diverged = self._program.gather((state.t_env, state.diverged))
            fits = self._rollouts * _STRETCH_S / (time.perf_counter() - begun)
            self._rollouts = int(np.clip(fits, 1, min(2 * self._rollouts, 2**20)))
            if not diverged.all():
                self._meter.update(t_env[~diverged].tolist(), tested=False)
        return state


def _report(
    program: Program, state: TrainState, started: float, earlier: list[Row]
) -> tuple[TrainState, list[Row]]:
    """Tests the seeds, returns a row for each that has moved on, and starts the sums afresh."""
    algo, rows = program.loop.algo, []
    latest = {row["seed"]: row for row in earlier}
    tests, small = program.test(state), program.gather(state._replace(learner=None, replay=None))  # type: ignore[arg-type]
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
            row |= episode_stats(own.sums) | episode_stats(test, "test_")
        rows.append(row)
    return state._replace(sums=program.spread(jax.tree.map(np.zeros_like, small.sums))), rows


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
