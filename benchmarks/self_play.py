"""Times an iteration of self-play beside an ordinary one, by turns.

An untrained team seldom finds another, so its episodes are longer than those against SMAC's script, which
marches. A `trained` case starts both sides from one policy that self-play has trained.
"""

from typing import Any

import harness
from workloads import Training

import jaxmarl

CASES = ("2s3z:qmix:trained", "3m:qmix:trained", "2s3z:qmix", "3m:qmix", "2s3z:mappo")
TURN_S = 0.7


def measure(case: str, seeds: int, rounds: int) -> dict[str, Any]:
    map_name, algo, *is_trained = case.split(":")
    settings, start = {"map": map_name, "algo": algo, "preset": "yu" if algo == "mappo" else "paper"}, None
    if is_trained:
        start = jaxmarl.train(map_name, algo, preset="fast", self_play=True, t_max=150_000, progress=False)
    ordinary, own = (Training(seeds, False, start, self_play=x, **settings) for x in (False, True))
    count = max(round(TURN_S / harness.seconds(lambda: ordinary.iterate(1))), 1)
    sides = (lambda: ordinary.iterate(count), count), (lambda: own.iterate(count), count)
    rates = harness.compare("iterations_per_s", rounds, *sides)
    stored = [side.program.mesh.gather(side.state.replay.episodes.length) for side in (ordinary, own)]
    lengths = [harness.figure(each[each > 0].mean()) for each in stored]
    return {
        "case": case,
        "cost": rates["speed_up"],
        "cost_range": rates["speed_up_range"],
        "lengths": lengths,
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=9, help="turns for each side")
    args = parser.parse_args()
    harness.record([measure(case, args.seeds, args.rounds) for case in CASES], args.out)


if __name__ == "__main__":
    main()
