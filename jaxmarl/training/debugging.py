"""One update on one real episode, run eagerly, so that a user's code is called with numbers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.evaluation import Evaluator
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.own_classes import require_a_loss
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.dataset import Dataset
from jaxmarl.data.eager_batch import EagerBatch
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.seeds import INIT, UPDATE
from jaxmarl.data.trees import Params, as_arrays, described, entry, stacked
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.pool.settings import PoolSettings


def eager_update(
    env: AnyEnvironment,
    algo: Algorithm,
    pool: PoolSettings,
    seed: int,
    params: dict[str, Params] | None = None,
    t_env: int = 0,
    dataset: Dataset | None = None,
) -> dict[str, float]:
    """The statistics of the update, which takes no gradient. Without `params`, it uses the seed's first."""
    require(algo.learns, f"{algo.class_name} has no update to debug")
    require_a_loss(algo)
    key, clock = jax.random.PRNGKey(seed), Clock(jnp.int32(t_env), jnp.int32(0))
    with algo.precision():
        state = algo.init(env.spec, jax.random.fold_in(key, INIT))
        if params:
            fits = described(params) == described(state.params)
            require(
                fits, f"the run has no networks that fit {env.name}; debug it on a map that it was trained on"
            )
            state = state._replace(params=params, target={name: params[name] for name in state.target})
        observe = env.observe
        if dataset:
            played, views = entry(dataset.episodes, np.array([seed % dataset.size])), as_arrays(dataset.views)
            observe = functools.partial(entry, views)
        else:
            acting = stacked([ActingState.of(algo, {}, state.params, state.own_state, clock.t_env)])
            played = entry(Evaluator(env, algo, acting, pool).episodes(1, seed, explore=True)[0], 0)
        with jax.disable_jit():
            batch = EagerBatch(
                jax.tree.map(jnp.asarray, played), observe, PLAIN, jax.random.fold_in(key, UPDATE)
            )
            stats = algo.update(env.spec, state, batch, clock).stats
    return {name: float(value) for name, value in stats.items() if not name.endswith("grad_norm")}
