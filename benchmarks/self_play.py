"""Times an iteration of self-play beside an ordinary one, by turns. Both replays hold nearly random play."""

from typing import Any

import harness
from workloads import Training

CASES = {"3m:qmix": "paper", "2s3z:qmix": "paper", "2s3z:mappo": "yu"}  # with their presets
TURN_S = 0.7


def measure(case: str, seeds: int, rounds: int) -> dict[str, Any]:
    map_name, algo = case.split(":")
    ordinary, own = (
        Training(seeds, map=map_name, algo=algo, preset=CASES[case], self_play=x) for x in (False, True)
    )
    count = max(round(TURN_S / harness.seconds(lambda: ordinary.iterate(1))), 1)
    sides = (lambda: ordinary.iterate(count), count), (lambda: own.iterate(count), count)
    rates = harness.compare("iterations_per_s", rounds, *sides)
    states = [side.program.mesh.gather((side.state.t_env, side.state.episode)) for side in (ordinary, own)]
    lengths = [harness.figure(steps.sum() / episodes.sum()) for steps, episodes in states]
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
