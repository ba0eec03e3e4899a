"""Trains an algorithm on a map, for many seeds at once."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Sequence

import psutil

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import Translation, translate
from jaxmarl.config import Config, resolve
from jaxmarl.presets import PRESETS
from jaxmarl.result import Result
from jaxmarl.training.run import run
from jaxmarl_envs import InputError, PoolError, map_names
from jaxmarl_envs.games import GAMES

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"""Example: %(prog)s map=2s3z algo=qmix seeds=8 t_max=2e6 algo.lr=1e-3.
            Maps: {", ".join([*map_names(), *GAMES])}, or a scenario's .yaml file.
            Algorithms: {", ".join(ALGORITHMS)}. Presets: {", ".join(PRESETS)}.""",
    )
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--show", action="store_true", help="print every setting with its value, and stop")
    pymarl = parser.add_argument_group(
        "PyMARL's form", "--config=qmix --env-config=sc2 with backend=sim key=value"
    )
    pymarl.add_argument("--config", metavar="ALGORITHM")
    pymarl.add_argument("--env-config", metavar="sc2")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    sys.path.append(os.getcwd())  # for a user's own modules
    try:
        if options.config or options.env_config:
            command = translate(options.config, options.env_config, options.settings)
        else:
            command = Translation(parse_overrides(options.settings), [], "results")
        config = resolve(command.settings)
        for note in command.notes:
            print(f"note: {note}", file=sys.stderr)
        if options.show:
            config.make_env()
            _show(config)
            return 0
        result = run(config, psutil.Process().create_time(), progress=True, results_dir=command.results_dir)
    except (InputError, PoolError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    if not result.metrics:
        return _INTERRUPTED
    _conclude(result)
    if any(row.get("diverged") for row in result.metrics):
        return _FAILED
    return _INTERRUPTED if min(result.final("t_env").values()) < config.t_max and not config.evaluate else 0


def _show(config: Config) -> None:
    settings = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    settings["algo"] = settings.pop("algo_name")
    settings |= {f"algo.{key}": value for key, value in vars(config.algo).items()}
    pool = settings.pop("pool")
    settings |= {f"pool.{key}": value for key, value in vars(pool).items() if config.backend != "sim"}
    for key, value in settings.items():
        print(f"{key}={'null' if value is None else value}")


def _conclude(result: Result) -> None:
    from matplotlib.figure import Figure

    assert result.folder
    figure, picture = Figure(figsize=(6, 4), layout="constrained"), result.folder / "curve.png"
    result.plot(ax=figure.subplots())
    figure.savefig(picture, dpi=150)
    print(f"{result}\nlearning curve: {picture}\nrun folder: {result.folder}")
