"""Starting from saved weights: a run folder of ours, or a checkpoint of PyMARL's."""

from pathlib import Path

import jax
import numpy as np

from jaxmarl import pymarl_checkpoint
from jaxmarl.config import Config, members_of
from jaxmarl.members import Member
from jaxmarl.networks.agents import Params
from jaxmarl.training.checkpoints import Weights
from jaxmarl.training.run_folder import RunFolder
from jaxmarl_envs.errors import require


def warm_start(config: Config, like: dict[str, Params]) -> Weights:
    """PyMARL's weights go to every member. From a run folder, each takes its own. `t_env` carries on."""
    path, count = Path(str(config.checkpoint_path)).expanduser(), len(config.members)
    if (path / "run.json").exists():
        start = _from_run(RunFolder.open(path), config, like)
    else:
        folder, step = pymarl_checkpoint.find_step(path, config.load_step)
        params = jax.tree.map(lambda x: np.stack([x] * count), pymarl_checkpoint.read(folder, like))
        start = Weights(params, np.full(count, step, np.int32))
    require(
        not 0 < config.last_point <= start.t_env.max(),
        f"the checkpoint is at step {start.t_env.max():,}: raise t_max, or add evaluate=true",
    )
    return start


def _from_run(run: RunFolder, config: Config, like: dict[str, Params]) -> Weights:
    require(
        not config.load_step, "load_step is for PyMARL's checkpoints; a run folder gives its latest weights"
    )
    weights, stored = run.weights(), run.stored()
    held = members_of(stored["seed"], stored["seeds"], stored["sweep"])[: len(weights.t_env)]
    wanted = config.members if stored["sweep"] else [Member(member.seed) for member in config.members]
    for member in wanted:
        sweep = f" of sweep={stored['sweep']}" if stored["sweep"] else ""
        seeds = sorted({each.seed for each in held})
        require(member in held, f"{run.path} lacks {member}: choose among the seeds {seeds}{sweep}")
    index = np.array([held.index(member) for member in wanted])
    params = {name: jax.tree.map(lambda x: x[index], weights.params.get(name, {})) for name in like}
    for name, network in like.items():
        if not jax.tree.leaves(network):
            params[name] = network
        fits = jax.tree.map(lambda x: x.shape[1:], params[name]) == jax.tree.map(lambda x: x.shape, network)
        require(fits, f"the {name} in {run.path} does not fit this map and these settings")
    return Weights(params, weights.t_env[index])
