"""Prints the simulator beside the real game on SMACv2, as tables. SOURCES.md describes DATA_DIR."""

import argparse
import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hpn
import jax
import jax.numpy as jnp
import numpy as np
from fidelity import evaluate, header, row
from jax import Array

from jaxmarl.algorithms import Random
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.smac.draws import Places
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import load_scenario

FEWEST_EPISODES = 20
_AT_ONCE = 16  # episodes; they all wait for the longest


class Pymarl3Places(Places):
    """pymarl3's copy of SMACv2 writes each surrounding group from the start of the list of points."""

    def surrounding(self, m: int, uniform: Array) -> Array:
        group, points = self.groups(m, uniform)
        covers = (group[:, None] == jnp.arange(4)).sum(0) > jnp.arange(m)[:, None]  # [enemies, groups]
        last = (covers * jnp.arange(4)).max(1)
        return points[last] * covers.any(1, keepdims=True)  # the others start at (0, 0)


def variant(name: str, differs: dict[str, Any]) -> SimEnv:
    """A scenario as some copy of SMACv2 has it. `differs` says how, in the words of random_policy.json."""
    scenario = load_scenario(name)
    assert scenario.draws and scenario.draws.places
    if differs.get("surrounded") == "pymarl3":
        places = Pymarl3Places(*dataclasses.astuple(scenario.draws.places))
        scenario = dataclasses.replace(scenario, draws=dataclasses.replace(scenario.draws, places=places))
    scenario = dataclasses.replace(
        scenario, episode_limit=differs.get("episode_limit", scenario.episode_limit)
    )
    return SimEnv(scenario, Flags(**{key: value for key, value in differs.items() if hasattr(Flags, key)}))


def random_play(data: Path, episodes: int) -> Iterator[str]:
    yield header(
        "Scenario", "Variant", "Episodes", "Return", "Game", "Length", "Game", "Within 10% or 2 s.e."
    )
    figures = json.loads((data / "random_policy.json").read_bytes())
    for label, runs in {"standard": figures, **figures["variants"]}.items():
        for name, kinds in runs["maps"].items():
            if (real := kinds["uniform"])["n_episodes"] < FEWEST_EPISODES:
                continue
            ours, cells, close = (
                evaluate(variant(name, runs.get("differs", {})), Random(), episodes),
                [],
                True,
            )
            for key, digits in (("return", 2), ("ep_length", 1)):
                mean, error = real[key]["mean"], real[key]["se"]
                cells += [f"{ours[f'{key}_mean']:.{digits}f}", f"{mean:.{digits}f} ± {error:.{digits}f}"]
                close &= abs(ours[f"{key}_mean"] - mean) <= max(0.1 * mean, 2 * error)
            yield row(name, label, real["n_episodes"], *cells, "yes" if close else "**no**")


def policies(data: Path, episodes: int) -> Iterator[str]:
    yield header("Policy", "Wins, %", "Game", "Length", "Game", "Allies lost", "Game")
    variants, gaps = json.loads((data / "random_policy.json").read_bytes())["variants"], []

    @functools.cache
    def player(name: str, label: str) -> Any:
        env = variant(name, variants[label]["differs"])

        def play_all(weights: hpn.Weights, keys: Array) -> dict[str, Array]:
            return jax.lax.map(functools.partial(hpn.play, env, weights), keys, batch_size=_AT_ONCE)

        return jax.jit(play_all)

    keys = jax.random.split(jax.random.key(0), -(-episodes // _AT_ONCE) * _AT_ONCE)
    for entry in json.loads((data / "policies" / "index.json").read_bytes()):
        weights, real = dict(np.load(data / "policies" / entry["file"])), entry["real"]
        hpn.check(weights)
        outcomes = player(entry["map"], entry["variant"])(weights, keys)
        ours = {key: float(np.mean(values)) for key, values in outcomes.items()}
        gaps.append(100 * abs(ours["win_rate"] - real["win_rate"]))
        scales = {"win_rate": 100, "ep_length": 1, "dead_allies": 1}
        cells = [f"{scale * side[key]:.1f}" for key, scale in scales.items() for side in (ours, real)]
        yield row(Path(entry["file"]).stem, *cells)
    yield f"\nMean absolute gap in win rate: **{np.mean(gaps):.1f} points**."


SECTIONS = {section.__name__: section for section in (policies, random_play)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--episodes", type=int, default=800)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    args = parser.parse_args()
    for name in ("random_policy.json", *["policies/index.json"] * ("policies" in args.sections)):
        if not (args.data / name).is_file():
            parser.error(f"{args.data / name} is missing")
    for name in args.sections:
        print(f"\n## {name}\n")
        for line in SECTIONS[name](args.data, args.episodes):
            print(line, flush=True)


if __name__ == "__main__":
    main()
