"""Runs a researcher's code on numbers, where `print` and a debugger show them."""

import os

from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.config.run_config import resolve
from jaxmarl.runner.loading import with_rivals
from jaxmarl.storage.datasets import load_dataset
from jaxmarl.training.debugging import eager_update
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment


def debug(
    map: str | os.PathLike[str] | AnyEnvironment = "3m",
    algo: str | Algorithm | type[Algorithm] = "qmix",
    **settings: object,
) -> dict[str, float]:
    """Plays one training episode with new weights, and goes through an update on it without compiling.

    The mixer, and a learner's `reward`, `bootstrap` and `loss`, are called step by step with plain arrays.
    Before that, each network is called once on zeros to make its weights. Agents always run under `vmap`,
    so they print with `jax.debug.print`. `Result.debug` does the same with trained weights.

    Args:
        map: as for `train`.
        algo: as for `train`.
        settings: as for `train`. `seed` decides the weights and the episode, which is the
            `dataset`'s if there is one.

    Returns:
        The statistics that the update would log, such as `loss`. No gradient is taken.
    """
    config = resolve(with_rivals({"map": map, "algo": algo} | settings))
    require(not config.sweep, "debug runs one set of values: give them as settings, and leave out sweep")
    env = config.make_env()
    learn_sizes(env, config.pool)
    dataset = load_dataset(config.dataset[0], env) if config.dataset else None
    return eager_update(env, config.algo, config.pool, config.seed, dataset=dataset)
