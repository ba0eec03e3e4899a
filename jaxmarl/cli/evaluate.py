"""Tests a run's latest weights: each seed's win rate, with a 95% interval."""

import argparse
import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxmarl.api.matches import cross_play, versus
from jaxmarl.api.policy import Policy
from jaxmarl.cli.errors import guarded
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.config.members import Member
from jaxmarl.runner.loading import load_run
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.storage.metrics import WIN_RATE, Row, episode_stats, wilson_interval
from jaxmarl.storage.provenance import origin_of, place_of
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_common.errors import require
from jaxmarl_envs.sc2.replays import save_replays
from jaxmarl_envs.sim.opponents import OPPONENTS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Example: %(prog)s results/mmm2 backend=sc2 --episodes 256 --gif best.gif"
    )
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="key=value",
        help="backend, env_args.*, pool.*, another map or opponent, and your own agent or algo",
    )
    parser.add_argument("--episodes", type=int, default=128, help="for each seed (default: %(default)s)")
    parser.add_argument("--seeds", type=int, nargs="+", help="which of the run's seeds (default: all)")
    parser.add_argument("--step", type=float, help="test the weights that save_model_interval kept there")
    parser.add_argument("--episode-seed", type=int, default=0, help="decides the episodes that are played")
    parser.add_argument(
        "--opponents",
        nargs="*",
        metavar="NAME",
        help=f"test against each in turn (without names: {', '.join(OPPONENTS)})",
    )
    tables = parser.add_mutually_exclusive_group()
    for flag, what in (("--versus", "fight"), ("--cross-play", "form teams with")):
        tables.add_argument(
            flag, nargs="*", metavar="RUN", help=f"let the seeds {what} each other, and those of these runs"
        )
    parser.add_argument(
        "--heat-map", type=Path, metavar="FILE", help="where to draw that table (default: in RUN)"
    )
    parser.add_argument("--gif", type=Path, metavar="FILE", help="draw one episode of the best seed")
    parser.add_argument("--replay", type=Path, metavar="DIR", help="save .SC2Replay files (backend=sc2)")
    parser.add_argument("--json", action="store_true", help="print every statistic, as a line for each seed")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _evaluate(options))


def _evaluate(options: argparse.Namespace) -> int:
    settings = parse_overrides(options.settings)
    if options.versus is not None or options.cross_play is not None:
        _show_table(options, settings)
        return 0
    require(not options.heat_map, "--heat-map needs --versus or --cross-play")
    if options.opponents is None:
        runs = [load_run(options.run, settings)]
    else:
        require(not options.gif, "--gif draws one opponent: name it with env_args.opponent=")
        require(
            not {"opponent", "env_args.opponent"} & settings.keys(),
            "give either --opponents or env_args.opponent=",
        )
        names = options.opponents or OPPONENTS
        runs = [load_run(options.run, settings | {"env_args.opponent": name}) for name in names]
    for run in runs:
        run = run if options.step is None else run.at_step(options.step)
        require(len(run.config.maps) == 1 or not options.gif, "--gif draws one map: name it with map=")
        for part in (run, *map(run.playing, run.config.maps[1:])):
            _test(part, options)
    return 0


def _show_table(options: argparse.Namespace, settings: dict[str, Any]) -> None:
    from jaxmarl.reporting.heat_map import heat_map, interval_table

    require(options.opponents is None and not options.gif, "a table takes neither --opponents nor --gif")
    is_versus, policies = options.versus is not None, dict[str, Policy]()
    paths = list(dict.fromkeys([options.run, *(options.versus or options.cross_play or ())]))
    picture = (
        options.heat_map or Path(options.run, "versus.png" if is_versus else "cross_play.png").expanduser()
    )
    first: TrainedRun | None = None
    names = [os.path.basename(os.path.abspath(path)) for path in paths]
    for path, name in zip(paths, names if len(set(names)) == len(names) else paths, strict=True):
        folder = RunFolder.open(path)
        own_code = {*folder.code_settings(), *["algo"] * ("learner" in folder.stored())}
        unused = {"algo", *MODULE_KEYS} - own_code  # the user's code is for the runs that had some
        run = load_run(
            path,
            {k: x for k, x in settings.items() if k.removeprefix("algo.").partition(".")[0] not in unused},
        )
        first = first or run
        run = run if options.step is None else run.at_step(options.step)
        for member in run.members:
            if member.seed in (options.seeds or [member.seed]):
                policies[f"{name}, " * (len(paths) > 1) + str(member)] = Policy(run.only([member]))
    require(policies, f"no run has any of the seeds {options.seeds}")
    require(picture.parent.is_dir(), f"the folder of {picture} does not exist")
    require(picture.suffix.lower() in (".png", ".pdf", ".svg"), f"{picture} must end in .png, .pdf or .svg")
    table = (versus if is_versus else cross_play)(
        policies, options.episodes, options.episode_seed, intervals=True
    )
    assert first
    origin = origin_of(first.config, first.env) | ({"opponent": "default"} if is_versus else {})
    what = (
        "How often the row beats the column"
        if is_versus
        else "The win rate of the row's and the column's agents together"
    )
    title = f"{what}, on {place_of(origin)}, in {options.episodes} episodes"
    if options.json:
        print(json.dumps({name: table[name].to_dict("index") for name in ("win_rate", "low", "high")}))
    else:
        print(f"{interval_table(table, title).markdown()}\nheat map: {picture}")
    heat_map(table, title).savefig(picture, dpi=200)


def _test(run: TrainedRun, options: argparse.Namespace) -> None:
    config, env, seeds = run.config, run.env, sorted({member.seed for member in run.members})
    require(not options.replay or config.backend == "sc2", "--replay needs backend=sc2; --gif draws any map")
    require(not options.gif or hasattr(env, "draw"), f"{env.name} cannot be drawn")
    require(not options.gif or options.gif.parent.is_dir(), f"the folder of {options.gif} does not exist")
    require(set(options.seeds or ()) <= set(seeds), f"--seeds must be among {seeds}")
    members = [member for member in run.members if member.seed in (options.seeds or seeds)]
    keep = options.replay and functools.partial(save_replays, folder=options.replay, prefix=env.name)
    sums = run.only(members).evaluator().sums(options.episodes, options.episode_seed, keep)
    stats = [episode_stats(own) for own in sums]

    if not options.json:
        here, trained = place_of(origin_of(config, env)), place_of(run.origin)
        remark = f"; it was trained on {trained}" * (trained != here)
        print(f"{config.label} on {here}, {options.episodes} episodes for each seed{remark}")
    for member, row in zip(members, stats, strict=True):
        print(_line(run, member, row, options), flush=True)
    if options.gif:
        best = max(range(len(stats)), key=lambda i: (stats[i]["battle_won_mean"], stats[i]["return_mean"]))
        run.only([members[best]]).evaluator().watch(options.episode_seed).save(options.gif)


def _line(run: TrainedRun, member: Member, stats: Row, options: argparse.Namespace) -> str:
    step, wins = int(run.weights.t_env[run.members.index(member)]), stats["battle_won_mean"]
    low, high = wilson_interval(round(wins * options.episodes), options.episodes)
    diverged = any(row.get("diverged") and Member.of(row) == member for row in run.rows)
    if options.json:
        where = origin_of(run.config, run.env) | {"t_env": step, "episodes": options.episodes}
        return json.dumps(
            member.fields | where | stats | {"battle_won_interval": [low, high], "diverged": diverged}
        )
    rate = f" win rate {wins:.1%} (95% interval {low:.1%} to {high:.1%})," * bool(
        wins or run.headline == WIN_RATE
    )
    remark = " (it diverged there; these are its last finite weights)" * diverged
    unit = run.config.clock.removesuffix("s")
    return f"{member} at {unit} {step:,}:{rate} return {stats['return_mean']:.2f}{remark}"
