"""Prints the simulator beside the real game, as Markdown tables. docs/fidelity.md describes DATA_DIR."""

import argparse
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import recordings

import jaxmarl_envs
from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.evaluation import Evaluator
from jaxmarl.algorithms import IQL, Algorithm, Random
from jaxmarl.data.trees import stacked
from jaxmarl.networks.torch_layout import from_state_dict
from jaxmarl.storage.metrics import episode_stats
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.sim.env import SimEnv

HEAVY_TAILED = ("3s_vs_5z", "2s_vs_1sc")  # random agents may wander out of sight until the time limit
WINDOWS = {"1-4": slice(1, 5), "5-8": slice(5, 9), "9-16": slice(9, 17), "17-32": slice(17, 33)}


@functools.cache
def make(name: str) -> SimEnv:
    env = jaxmarl_envs.make(name)
    assert isinstance(env, SimEnv)
    return env


def evaluate(env: Any, algo: Algorithm, episodes: int, weights: Path | None = None) -> dict[str, float]:
    params = algo.agents(env.spec).init(jax.random.key(0))
    if weights:
        state = {name.replace("_", ".", 1): array for name, array in np.load(weights).items()}
        params = from_state_dict(state, params, weights.name)
    acting = stacked([ActingState({}, {"agent": params})])
    return episode_stats(Evaluator(env, algo, acting, PoolSettings()).sums(episodes, seed=0)[0])


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*cells: str) -> str:
    return row(*cells) + "\n" + "|---" * len(cells) + "|"


def random_play(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Map", "Return", "Game", "Within 10% or 2 s.e.", "Length", "Game", "Within 15%")
    for name, figures in json.loads((data / "random_policy.json").read_bytes())["maps"].items():
        if name not in maps or not figures.get("uniform"):
            continue
        ours = evaluate(make(name), Random(), episodes)
        real, length = figures["uniform"]["return"], figures["uniform"]["ep_length"]["mean"]
        close = abs(ours["return_mean"] - real["mean"]) <= max(0.1 * real["mean"], 2 * (real["se"] or 0))
        as_long = "yes" if abs(ours["ep_length_mean"] - length) <= 0.15 * length else "**no**"
        yield row(
            name,
            f"{ours['return_mean']:.2f}",
            f"{real['mean']:.2f}" + (f" ± {real['se']:.2f}" if real["se"] else ""),
            "yes" if close else "**no**",
            f"{ours['ep_length_mean']:.1f}",
            f"{length:.1f}",
            "not judged" if name in HEAVY_TAILED else as_long,
        )


def policies(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Policy", "Wins, %", "Game", "Return", "Game", "Length", "Game")
    gaps = []
    for entry in json.loads((data / "policies" / "index.json").read_bytes()):
        if entry["map"] not in maps:
            continue
        algo = IQL(obs_last_action=entry["obs_last_action"], obs_agent_id=entry["obs_agent_id"])
        ours, real = (
            evaluate(make(entry["map"]), algo, episodes, data / "policies" / entry["file"]),
            entry["real"],
        )
        cells = []
        for key, name, scale in (
            ("battle_won", "win_rate", 100),
            ("return", "return", 1),
            ("ep_length", "ep_length", 1),
        ):
            cells += [
                f"{scale * ours[f'{key}_mean']:.1f}",
                f"{scale * real[name]:.1f}" if name in real else "",
            ]
        if "win_rate" in real:
            gaps.append(100 * abs(ours["battle_won_mean"] - real["win_rate"]))
        yield row(Path(entry["file"]).stem, *cells)
    if gaps:
        yield f"\nMean absolute gap in win rate, over {len(gaps)} policies: **{np.mean(gaps):.1f} points**."


def orders(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header(
        "Recording",
        *(f"Steps {w}" for w in WINDOWS),
        "First death, game",
        "Ours is later by",
        "Absolute error",
    )
    index = json.loads((data / "replays" / "index.json").read_bytes())
    sources = [
        ("3m", path, recordings.read_trajectories) for path in (data / "trajectories").glob("3m_*.npz")
    ]
    sources += [(entry["map"], data / "replays" / entry["file"], recordings.read_replay) for entry in index]
    for name, path, read in sorted(sources, key=lambda source: source[1].name):
        if name in maps:
            recording = read(path, make(name))
            places, deaths = jax.jit(functools.partial(recordings.simulate, make(name), recording))()
            drift = recordings.drift(recording, np.array(places), np.array(deaths), list(WINDOWS.values()))
            yield row(
                path.stem,
                *(f"{x:.2f}" for x in drift["position"]),
                *(f"{x:.0f}" for x in drift["first_death"]),
            )


def heuristic(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Map", "Wins, %", "Paper (second-hand)")
    for name, table in json.loads((data / "paper_results.json").read_bytes())["smac_table2"]["maps"].items():
        if name in maps and table["heuristic"] is not None:
            ours = evaluate(make(name, heuristic_ai=True), Random(), episodes)
            yield row(name, f"{100 * ours['battle_won_mean']:.0f}", table["heuristic"])


SECTIONS = {section.__name__: section for section in (policies, random_play, orders, heuristic)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--maps", nargs="+", choices=jaxmarl_envs.map_names(), default=jaxmarl_envs.map_names()
    )
    args = parser.parse_args()
    for file in ("random_policy.json", "policies/index.json", "replays/index.json", "paper_results.json"):
        if not (args.data / file).is_file():
            parser.error(f"{args.data / file} is missing")
    for name in args.sections:
        print(f"\n## {name}\n")
        for line in SECTIONS[name](args.data, args.episodes, args.maps):
            print(line, flush=True)


if __name__ == "__main__":
    main()
