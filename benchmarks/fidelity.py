"""Prints the simulator beside the real game, as Markdown tables. SOURCES.md describes DATA_DIR."""

import argparse
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import one_step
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
from jaxmarl_envs.sim.options import data_version

HEAVY_TAILED = ("3s_vs_5z", "2s_vs_1sc")  # random agents may wander out of sight until the time limit
PAPER_VERSION = "4.6"
# The heuristic's win rates in Table 2 of Samvelyan et al. (2019), in percent.
HEURISTIC_WINS = {"2s3z": 90, "1c3s5z": 81, "bane_vs_bane": 43, "3s5z": 42, "10m_vs_11m": 12}
HEURISTIC_WINS |= dict.fromkeys(("2s_vs_1sc", "2c_vs_64zg", "5m_vs_6m", "3s_vs_5z", "3s5z_vs_3s6z"), 0)
HEURISTIC_WINS |= dict.fromkeys(("6h_vs_8z", "27m_vs_30m", "MMM2", "corridor"), 0)
HELD_OUT = "_n2"  # the ending of the policies that are never played while rules are chosen
ALLIES = {"2c_vs_64zg": "2c_vs_64zg", "MMM2": "MMM2", "3s_vs_4z": "3s_vs_4z", "2s3z": "2s3z_untrained"}
FOLLOWED_EPISODES = 300
WINDOWS = {"1-4": slice(1, 5), "5-8": slice(5, 9), "9-16": slice(9, 17), "17-32": slice(17, 33)}


@functools.cache
def make(name: str, recorded_on: str | None = None) -> SimEnv:
    """With the data of the version that a recording was made on, or else with the default's."""
    env = jaxmarl_envs.make(name, game_version=data_version(recorded_on))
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
    gaps, index = {}, json.loads((data / "policies" / "index.json").read_bytes())
    for entry in sorted(index, key=lambda entry: entry["file"]):
        if entry["map"] not in maps:
            continue
        algo = IQL(obs_last_action=entry["obs_last_action"], obs_agent_id=entry["obs_agent_id"])
        ours, real = (
            evaluate(
                make(entry["map"], entry.get("sc2_version")),
                algo,
                episodes,
                data / "policies" / entry["file"],
            ),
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
        policy = Path(entry["file"]).stem
        if "win_rate" in real:
            gaps[policy] = 100 * abs(ours["battle_won_mean"] - real["win_rate"])
        yield row(policy, *cells)
    held_out = [gap for policy, gap in gaps.items() if policy.endswith(HELD_OUT)]
    for which, among in (("all", list(gaps.values())), ("the held-out", held_out)):
        if among:
            yield f"\nMean gap in win rate, over {which} {len(among)}: **{np.mean(among):.1f} points**."


def orders(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header(
        "Recording",
        *(f"Steps {w}" for w in WINDOWS),
        "First death, game",
        "Ours is later by",
        "Absolute error",
    )
    index = json.loads((data / "replays" / "index.json").read_bytes())
    sources = [("3m", path, None) for path in (data / "trajectories").glob("3m_*.npz")]
    sources += [(entry["map"], data / "replays" / entry["file"], entry.get("sc2_version")) for entry in index]
    for name, path, version in sorted(sources, key=lambda source: source[1].name):
        if name in maps:
            env = make(name, version)
            recording = (recordings.read_trajectories if path.suffix == ".npz" else recordings.read_replay)(
                path, env
            )
            places, deaths = jax.jit(functools.partial(recordings.simulate, env, recording))()
            drift = recordings.drift(recording, np.array(places), np.array(deaths), list(WINDOWS.values()))
            yield row(
                path.stem,
                *(f"{x:.2f} ({y:.2f})" for x, y in zip(drift["position"], drift["held_out"], strict=True)),
                *(f"{x:.0f}" for x in drift["first_death"]),
            )


def heuristic(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Map", "Wins, %", "Paper")
    for name, wins in HEURISTIC_WINS.items():
        if name in maps:
            ours = evaluate(
                jaxmarl_envs.make(name, heuristic_ai=True, game_version=PAPER_VERSION), Random(), episodes
            )
            yield row(name, f"{100 * ours['battle_won_mean']:.0f}", wins)


def fights(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header(
        "Steps in contact", "Unexplained", "Hits on agents, ours / game", "Enemies' walking, ours / game"
    )
    if "3m" in maps:
        env = make("3m")
        found = one_step.fights(
            env, recordings.read_trajectories(data / NEEDS[fights], env, FOLLOWED_EPISODES)
        )
        yield row(f"{found.steps:,}", f"{found.unexplained:.1%}", f"{found.hits:.3f}", f"{found.walking:.3f}")


def walking(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Situations", "Steps", "Error, weighted", "Error, unweighted")
    if "10m_vs_11m" in maps:
        walks = one_step.walks(make("10m_vs_11m"), data / NEEDS[walking])
        for name, among in (("Fitted on", ~walks.held_out), ("Held out", walks.held_out)):
            yield row(
                name, among.sum(), f"{walks.mean(among):.3f}", f"{walks.mean(among, weighted=False):.3f}"
            )


def allies(data: Path, episodes: int, maps: list[str]) -> Iterator[str]:
    yield header("Recording", "Moves", "Error", "Held-out moves", "Error")
    for name, recording in ALLIES.items():
        if name in maps:
            walks = one_step.allies(make(name), data / "allies" / f"{recording}_allies.npz")
            parts = ~walks.held_out, walks.held_out
            cells = [(np.isfinite(walks.error[part]).sum(), f"{walks.mean(part):.3f}") for part in parts]
            yield row(recording, *cells[0], *cells[1])


NEEDS = {
    policies: "policies/index.json",
    random_play: "random_policy.json",
    fights: "trajectories/3m_qmix_medium.npz",
    walking: "crowds/walking_marines.npz",
    allies: "allies",
    orders: "replays/index.json",
    heuristic: ".",
}
SECTIONS = {section.__name__: section for section in NEEDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--maps", nargs="+", choices=jaxmarl_envs.map_names(), default=jaxmarl_envs.map_names()
    )
    args = parser.parse_args()
    for name in args.sections:
        if not (path := args.data / NEEDS[SECTIONS[name]]).exists():
            parser.error(f"{path} is missing, and the section {name} needs it; --sections chooses others")
    for name in args.sections:
        print(f"\n## {name}\n")
        for line in SECTIONS[name](args.data, args.episodes, args.maps):
            print(line, flush=True)


if __name__ == "__main__":
    main()
