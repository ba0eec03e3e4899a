"""How an update's work is laid out. That depends on the platform, and changes only rounding."""

import math

import jax

from jaxmarl.algorithms import Algorithm
from jaxmarl.data.packing import Layout, most_rows
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.networks.agents import RNNAgent
from jaxmarl_envs import EnvSpec

_CPU_ROWS = 60  # agents to a row of timesteps: fewer waste a core's matrix units, and more waste padding
_MOST_TO_A_LANE = 4  # episodes
# A larger tape is mapped and zeroed afresh for each call, which takes longer than running the agents again.
_CPU_TAPE_BYTES = 24_000_000
_KEPT_PER_UNIT = 8  # about so many activations are kept for each hidden unit
_BLOCK = 16
# Of PPO's chunks at a time: on a CPU, the timesteps of all agents, and on an accelerator, those of a team.
_CPU_CHUNK_ROWS, _ACCELERATOR_CHUNK_STEPS = 640, 2000
_LANES_FOR_STEPS = 32  # on an accelerator, where a batch is sized in steps
# Two episodes share most lanes. A few spare lanes let the longest episodes, which set the rows, lie alone.
_LANES_PER_EPISODE = 7 / 12


def for_cpu(algo: Algorithm, spec: EnvSpec) -> Layout:
    """A core pays for padding, and for what leaves its cache. On-policy episodes get a lane each."""
    if algo.steps_per_update:
        return _sized_in_steps(algo, spec, max(_CPU_ROWS // spec.n_agents, 1), _on_a_cpu(spec, 0))
    to_a_lane = min(max(round(algo.batch_size * spec.n_agents / _CPU_ROWS), 1), _MOST_TO_A_LANE)
    lanes = algo.batch_size if algo.on_policy else math.ceil(algo.batch_size / to_a_lane)
    layout = _on_a_cpu(spec, lanes)
    return layout._replace(keeps_activations=tape_bytes(algo, spec, layout) <= _CPU_TAPE_BYTES)


def for_accelerator(algo: Algorithm, spec: EnvSpec) -> Layout:
    """An accelerator pays for each kernel in the sequence, and for each byte that padding moves."""
    lanes = algo.batch_size if algo.on_policy else math.ceil(algo.batch_size * _LANES_PER_EPISODE)
    block = min(_BLOCK, spec.episode_limit + 1)
    layout = Layout(lanes, block, True, all_seeds_at_once=True, chunk_steps=_ACCELERATOR_CHUNK_STEPS)
    return _sized_in_steps(algo, spec, _LANES_FOR_STEPS, layout) if algo.steps_per_update else layout


def _on_a_cpu(spec: EnvSpec, lanes: int) -> Layout:
    return Layout(lanes, 1, True, all_seeds_at_once=False, chunk_steps=_CPU_CHUNK_ROWS // spec.n_agents)


def _sized_in_steps(algo: Algorithm, spec: EnvSpec, lanes: int, layout: Layout) -> Layout:
    assert algo.steps_per_update
    return layout._replace(
        lanes=min(lanes, algo.batch_size), most_steps=algo.steps_per_update + spec.episode_limit
    )


def tape_bytes(algo: Algorithm, spec: EnvSpec, layout: Layout) -> int:
    """An estimate of what the forward pass keeps for the backward pass."""
    timesteps = most_rows(algo.batch_size, spec.episode_limit + 1, layout) * layout.lanes
    agents = algo.agents(spec)
    kept = 2 if type(agents.network) is RNNAgent and layout.block > 1 else _KEPT_PER_UNIT  # see `unroll_gru`
    per_unit = layout.keeps_activations * kept + 1 / layout.block
    if getattr(algo, "data_chunk_length", None):  # only the actors' and the critic's states are kept
        per_unit = 2
    return round(timesteps * size_in_bytes(jax.eval_shape(agents.initial_hidden)) * per_unit)
