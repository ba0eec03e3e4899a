"""Starting from saved weights: a run folder of ours, or a checkpoint of PyMARL's."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxmarl import pymarl_checkpoint
from jaxmarl.config import Config
from jaxmarl.networks.agents import Params
from jaxmarl.training.metrics import by_seed
from jaxmarl.training.run_folder import RunFolder
from jaxmarl_envs.errors import require


class WarmStart(NamedTuple):
    params: dict[str, Params]  # with a leading axis of seeds
    t_env: np.ndarray  # int32[seeds]: where the step count, and so ε, carries on


def warm_start(config: Config, like: dict[str, Params]) -> WarmStart:
    """PyMARL's weights go to every seed. From a run folder, each seed takes its own."""
    path = Path(str(config.checkpoint_path)).expanduser()
    if not (path / "run.json").exists():
        folder, step = pymarl_checkpoint.find_step(path, config.load_step)
        params = jax.tree.map(lambda x: np.stack([x] * config.seeds), pymarl_checkpoint.read(folder, like))
        return WarmStart(params, np.full(config.seeds, step, np.int32))

    require(
        not config.load_step,
        "load_step is for PyMARL's checkpoints; a run folder has its final weights alone",
    )
    run = RunFolder.open(path)
    weights, steps = run.weights(), by_seed(run.rows(), "t_env")
    require(
        set(config.seed_list) <= set(steps),
        f"{path} has the seeds {sorted(steps)}; choose seed= and seeds= among them",
    )
    index = [sorted(steps).index(seed) for seed in config.seed_list]
    params = {name: jax.tree.map(lambda x: x[np.array(index)], weights.get(name, {})) for name in like}
    for name, network in like.items():
        if not jax.tree.leaves(network):
            params[name] = network
        fits = jax.tree.map(lambda x: x.shape[1:], params[name]) == jax.tree.map(lambda x: x.shape, network)
        require(fits, f"the {name} in {path} does not fit this map and these settings")
    return WarmStart(params, np.array([steps[seed][-1, 1] for seed in config.seed_list], np.int32))
