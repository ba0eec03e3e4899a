"""Steps a second of random play, with observations and masks, beside SMAX; and of SMAC's class."""

import argparse
import os
import re
import statistics
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import harness
import jax
import numpy as np
from peers.random_play import STEPS
from workloads import play_options, random_play

import jaxmarl_envs
from jaxmarl_envs.smac.races import RACES

CASES = ["2s3z:256", "27m_vs_30m:32", "protoss_5_vs_5:256", "protoss_20_vs_20:32"]
# SMAX's imitations of SMACv2 mix the races, and have no weapon that hits an area.
SMAX_NAMES = {f"{race}_{n}_vs_{n}": f"smacv2_{n}_units" for race in RACES for n in (5, 10, 20)}


def beside_smax(case: str, python: Path, args: argparse.Namespace) -> dict[str, Any]:
    map_name, games = case.split(":")[0], int(case.split(":")[1])
    ours = random_play(map_name, games)
    compile_s = harness.seconds(ours)
    setup = {
        "map": SMAX_NAMES.get(map_name, map_name),
        "games": games,
        "devices": jax.local_device_count(),
        "platform": jax.default_backend(),
        "options": play_options(),
    }
    with harness.peers(python, "random_play.py", setup) as peer:
        rates = harness.compare("steps_per_s", args.rounds, (ours, games * STEPS), (peer, games * STEPS))
    return {"map": map_name, "games": games, "compile_s": harness.figure(compile_s)} | rates


def smac_class(rounds: int, steps: int = 500) -> dict[str, Any]:
    env, random = jaxmarl_envs.StarCraft2Env(map_name="2s3z", seed=0), np.random.default_rng(0)

    def play() -> None:
        done = True
        for _ in range(steps):
            if done:
                env.reset()
            env.get_obs(), env.get_state()
            masks = np.array(env.get_avail_actions())
            done = env.step((masks * random.random(masks.shape)).argmax(1))[1]

    compile_s = harness.seconds(play)
    rate = statistics.median(harness.by_turns(rounds, (play, steps))[0])
    return {
        "class": "StarCraft2Env",
        "map": "2s3z",
        "compile_s": harness.figure(compile_s),
        "steps_per_s": round(rate),
    }


def main() -> None:
    parser = harness.parser(__doc__, peer="smax")
    parser.add_argument("cases", nargs="*", default=CASES, metavar="MAP:GAMES")
    args = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the two sides share a GPU
    cuda = [f"{d.name}=={d.version}" for d in distributions() if re.match("jax.cuda|nvidia", d.name)]
    python = harness.peer_python(args.peer_env, ["jaxmarl==0.2.0", f"jax=={jax.__version__}", *cuda])
    harness.record(
        [*(beside_smax(case, python, args) for case in args.cases), smac_class(args.rounds)], args.out
    )


if __name__ == "__main__":
    main()
