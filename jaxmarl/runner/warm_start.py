"""Starting from saved weights: a run folder of ours, or a checkpoint of PyMARL's or of Yu et al.'s."""

from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config, members_of
from jaxmarl.data.trees import Params, entry
from jaxmarl.networks.torch_layout import from_state_dict, shapes_of
from jaxmarl.runner.misfit import Shapes, advice
from jaxmarl.storage import pymarl_checkpoint, yu_checkpoint
from jaxmarl.storage.checkpoints import Weights
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.training.loop import Loop
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


def warm_start(config: Config, loop: Loop) -> Weights | None:
    """From a run folder, each member takes its own weights. Others go to all. `t_env` carries on.

    A learner's own networks start afresh, unless the run folder has weights for them.
    """
    if not config.checkpoint_path:
        return None
    spec, like = loop.env.spec, loop.shapes.learner.params
    path, count = Path(config.checkpoint_path).expanduser(), len(config.members)
    if (path / "run.json").exists():
        start = _from_run(RunFolder.open(path), config, spec, like)
    else:
        built_in = {name: network for name, network in like.items() if name in config.algo.built_in_networks}
        params, step = _from_yu(path, config, built_in) or _from_pymarl(path, config, spec, built_in)
        start = Weights(jax.tree.map(lambda x: np.stack([x] * count), params), np.full(count, step, np.int32))
    require(
        not 0 < config.last_point <= start.t_env.max(),
        f"the checkpoint is at step {start.t_env.max():,}: raise t_max, or add evaluate=true",
    )
    return start


def _from_pymarl(
    path: Path, config: Config, spec: EnvSpec, like: dict[str, Params]
) -> tuple[dict[str, Params], int]:
    folder, step = pymarl_checkpoint.find_step(path, config.load_step)
    states = pymarl_checkpoint.read(folder, like)
    shapes = {name: {key: x.shape for key, x in state.items()} for name, state in states.items()}
    _advise(folder, config, spec, shapes, like)
    read = {name: from_state_dict(x, like[name], str(folder / f"{name}.th")) for name, x in states.items()}
    return like | read, step


def _from_yu(path: Path, config: Config, like: dict[str, Params]) -> tuple[dict[str, Params], int] | None:
    """Their files record no step. What we export has PyMARL's files too, which do."""
    if not (folder := yu_checkpoint.find(path)) or (folder / "agent.th").exists():
        return None
    require(yu_checkpoint.fits(config.algo), f"{folder} holds Yu et al.'s networks: use algo=mappo preset=yu")
    require(
        not config.load_step, "load_step is for PyMARL's checkpoints; Yu et al.'s code keeps only its latest"
    )
    states = yu_checkpoint.read(folder, like)
    for name, state in states.items():
        use_rnn = any(key.startswith(("ih.", "rnn.rnn.")) for key in state)
        require(
            use_rnn == config.algo.use_rnn,
            f"the checkpoint in {folder} does not fit: it needs use_rnn={str(use_rnn).lower()}",
        )
        like = like | {name: from_state_dict(state, like[name], str(folder / yu_checkpoint.FILES[name]))}
    return like, 0


def _from_run(run: RunFolder, config: Config, spec: EnvSpec, like: dict[str, Params]) -> Weights:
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
    like = {
        name: x for name, x in like.items() if name in config.algo.built_in_networks or name in weights.params
    }
    params = {name: jax.tree.map(lambda x: x[index], weights.params.get(name, {})) for name in like}
    _advise(
        run.path,
        config,
        spec,
        {n: shapes_of(entry(params[n], 0)) for n in ("agent", "mixer", "critic") if n in params},
        like,
    )
    for name, network in like.items():
        if not jax.tree.leaves(network):
            params[name] = network
        fits = jax.tree.map(lambda x: x.shape[1:], params[name]) == jax.tree.map(lambda x: x.shape, network)
        require(fits, f"the {name} in {run.path} does not fit this map and these settings")
    return Weights(params, weights.t_env[index])


def _advise(
    path: Path, config: Config, spec: EnvSpec, saved: Mapping[str, Shapes], like: dict[str, Params]
) -> None:
    """Refuses weights whose shapes show which settings they need."""
    wanted = {name: shapes_of(like[name]) for name in saved}
    if saved != wanted:
        problem = advice(config.algo, spec, saved, wanted)
        require(not problem, f"the checkpoint in {path} does not fit: {problem}")
