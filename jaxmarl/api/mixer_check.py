"""Checks a mixer's properties on random inputs, without training. Shapes: N agents, A actions."""

import dataclasses
import itertools
import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxmarl_envs
from jaxmarl.algorithms.exploration import greedy
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.trees import Params, repeated
from jaxmarl.networks.agents import RNNAgent, initial_hidden_of
from jaxmarl.networks.mixing import Team, blank_team, init_mixer, mix
from jaxmarl_envs.contract import AnyEnvironment, EnvSpec

_CASES = 64
_SURVIVAL = (0.8, 0.8, 0.8, 1.0, 0.5, 0.5, 0.2, 0.0)  # each agent's chance to be alive, case by case
_RIVALS = 1024  # joint actions to compare with the greedy one
_TOLERANCE = 1e-4


@dataclasses.dataclass(frozen=True)
class MixerReport:
    """Random cases can refute a property, but cannot prove it."""

    parameters: int
    finite: bool  # values and gradients
    monotonic: bool  # raising an agent's value never lowered the team's
    greedy_agrees: bool  # no joint action beat that of each agent's own best (the IGM property)


def check_mixer(
    mixer: nn.Module,
    map: str | AnyEnvironment = "3m",
    params: Params | None = None,
    hidden_dim: int = 64,
    agent: nn.Module | None = None,
) -> MixerReport:
    """Tries a mixer on random inputs, as in a test, without noise or dropout.

    Args:
        mixer: a Flax module with `__call__(q, team)`.
        map: the name of the map whose sizes to use, or an environment.
        params: trained weights, as in `result.params()["mixer"]`. By default each case draws new ones.
        hidden_dim: the size of the built-in agent's recurrent state.
        agent: an agent of your own, if the mixer reads its recurrent state.

    Returns:
        The number of weights, and which properties held in every case.

    Raises:
        InputError: if the mixer's result has the wrong shape.
    """
    spec = (jaxmarl_envs.make(map) if isinstance(map, str | os.PathLike) else map).spec
    blank = blank_team(spec, repeated(initial_hidden_of(agent or RNNAgent(hidden_dim)), spec.n_agents))
    size = sum(
        x.size for x in jax.tree.leaves(jax.eval_shape(lambda: init_mixer(mixer, jax.random.key(0), blank)))
    )

    def case(inputs: tuple[Array, Array]) -> Array:
        key, survival = inputs
        init_key, team_key = jax.random.split(key)
        weights = init_mixer(mixer, init_key, blank) if params is None else params
        return _properties(mixer, weights, _random_team(blank, team_key, survival), _joint_actions(spec))

    with jax.default_matmul_precision("float32"):  # the faster forms round by more than the tolerance
        cases = jax.random.split(jax.random.key(0), _CASES), jnp.resize(jnp.array(_SURVIVAL), (_CASES,))
        holds = jax.jit(without_batched_linalg(lambda cases: jax.lax.map(case, cases)))(cases)
    return MixerReport(size, *holds.all(0).tolist())


def _random_team(blank: Team, key: Array, survival: Array) -> Team:
    keys = jax.random.split(key, 7)

    def like(key: Array, x: Array) -> Array:
        return jax.random.uniform(key, x.shape, minval=-1).astype(x.dtype)

    state, obs, all_q = like(keys[0], blank.state), like(keys[1], blank.obs), like(keys[3], blank.all_q)
    hidden = jax.tree.map(lambda x: like(keys[2], x), blank.hidden)
    n, a = all_q.shape
    alive = jax.random.bernoulli(keys[4], survival, (n,))
    actions = jax.random.randint(keys[5], (n,), 0, a) * alive
    available = jax.random.bernoulli(keys[6], 0.7, (n, a)) & alive[:, None] | (
        actions[:, None] == jnp.arange(a)
    )
    return Team(state, obs * alive[:, None], hidden, actions, 5 * all_q, available, alive)


def _joint_actions(spec: EnvSpec) -> np.ndarray:
    """int[rivals, N]: all of them if they are few. In a sample, -1 keeps an agent's greedy action."""
    n, a = spec.n_agents, spec.n_actions
    if a**n <= _RIVALS:
        return np.array(list(itertools.product(range(a), repeat=n)))
    random = np.random.default_rng(0)
    return np.where(
        random.random((_RIVALS, n)) < random.random((_RIVALS, 1)), random.integers(a, size=(_RIVALS, n)), -1
    )


def _properties(mixer: nn.Module, params: Params, team: Team, rivals: np.ndarray) -> Array:
    def value(team: Team) -> Array:
        return mix(mixer, params, team)[0]

    def with_losses(params: Params, all_q: Array) -> Array:
        total, sown = mix(mixer, params, team._replace(all_q=all_q))
        return total + sown.loss

    def at_most(low: Array, high: Array) -> Array:
        return (low <= high + _TOLERANCE * (1 + abs(high))).all()

    total, agents = value(team), jnp.arange(len(team.actions))
    grads = jax.grad(with_losses, (0, 1))(params, team.all_q)
    finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((total, grads))]).all()
    raised = jax.vmap(lambda i: value(team._replace(all_q=team.all_q.at[i, team.actions[i]].add(0.5))))(
        agents
    )
    best = greedy(team.all_q, team.avail_actions)
    joint = jnp.where((rivals >= 0) & team.avail_actions[agents, rivals], rivals, best)
    others = jax.vmap(lambda actions: value(team.with_actions(actions)))(joint)
    orderly = jnp.stack([at_most(total, raised), at_most(others, value(team.with_actions(best)))])
    return jnp.append(finite, orderly | ~team.alive.any())  # a dead team has nothing to choose
