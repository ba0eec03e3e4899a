"""How long a notebook waits, with nothing in the disk's cache: for a first run, a second, and larger maps."""

import tempfile
from pathlib import Path
from typing import Any

import flax.linen as nn
import harness
import jax
from jax import Array

import jaxmarl
from jaxmarl.config.run_config import resolve
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program

LARGEST = """
episode_limit: 200
allies: [{unit: marine, count: 128, at: [9, 16]}]
enemies: [{unit: marine, count: 128, at: [23, 16]}]
"""


class Weighted(nn.Module):
    @nn.compact
    def __call__(self, q: Array, team: jaxmarl.Team) -> Array:
        features = nn.relu(nn.Dense(64)(team.state))
        return abs(nn.Dense(len(q))(features)) @ q + nn.Dense(1)(features)[0]


def train_s(**settings: Any) -> float:
    """Two seeds on 2s3z, through their first updates and two tests."""
    return harness.seconds(lambda: jaxmarl.train("2s3z", seeds=2, t_max=2000, progress=False, **settings))


def prepare(map_name: str) -> None:
    config = resolve({"map": map_name})
    program = Program(Loop(config.make_env(), config.algo, config.test_nepisode), range(2))
    program.prepare("test", "absorb", "collect", "init")
    for part in ("test", "absorb", "collect", "init"):
        program.executable(part)


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    jax.config.update("jax_enable_compilation_cache", False)
    first = train_s()
    later = {
        "same_call": train_s(),
        "own_mixer": train_s(mixer=Weighted()),
        "narrower_qmix": train_s(mixing_embed_dim=16),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(largest := f"{folder}/largest.yaml").write_text(LARGEST)
        maps = {"27m_vs_30m": harness.seconds(lambda: prepare("27m_vs_30m"))}
        maps["128_vs_128"] = harness.seconds(lambda: prepare(largest))
    results = {
        "first_train_s": harness.figure(first),
        "share_of_the_first": {name: harness.figure(wait / first) for name, wait in later.items()},
        "making_and_compiling_s": {name: harness.figure(wait) for name, wait in maps.items()},
    }
    harness.record(results, args.out)


if __name__ == "__main__":
    main()
