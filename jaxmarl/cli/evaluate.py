"""Tests a run's latest weights: each seed's win rate, with a 95% interval."""

import argparse
import functools
import json
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import scipy.stats

from jaxmarl import evaluation
from jaxmarl.cli.errors import guarded
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.members import Member
from jaxmarl.result import Result, load
from jaxmarl.training.metrics import WIN_RATE, Row
from jaxmarl.training.provenance import origin_of, place_of
from jaxmarl_envs.errors import require
from jaxmarl_envs.sc2.replays import save_replays


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Example: %(prog)s results/mmm2 backend=sc2 --episodes 256 --gif best.gif"
    )
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help="backend, env_args.*, pool.*, and an own map or agent",
    )
    parser.add_argument("--episodes", type=int, default=128, help="for each seed (default: %(default)s)")
    parser.add_argument("--seeds", type=int, nargs="+", help="which of the run's seeds (default: all)")
    parser.add_argument("--episode-seed", type=int, default=0, help="decides the episodes that are played")
    parser.add_argument("--gif", type=Path, metavar="FILE", help="draw one episode of the best seed")
    parser.add_argument("--replay", type=Path, metavar="DIR", help="save .SC2Replay files (backend=sc2)")
    parser.add_argument("--json", action="store_true", help="print every statistic, as a line for each seed")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _evaluate(options))


def _evaluate(options: argparse.Namespace) -> int:
    result = load(options.run, **parse_overrides(options.settings))
    config, env = result._config, result._env
    require(not options.replay or config.backend == "sc2", "--replay needs backend=sc2; --gif draws any map")
    require(not options.gif or hasattr(env, "draw"), f"{env.name} cannot be drawn")
    require(not options.gif or options.gif.parent.is_dir(), f"the folder of {options.gif} does not exist")
    require(set(options.seeds or ()) <= set(result.seeds), f"--seeds must be among {result.seeds}")
    index = np.flatnonzero([member.seed in (options.seeds or result.seeds) for member in result._members])
    params = jax.tree.map(lambda x: x[index], result._weights.params["agent"])
    keep = options.replay and functools.partial(save_replays, folder=options.replay, prefix=env.name)
    stats = evaluation.evaluate(
        env, config.algo, params, config.pool, options.episodes, options.episode_seed, keep
    )

    if not options.json:
        print(
            f"{config.label} on {place_of(origin_of(config, env))}, {options.episodes} episodes for each seed"
        )
    for i, row in zip(index.tolist(), stats, strict=True):
        print(_line(result, i, row, options))
    if options.gif:
        best = max(range(len(stats)), key=lambda i: (stats[i]["battle_won_mean"], stats[i]["return_mean"]))
        own = jax.tree.map(lambda x: x[best : best + 1], params)
        evaluation.watch(env, config.algo, own, config.pool, options.episode_seed).save(options.gif)
    return 0


def _line(result: Result, index: int, stats: Row, options: argparse.Namespace) -> str:
    member, step, wins = result._members[index], int(result._weights.t_env[index]), stats["battle_won_mean"]
    low, high = scipy.stats.binomtest(round(wins * options.episodes), options.episodes).proportion_ci(
        method="wilson"
    )
    diverged = any(row.get("diverged") and Member.of(row) == member for row in result.metrics)
    if options.json:
        where = origin_of(result._config, result._env) | {"t_env": step, "episodes": options.episodes}
        return json.dumps(
            member.fields | where | stats | {"battle_won_interval": [low, high], "diverged": diverged}
        )
    rate = f" win rate {wins:.1%} (95% interval {low:.1%} to {high:.1%})," * bool(
        wins or result._headline == WIN_RATE
    )
    remark = " (it diverged there; these are its last finite weights)" * diverged
    return f"{member} at step {step:,}:{rate} return {stats['return_mean']:.2f}{remark}"
