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
# Two episodes share most lanes. A few spare lanes let the longest episodes, which set the rows, lie alone.
_LANES_PER_EPISODE = 7 / 12


def for_cpu(algo: Algorithm, spec: EnvSpec) -> Layout:
    """A core pays for padding, and for whatever leaves its cache. On-policy learners cannot pack."""
    to_a_lane = min(max(round(algo.batch_size * spec.n_agents / _CPU_ROWS), 1), _MOST_TO_A_LANE)
    lanes = algo.batch_size if algo.on_policy else math.ceil(algo.batch_size / to_a_lane)
    layout = Layout(lanes, block=1, keeps_activations=True, all_seeds_at_once=False)
    return layout._replace(keeps_activations=tape_bytes(algo, spec, layout) <= _CPU_TAPE_BYTES)


def for_accelerator(algo: Algorithm, spec: EnvSpec) -> Layout:
    """An accelerator pays for each kernel in the sequence, and for each byte that padding moves."""
    lanes = algo.batch_size if algo.on_policy else math.ceil(algo.batch_size * _LANES_PER_EPISODE)
    return Layout(lanes, min(_BLOCK, spec.episode_limit + 1), keeps_activations=True, all_seeds_at_once=True)


def tape_bytes(algo: Algorithm, spec: EnvSpec, layout: Layout) -> int:
    """An estimate of what the forward pass keeps for the backward pass."""
    timesteps = most_rows(algo.batch_size, spec.episode_limit + 1, layout) * layout.lanes
    agents = algo.agents(spec)
    kept = 2 if type(agents.network) is RNNAgent and layout.block > 1 else _KEPT_PER_UNIT  # see `unroll_gru`
    per_unit = layout.keeps_activations * kept + 1 / layout.block
    return round(timesteps * size_in_bytes(jax.eval_shape(agents.initial_hidden)) * per_unit)
