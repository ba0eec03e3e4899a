"""One update on one real episode, run eagerly, so that a user's code is called with numbers."""

import jax
import jax.numpy as jnp

from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.evaluation import Evaluator
from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.own_classes import require_a_loss
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.eager_batch import EagerBatch
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.seeds import INIT, UPDATE
from jaxmarl.data.trees import Params, entry, stacked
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
) -> dict[str, float]:
    """The statistics of the update, which takes no gradient. Without `params`, it uses the seed's first."""
    require(algo.learns, f"{algo.class_name} has no update to debug")
    require_a_loss(algo)
    learn_sizes(env, pool)
    key, clock = jax.random.PRNGKey(seed), Clock(jnp.int32(t_env), jnp.int32(0))
    with algo.precision():
        state = algo.init(env.spec, jax.random.fold_in(key, INIT))
        if params:
            state = state._replace(params=params, target={name: params[name] for name in state.target})
        acting = stacked([ActingState.of(algo, {}, state.params, state.own_state, clock.t_env)])
        played = entry(Evaluator(env, algo, acting, pool).episodes(1, seed, explore=True)[0], 0)
        episodes = jax.tree.map(jnp.asarray, played)
        with jax.disable_jit():
            batch = EagerBatch(episodes, env.observe, PLAIN, jax.random.fold_in(key, UPDATE))
            stats = algo.update(env.spec, state, batch, clock).stats
    return {name: float(value) for name, value in stats.items() if not name.endswith("grad_norm")}
