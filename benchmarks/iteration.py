"""Times training iterations (a rollout and an update, at the paper's settings) beside PyTorch PyMARL.

The peer is PyPI's pymarlzooplus, as one process for each core. Its episodes have the lengths that ours
have, and cost it nothing to simulate. `mappo` runs with `preset=yu`. It and `mat` have peers in `peers/`.
A case may end in a variant: `own_mixer` is QMIX's mixer as a user would write it in Flax, `jax` turns the CPU
kernel off, and `trained` first trains a policy, whose episodes have fewer dead agents than random play has.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import flax.linen as nn
import harness
from jax import Array
from workloads import Training

import jaxmarl

CASES = ["2s3z:qmix", "2s3z:qmix:own_mixer", "2s3z:qmix:jax", "2s3z:qmix:trained", "3m:qmix", "MMM2:qmix"]
CASES += ["27m_vs_30m:qmix", "2s3z:coma", "2s3z:qtran", "2s3z:mappo", "2s3z:mat"]
TURN_S = 0.7  # of ours


class OwnMixer(nn.Module):
    """It has the layers of the peer's mixer."""

    @nn.compact
    def __call__(self, q: Array, team: jaxmarl.Team) -> Array:
        def two_layers(width: int, outputs: int) -> Array:
            return nn.Dense(outputs)(nn.relu(nn.Dense(width)(team.state)))

        first = abs(two_layers(64, 32 * len(q))).reshape(len(q), 32)
        hidden = nn.elu(q @ first + nn.Dense(32)(team.state))
        return hidden @ abs(two_layers(64, 32)) + two_layers(32, 1)[0]


VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    "own_mixer": {"mixer": OwnMixer()},
    "jax": {"cpu_kernels": False},
    "trained": {},
}


def measure(case: str, python: Path, args: argparse.Namespace) -> dict[str, Any]:
    map_name, algo, variant = (*case.split(":"), "")[:3]
    start = None
    if variant == "trained":
        start = jaxmarl.train(map=map_name, algo=algo, preset="fast", progress=False)
    preset = "yu" if algo == "mappo" else "paper"
    ours = Training(args.seeds, start=start, map=map_name, algo=algo, preset=preset, **VARIANTS[variant])
    program, settings = ours.program, ours.loop.algo
    count = max(round(TURN_S / harness.seconds(lambda: ours.iterate(1))), 1)
    lengths = program.mesh.gather(ours.state.replay.episodes.length)
    setup = dataclasses.asdict(ours.loop.env.spec) | {"algo": algo, "iterations": count}
    setup |= {"games": settings.batch_size_run, "batch_size": settings.batch_size}
    setup |= {"lengths": lengths[lengths > 0].tolist()}
    setup |= {"epochs": getattr(settings, "epochs", None)}
    cores, script = len(program.mesh.devices), algo if algo in ("mappo", "mat") else "pymarl"
    with harness.peers(python, f"{script}_iteration.py", setup, cores) as peer:
        sides = (lambda: ours.iterate(count), count * args.seeds), (peer, count * cores)
        rates = harness.compare("iterations_per_s", args.rounds, *sides)
    return {
        "map": map_name,
        "algo": algo,
        "variant": variant,
        "cpu_kernels": ours.loop.kernel.instruction_set,
        "mean_length": harness.figure(lengths[lengths > 0].mean()),
        "seeds": args.seeds,
        "compile_s": ours.compile_s,
    } | rates


def main() -> None:
    parser = harness.parser(__doc__, peer="pymarl")
    parser.add_argument(
        "cases", nargs="*", default=CASES, metavar="MAP:ALGO[:VARIANT]", help="qmix, coma, qtran, mappo, mat"
    )
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    python = harness.peer_python(
        args.peer_env, ["torch==2.13.0", "numpy"], ["--no-deps", "pymarlzooplus==1.1.0"]
    )
    harness.record([measure(case, python, args) for case in args.cases], args.out)


if __name__ == "__main__":
    main()
