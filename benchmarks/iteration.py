"""Times one training iteration (an episode and an update, at the paper's settings) beside PyTorch PyMARL.

The peer is PyPI's pymarlzooplus, in an environment of its own, as one process for each core. Its episodes
have the lengths that ours have, and cost it nothing to simulate. The two sides take turns.
"""

import argparse
import dataclasses
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax

import jaxmarl_envs
from jaxmarl.algorithms import QMIX
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program

HERE = Path(__file__).parent
WARM_UP = 64  # iterations


def peer_python(folder: Path) -> Path:
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in (["torch==2.13.0", "numpy"], ["--no-deps", "pymarlzooplus==1.1.0"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        ready.touch()
    return python


def run_peers(peers: list[subprocess.Popen[str]], iterations: int) -> None:
    for peer in peers:
        print(iterations, file=peer.stdin, flush=True)
    for peer in peers:
        if not peer.stdout or peer.stdout.readline() != "done\n":
            raise RuntimeError("the peer stopped; its error is above")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", default="2s3z")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=9, help="turns for each side")
    parser.add_argument("--iterations", type=int, default=10, help="in each turn")
    parser.add_argument("--peer-env", type=Path, default=HERE.parent / ".venv-pymarl", help="made if missing")
    args = parser.parse_args()
    python = peer_python(args.peer_env)

    env = jaxmarl_envs.make(args.map)
    program = Program(Loop(env, QMIX(), test_nepisode=32), range(args.seeds))
    state = program.init()

    def ours(iterations: int) -> None:
        nonlocal state
        state = jax.block_until_ready(program.advance(state, 2**30, iterations))

    compile_s = seconds(lambda: ours(0))
    ours(WARM_UP)
    lengths = program.gather(state.replay.episodes.length)[:, :WARM_UP].ravel().tolist()
    command = [python, HERE / "peers" / "pymarl_iteration.py"]
    peers = [subprocess.Popen(command, stdin=-1, stdout=-1, text=True) for _ in program.devices]
    for peer in peers:
        print(json.dumps({**dataclasses.asdict(env.spec), "lengths": lengths}), file=peer.stdin)
    run_peers(peers, WARM_UP)

    our_ms, peer_ms = [], []
    for _ in range(args.rounds):
        our_ms.append(1e3 * seconds(lambda: ours(args.iterations)) / args.iterations / args.seeds)
        peer_ms.append(
            1e3 * seconds(lambda: run_peers(peers, args.iterations)) / args.iterations / len(peers)
        )
    for peer in peers:
        peer.communicate()
    ratios = [theirs / mine for mine, theirs in zip(our_ms, peer_ms, strict=True)]
    result = {
        "map": args.map,
        "seeds": args.seeds,
        "devices": f"{len(program.devices)} x {program.devices[0].device_kind}",
        "compile_s": round(compile_s, 1),
        "ms_per_seed": round(statistics.median(our_ms), 1),
        "peer_ms_per_seed": round(statistics.median(peer_ms), 1),
        "speed_up": round(statistics.median(ratios), 2),
        "speed_up_range": [round(min(ratios), 2), round(max(ratios), 2)],
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
