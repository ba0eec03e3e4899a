"""Our side of the benchmarks: training with a batch in the replay, and random play."""

from typing import Any

import harness
import jax
import numpy as np
from jax import Array
from peers.random_play import compiled_play

import jaxmarl_envs
from jaxmarl import Result
from jaxmarl.algorithms import Algorithm
from jaxmarl.config.run_config import resolve
from jaxmarl.data.trees import stacked, with_empty, without_empty
from jaxmarl.devices import accelerator_options
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.program import COMPILER_OPTIONS, Program
from jaxmarl.training.trainer import advanced


class Training:
    def __init__(
        self, seeds: int, for_accelerator: bool = False, start: Result | None = None, **settings: Any
    ) -> None:
        """With a `start`, every seed goes on from the weights and the step of its first seed."""
        config = resolve(settings)
        for_accelerator |= jax.default_backend() != "cpu"
        env, kernels = config.make_envs()[0], config.cpu_kernels
        self.loop = Loop(env, config.algo, config.test_nepisode, for_accelerator, cpu_kernels=kernels)
        self.program = Program(self.loop, range(seeds), config.deterministic)
        self.state = self.program.init()
        if start:
            params, t_env = (
                stacked([start.params()] * seeds),
                np.full(seeds, start.metrics[-1]["t_env"], np.int32),
            )
            self.state = self.program.with_weights(self.state, params, t_env)
        self.compile_s = harness.figure(harness.seconds(lambda: self.iterate(0)))
        self.iterate(config.algo.batch_size // self.loop.rollout_size)

    def iterate(self, count: int) -> None:
        """Each seed makes that many rollouts, and the updates that they earn."""
        self.state = jax.block_until_ready(advanced(self.program, self.state, 2**30, count))


def full_replay(state: TrainState, algo: Algorithm) -> TrainState:
    """Fills the replay with copies of its first batch."""

    def repeated(x: jax.Array) -> jax.Array:
        index = jax.numpy.arange(algo.feed.capacity) % algo.batch_size
        return jax.jit(lambda x: x[:, index], out_shardings=x.sharding)(x)

    episodes, added = jax.tree.map(repeated, state.replay.episodes), state.replay.added + algo.feed.capacity
    return state._replace(replay=state.replay._replace(episodes=episodes, added=added))


def play_options() -> dict[str, object]:
    """For our simulator and its peer alike. XLA may tune, as it does by default."""
    return COMPILER_OPTIONS | accelerator_options(jax.default_backend(), deterministic=False)


def random_play(map_name: str, games: int) -> harness.Work:
    env = jaxmarl_envs.make(map_name)

    like = jax.eval_shape(env.reset, jax.random.PRNGKey(0))[0]

    def game(state: Any, step: jaxmarl_envs.Step) -> tuple[Any, Any, Array]:
        view = env.observe(step.snapshot)
        return without_empty(state), (view.obs, view.state, step.reward), view.avail_actions

    return compiled_play(
        lambda key: game(*env.reset(key)),
        lambda _, state, actions: game(*env.step(with_empty(state, like), actions)),
        games,
        play_options(),
    )
