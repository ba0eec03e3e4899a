"""How an update's work is laid out. That depends on the platform, and changes only rounding."""

import math

import jax

from jaxmarl.algorithms import Algorithm
from jaxmarl.data.feeds import Fresh
from jaxmarl.data.packing import Layout, most_rows
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.kernels import choice
from jaxmarl.networks.stacks import has_stack
from jaxmarl_envs import EnvSpec

_CPU_ROWS = 60  # agents to a row of timesteps: fewer waste a core's matrix units, and more waste padding
_MOST_TO_A_LANE = 4  # episodes
# A larger tape is mapped and zeroed afresh for each call, which takes longer than running the agents again.
_CPU_TAPE_BYTES = 24_000_000
_KEPT_PER_UNIT = 8  # about so many activations are kept for each hidden unit
# With the kernel, a block of whole episodes has room for the longest, or for more within these limits.
_PART_STEPS, _PART_ROWS = 192, 2000  # timesteps of the team, and of single agents
_MOST_PART_STEPS, _MOST_PART_BYTES = 512, 32_000_000  # beyond these, its padding or its views cost too much
# Without it, the block's lanes hold about this many agents. Blocks with a larger tape than this gain nothing.
_FEWEST_PART_AGENTS, _PART_AGENTS, _MOST_PART_TAPE_BYTES = 15, 20, 6_000_000
_KERNEL_BLOCK = 8  # rows, where the kernel runs in lanes
_MOST_KEPT_VIEW_BYTES = 64_000_000
_GAMES_AT_ONCE = 16
_BLOCK = 16
# Of PPO's chunks at a time: on a CPU, the timesteps of all agents, and on an accelerator, those of a team.
_CPU_CHUNK_ROWS, _ACCELERATOR_CHUNK_STEPS = 640, 2000
_KERNEL_CHUNK_ROWS, _CONTROLLER_CHUNK_ROWS = 960, 320  # a transformer keeps more for each row
_LANES_FOR_STEPS = 32  # on an accelerator, where a batch is sized in steps
# Two episodes share most lanes. A few spare lanes let the longest episodes, which set the rows, lie alone.
_LANES_PER_EPISODE = 7 / 12


def kernel_for(algo: Algorithm, spec: EnvSpec) -> choice.Choice:
    """The kernel that would run the agents in an update on this CPU, or the reason why none would."""
    if not algo.learns:
        return choice.Choice(None, "there is no update")
    if not has_stack(algo.agents(spec).network):
        return choice.Choice(None, "the CPU kernel runs only the built-in agents with a GRU")
    if jax.config.values["jax_enable_x64"]:
        return choice.Choice(None, "the CPU kernel has no float64")
    return choice.for_this_processor()


def for_cpu(algo: Algorithm, spec: EnvSpec, kernel: str | None) -> Layout:
    """A core pays for padding, and for what leaves its cache."""
    timesteps, has_chunks = spec.episode_limit + 1, bool(algo.chunk_length(spec))
    if not (has_chunks or algo.has_a_lane_for_each_episode) and (layout := _in_parts(algo, spec, kernel)):
        return _sized_in_steps(algo, spec, layout.lanes, layout) if algo.feed.steps else layout

    to_a_lane = min(max(round(algo.feed.batch_size * spec.n_agents / _CPU_ROWS), 1), _MOST_TO_A_LANE)
    chunk_rows = _KERNEL_CHUNK_ROWS if kernel else _CPU_CHUNK_ROWS
    if algo.controller_module is not None:
        chunk_rows = _CONTROLLER_CHUNK_ROWS
    layout = Layout(
        lanes=algo.feed.batch_size if _lies_alone(algo) else math.ceil(algo.feed.batch_size / to_a_lane),
        block=min(_KERNEL_BLOCK, timesteps) if kernel else 1,
        keeps_activations=True,
        all_seeds_at_once=False,
        chunk_steps=chunk_rows // spec.n_agents,
        kernel=kernel,
    )
    if algo.feed.steps:
        layout = _sized_in_steps(algo, spec, max(_CPU_ROWS // spec.n_agents, 1), layout)
    views = _room(algo, spec, layout) * view_bytes(spec)
    return layout._replace(
        keeps_activations=bool(algo.feed.steps) or tape_bytes(algo, spec, layout) <= _CPU_TAPE_BYTES,
        keeps_views=has_chunks and views <= _MOST_KEPT_VIEW_BYTES,
    )


def _in_parts(algo: Algorithm, spec: EnvSpec, kernel: str | None) -> Layout | None:
    """A layout in which an update goes through a few whole episodes at a time, if that is faster."""
    timesteps = spec.episode_limit + 1
    layout = Layout(1, timesteps, True, all_seeds_at_once=False, whole_episodes=True, kernel=kernel)
    if kernel:
        steps = max(
            min(_PART_ROWS // spec.n_agents, _PART_STEPS, algo.feed.batch_size * timesteps), timesteps
        )
        fits = steps <= _MOST_PART_STEPS and steps * view_bytes(spec) <= _MOST_PART_BYTES
        return layout._replace(block=steps) if fits else None
    # JAX's products need several episodes side by side, and it computes the block's padding too.
    layout = layout._replace(lanes=min(_PART_AGENTS // spec.n_agents, algo.feed.batch_size // 6))
    fits = (
        not algo.feed.steps
        and layout.lanes * spec.n_agents >= _FEWEST_PART_AGENTS
        and has_stack(algo.agents(spec).network)
    )
    return layout if fits and tape_bytes(algo, spec, layout) <= _MOST_PART_TAPE_BYTES else None


def games_at_once(games: int) -> int:
    """A CPU plays a round in parts, and stops as soon as a rollout has its steps."""
    return _GAMES_AT_ONCE if games % _GAMES_AT_ONCE == 0 else games


def for_accelerator(algo: Algorithm, spec: EnvSpec) -> Layout:
    """An accelerator pays for each kernel in the sequence, and for each byte that padding moves."""
    lanes = (
        algo.feed.batch_size if _lies_alone(algo) else math.ceil(algo.feed.batch_size * _LANES_PER_EPISODE)
    )
    block = min(_BLOCK, spec.episode_limit + 1)
    layout = Layout(lanes, block, True, all_seeds_at_once=True, chunk_steps=_ACCELERATOR_CHUNK_STEPS)
    return _sized_in_steps(algo, spec, _LANES_FOR_STEPS, layout) if algo.feed.steps else layout


def _sized_in_steps(algo: Algorithm, spec: EnvSpec, lanes: int, layout: Layout) -> Layout:
    if not algo.has_a_lane_for_each_episode:
        layout = layout._replace(lanes=min(lanes, algo.feed.batch_size))
    if type(algo.feed).draw is not Fresh.draw:  # another draw may give any episodes
        return layout
    assert algo.feed.steps
    return layout._replace(most_steps=algo.feed.steps + spec.episode_limit)


def _lies_alone(algo: Algorithm) -> bool:
    """Whether each episode has a lane of its own, in a batch that is not sized in steps."""
    return algo.feed.on_policy or algo.has_a_lane_for_each_episode


def _room(algo: Algorithm, spec: EnvSpec, layout: Layout) -> int:
    """The timesteps that a batch has room for."""
    return most_rows(algo.feed.batch_size, spec.episode_limit + 1, layout) * layout.lanes


def view_bytes(spec: EnvSpec) -> int:
    return 4 * (spec.n_agents * (spec.obs_size + spec.n_actions) + spec.state_size)


def tape_bytes(algo: Algorithm, spec: EnvSpec, layout: Layout) -> int:
    """An estimate of what the forward pass keeps for the backward pass."""
    timesteps = layout.block * layout.lanes if layout.whole_episodes else _room(algo, spec, layout)
    agents = algo.agents(spec)
    computes_gates_again = has_stack(agents.network) and layout.block > 1 and layout.all_seeds_at_once
    kept = 2 if computes_gates_again else _KEPT_PER_UNIT  # see `unroll_gru`
    per_unit = layout.keeps_activations * kept + 1 / layout.block
    if algo.chunk_length(spec):  # only the actors' and the critic's states are kept
        per_unit = 2
    return round(timesteps * size_in_bytes(jax.eval_shape(agents.initial_hidden)) * per_unit)
