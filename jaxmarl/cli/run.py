"""Trains an algorithm on a map, for many seeds at once."""

import argparse
import dataclasses
import sys
import time
from collections.abc import Sequence

import jax

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.cli.errors import guarded
from jaxmarl.cli.job import run_job
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import Translation, translate
from jaxmarl.config.presets import PRESETS
from jaxmarl.config.run_config import DERIVED, Config
from jaxmarl.runner.configuring import configure
from jaxmarl.storage.stored_settings import plain
from jaxmarl.storage.values import readable
from jaxmarl_common.errors import require
from jaxmarl_envs import map_names
from jaxmarl_envs.games import GAMES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"""Example: %(prog)s map=2s3z algo=qmix seeds=8 t_max=2e6 algo.lr=1e-3.
            'sweep.algo.lr=[3e-4,1e-3]' trains both rates in one program, and resume=DIR continues a run.
            Maps: {", ".join([*map_names(), *GAMES])}, SMACv2's such as protoss_5_vs_5, terran_10_vs_11 and
            zerg_20_vs_23, a scenario's .yaml file, microrts/<name>, a MicroRTS .xml file,
            a Gymnasium id, or the import path of an environment.
            Algorithms: {", ".join(ALGORITHMS)}, or the import path of a learner.
            Presets: {", ".join(PRESETS)}.""",
    )
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--show", action="store_true", help="print every setting with its value, and stop")
    parser.add_argument(
        "-m",
        "--multirun",
        action="store_true",
        help="a run for each combination, as in map=3m,8m algo=vdn,qmix; hydra/launcher= says where",
    )
    pymarl = parser.add_argument_group(
        "PyMARL's form", "--config=qmix --env-config=sc2 with backend=sim key=value"
    )
    pymarl.add_argument("--config", metavar="ALGORITHM")
    pymarl.add_argument("--env-config", metavar="NAME_OR_FILE")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:
        parser.error(f"{unknown[0]} is no option. Settings are written as key=value, Yu et al.'s too")
    # A command has spent seconds on imports. Its process may be older still, if a shell handed it over.
    started = time.time() - (time.thread_time() if arguments is None else 0)
    return guarded(lambda: _run(options, started))


def _run(options: argparse.Namespace, started: float) -> int:
    as_pymarl = options.config or options.env_config
    if options.multirun:
        from jaxmarl.cli.multirun import multirun

        require(not (as_pymarl or options.show), "--multirun takes key=value arguments only")
        return multirun(options.settings)
    if as_pymarl:
        command = translate(options.config, options.env_config, options.settings)
    else:
        command = Translation(parse_overrides(options.settings), [], "results")
    if command.wants_cpu:
        jax.config.update("jax_platforms", "cpu")
    config = configure(command.settings, idle="note" if as_pymarl else "refuse")
    for note in command.notes:
        print(f"note: {note}", file=sys.stderr)
    if options.show:
        config.make_envs()
        _show(config)
        return 0
    return run_job(config, started, command.results_dir)


def _show(config: Config) -> None:
    settings = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    settings = {key: value for key, value in settings.items() if key not in DERIVED} | {
        "algo": config.algo_name,
        "map": list(config.trained_maps) if config.other_maps else config.map,
    }
    settings |= {key: list(value) for key, value in settings.items() if isinstance(value, tuple)}
    settings |= {
        f"algo.{key}": value for key, value in readable(plain(config)["algo"]).items() if key != "name"
    }
    pool = settings.pop("pool")
    settings |= {f"pool.{key}": value for key, value in vars(pool).items() if config.backend != "sim"}
    for key, value in settings.items():
        print(f"{key}={'null' if value is None else value}")
