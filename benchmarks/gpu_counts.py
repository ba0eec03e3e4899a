"""What the programs of a training run would ask of a GPU, as its compiler shows. These are not times."""

import concurrent.futures
import time
from typing import Any

import harness
import jax
import jax.numpy as jnp
import numpy as np
from kernels import CompiledText, Counts

from jaxmarl.algorithms import PQN, Random
from jaxmarl.algorithms.ppo import PPO
from jaxmarl.config.run_config import Config
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import pack
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.devices import UNTUNED
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Part, Program

PARTS: dict[str, Part] = {"collection": "collect", "update": "absorb", "test": "test", "start": "init"}
_GAMES, _BATCHES = 1024, 32


def counts(config: Config, device: jax.Device, longest: int) -> dict[str, Any]:
    """The counts for an iteration and for each program, if the longest episode has that many steps."""
    seeds = len(config.groups[0])
    loop = Loop(config.make_envs()[0], config.algo, config.test_nepisode, for_accelerator=True)
    program, algo = Program(loop, range(seeds), config.deterministic, devices=[device]), config.algo
    longest = min(longest, loop.env.spec.episode_limit)
    updates = algo.batch_size_run * getattr(loop.feed, "updates_per_episode", 1 / loop.feed.batch_size)
    lengths = _batches(loop, seeds, longest)
    rows, scopes = _rows(loop, lengths, longest), _blocks_of_chunks(loop, lengths)
    # A loop within a step, such as a chain of explosions, is counted as going round once.
    trips = {name: list[float]([longest + 1, 1]) for name in PARTS}
    if loop.feed.steps:
        updates, rounds = 1, -(-_of_the_worst_seed((lengths > 0).sum(-1)) // algo.batch_size_run)
        trips["collection"].insert(0, rounds)
    trips["update"] = [updates, -(-rows // loop.layout.block)]

    analyses = dict[Part, Any]()

    def compile_part(name: str, lowered: jax.stages.Lowered) -> tuple[Counts, dict[str, Any]]:
        begun = time.perf_counter()
        compiled = lowered.compile(UNTUNED)  # nothing can be tuned without a card
        compile_s, sizes = time.perf_counter() - begun, compiled.memory_analysis()
        assert sizes
        count = CompiledText(compiled.as_text() or "").count(trips[name], scopes)
        analyses[PARTS[name]] = sizes
        return count, _figures(count) | {"compile_s": harness.figure(compile_s)}

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        jobs = {}
        for name, part in PARTS.items():
            # Orthogonal first weights need cuSOLVER, which needs a card. They are no part of an iteration.
            if part != "init" or " qr[" not in str(program.trace(part).jaxpr):
                jobs[name] = threads.submit(compile_part, name, program.lower(part))
    results = {name: job.result()[1] for name, job in jobs.items()}
    iteration = Counts(
        *map(sum, zip(jobs["collection"].result()[0], jobs["update"].result()[0], strict=True))
    )
    state = seeds * size_in_bytes(loop.shapes)
    return {
        "map": loop.env.name,
        "algo": config.label,
        "seeds": seeds,
        "longest_episode": longest,
        "rows_in_an_update": rows,
        "iteration": _figures(iteration)
        | {"updates": updates, "kernels_per_update": round(iteration.kernels / updates)},
        **results,
        "memory": {"state_gigabytes": state / 1e9, "gigabytes": memory.peak_bytes(state, analyses) / 1e9},
    }


def _figures(count: Counts) -> dict[str, Any]:
    return {
        "kernels": round(count.kernels),
        "round_trips": round(count.round_trips),
        "gigabytes": round(count.bytes_moved / 1e9, 2),
    }


def _batches(loop: Loop, seeds: int, longest: int) -> np.ndarray:
    """Episodes' lengths, [updates, seeds, episodes]. They are drawn from random play, cut at `longest`."""
    shape = _BATCHES, seeds, loop.algo.batch_size
    lengths = np.random.default_rng(0).choice(_random_lengths(loop, longest), shape)
    return lengths * (lengths.cumsum(-1) - lengths < (loop.feed.steps or np.inf))


def _of_the_worst_seed(amounts: np.ndarray) -> int:
    """In a median update, from [updates, seeds]."""
    return int(np.median(amounts.max(1)))


def _rows(loop: Loop, lengths: np.ndarray, longest: int) -> int:
    """The rows that an update goes through. In PQN, they are those of one minibatch."""
    if isinstance(loop.algo, PQN):
        lengths = np.sort(lengths)[..., :: loop.algo.num_mini_batch]

    def rows(length: jax.Array) -> jax.Array:
        terminated = (length < longest) | (longest == loop.env.spec.episode_limit)
        episodes = Episodes(None, length, jnp.zeros((len(length), longest + 1)), length, terminated)
        return pack(episodes, loop.layout)[2].sum(0).max()

    return max(_of_the_worst_seed(np.asarray(jax.jit(jax.vmap(jax.vmap(rows)))(lengths))), longest + 1)


def _blocks_of_chunks(loop: Loop, lengths: np.ndarray) -> dict[str, float]:
    """The trips of the loop over one of PPO's minibatches, where it cuts episodes into chunks."""
    algo = loop.algo
    if not (isinstance(algo, PPO) and (length := algo.chunk_length(loop.env.spec))):
        return {}
    chunks = _of_the_worst_seed((-(-lengths // length)).sum(-1)) // algo.num_mini_batch
    return {"chunks": -(-chunks // max(loop.layout.chunk_steps // length, 1))}


def _random_lengths(loop: Loop, longest: int) -> np.ndarray:
    """Played on the CPU: many games of a small map, or a few of a large one."""
    games = int(np.clip(_GAMES * (5 / loop.env.spec.n_agents) ** 2, 8, _GAMES))
    # A random policy has no weights with which to play against itself.
    env = loop.self_play.test_env if loop.self_play else loop.env
    program = Program(Loop(env, Random(batch_size_run=games), test_nepisode=1), [0])
    state = program.init()
    episodes = program.executable("collect")(program.loop.players(state), state.t_env)[0]
    return np.minimum(episodes.length, longest).ravel()
