"""What the programs of a training run would ask of a GPU, as its compiler shows. These are not times."""

import concurrent.futures
import time
from typing import Any

import gpu_compiler
import harness
import jax
import jax.numpy as jnp
import numpy as np
from kernels import CompiledText, Counts

from jaxmarl.algorithms import Random
from jaxmarl.config.run_config import Config
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import pack
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Part, Program

PARTS: dict[str, Part] = {"collection": "collect", "update": "absorb", "test": "test", "start": "init"}
_GAMES, _BATCHES = 1024, 32


def counts(config: Config, device: jax.Device, longest: int, parts: list[str]) -> dict[str, Any]:
    """The counts for an iteration and for some parts, if the longest episode has that many steps."""
    seeds = len(config.groups[0])
    loop = Loop(config.make_env(), config.algo, config.test_nepisode, for_accelerator=True)
    program, algo = Program(loop, range(seeds), config.deterministic, devices=[device]), config.algo
    longest, updates = min(longest, loop.env.spec.episode_limit), algo.batch_size_run * algo.update_ratio
    rows = _rows(loop, seeds, longest)

    def compile_part(name: str, lowered: jax.stages.Lowered) -> tuple[Counts, dict[str, Any]]:
        begun = time.perf_counter()
        compiled = lowered.compile(gpu_compiler.OPTIONS)
        compile_s, sizes = time.perf_counter() - begun, compiled.memory_analysis()
        assert sizes
        # A loop within a step, such as a chain of explosions, is counted as going round once.
        trips = [updates, -(-rows // loop.layout.block)] if name == "update" else [longest + 1, 1]
        count = CompiledText(compiled.as_text() or "").count(trips)
        new_results = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
        arguments = sizes.argument_size_in_bytes - sizes.alias_size_in_bytes if name == "update" else 0
        working = 0 if name == "start" else new_results + arguments
        return count, _figures(count) | {
            "working_gigabytes": (sizes.temp_size_in_bytes + working) / 1e9,
            "compile_s": harness.figure(compile_s),
        }

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        jobs = {name: threads.submit(compile_part, name, program.lower(PARTS[name])) for name in parts}
    results = {name: job.result()[1] for name, job in jobs.items()}
    iteration = Counts(
        *map(sum, zip(jobs["collection"].result()[0], jobs["update"].result()[0], strict=True))
    )
    state, working = (
        seeds * size_in_bytes(loop.shapes),
        max(x["working_gigabytes"] for x in results.values()),
    )
    return {
        "map": loop.env.name,
        "algo": config.label,
        "seeds": seeds,
        "longest_episode": longest,
        "rows_in_an_update": rows,
        "iteration": _figures(iteration)
        | {"updates": updates, "kernels_per_update": round(iteration.kernels / updates)},
        **results,
        "memory": {
            "state_gigabytes": state / 1e9,
            "gigabytes": state / 1e9 + working,
            "estimate_gigabytes": seeds * memory.bytes_per_seed(loop) / 1e9,
        },
    }


def _figures(count: Counts) -> dict[str, Any]:
    return {
        "kernels": round(count.kernels),
        "round_trips": round(count.round_trips),
        "gigabytes": round(count.bytes_moved / 1e9, 2),
    }


def _rows(loop: Loop, seeds: int, longest: int) -> int:
    """The rows that an update goes through: those of the seed whose batch needs most, in a median update.

    The batches are drawn from episodes of random play, cut at `longest`.
    """
    size, random = loop.algo.batch_size, np.random.default_rng(0)
    if loop.layout.lanes == size:
        return longest + 1
    lengths = random.choice(_random_lengths(loop, longest), (_BATCHES * seeds, size))

    def rows(length: jax.Array) -> jax.Array:
        terminated = (length < longest) | (longest == loop.env.spec.episode_limit)
        episodes = Episodes(None, length, jnp.zeros((size, longest + 1)), length, terminated)
        return pack(episodes, loop.layout)[2].sum(0).max()

    worst_seed = jax.jit(jax.vmap(rows))(lengths).reshape(_BATCHES, seeds).max(1)
    return max(int(np.median(worst_seed)), longest + 1)


def _random_lengths(loop: Loop, longest: int) -> np.ndarray:
    """Played on the CPU: many games of a small map, or a few of a large one."""
    games = int(np.clip(_GAMES * (5 / loop.env.spec.n_agents) ** 2, 8, _GAMES))
    program = Program(Loop(loop.env, Random(batch_size_run=games), test_nepisode=1), [0])
    state = program.init()
    episodes = program.executable("collect")(program.loop.players(state), state.t_env)[0]
    return np.minimum(episodes.length, longest).ravel()
