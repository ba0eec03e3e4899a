"""Starting from saved weights: a run folder of ours, or a checkpoint of PyMARL's or of Yu et al.'s."""

import itertools
from collections.abc import Mapping, Sequence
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
from jaxmarl.storage.run_folder import RunFolder, joined
from jaxmarl.training.loop import Loop
from jaxmarl_common.errors import require, unknown_name
from jaxmarl_envs.contract import AnyEnvironment, EnvSpec


def warm_start(config: Config, loops: Sequence[Loop]) -> list[Weights] | None:
    """For each trained map. From a run folder, each member takes its own weights. Others go to all.

    A learner's own networks start afresh, unless the run folder has weights for them. The clock carries on,
    unless networks are chosen with `load`, or one of the two runs counts steps and the other updates.
    """
    if not config.checkpoint_path:
        return None
    path, networks = Path(config.checkpoint_path).expanduser(), loops[0].shapes.learner.params
    for name in config.load:
        if name not in networks:
            raise unknown_name("network in load", name, networks)
    run = RunFolder.open(path) if (path / "run.json").exists() else None
    origin = run.provenance() if run else {}
    if run and config.last_point and not config.load:
        theirs, ours = origin.get("maps", [origin["map"]]), [loop.env.name for loop in loops]
        require(
            set(theirs) == set(ours),
            f"{path} was trained on {', '.join(theirs)}, and not on {', '.join(ours)}: add load=[agent]"
            " to take only that network, and to start the clock and the exploration afresh",
        )
    starts = [_of_one_map(run or path, config, loop) for loop in loops]
    if config.load or origin.get("clock", "steps") != config.clock:
        return [start._replace(t_env=np.zeros_like(start.t_env)) for start in starts]
    require(
        not 0 < config.last_point <= starts[0].t_env.max(),
        f"the checkpoint is at step {starts[0].t_env.max():,}: raise t_max, or add evaluate=true",
    )
    return starts


def _of_one_map(source: RunFolder | Path, config: Config, loop: Loop) -> Weights:
    like = {name: x for name, x in loop.shapes.learner.params.items() if name in (config.load or [name])}
    if isinstance(source, RunFolder):
        return _from_run(source, config, loop.env, like)
    built_in = {name: network for name, network in like.items() if name in config.algo.built_in_networks}
    require(not config.load or like.keys() == built_in.keys(), f"{source} has no network of a learner's own")
    params, step = _from_yu(source, config, built_in) or _from_pymarl(source, config, loop.env.spec, built_in)
    count = len(config.members)
    return Weights(jax.tree.map(lambda x: np.stack([x] * count), params), np.full(count, step, np.int32))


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


def _from_run(run: RunFolder, config: Config, env: AnyEnvironment, like: dict[str, Params]) -> Weights:
    weights, stored = _nearest(run, config.load_step).on_map(env.name), run.stored()
    held = members_of(stored["seed"], stored["seeds"], stored["sweep"])[: len(weights.t_env)]
    wanted = config.members if stored["sweep"] else [Member(member.seed) for member in config.members]
    for member in wanted:
        sweep = f" of sweep={stored['sweep']}" if stored["sweep"] else ""
        seeds = sorted({each.seed for each in held})
        require(member in held, f"{run.path} lacks {member}: choose among the seeds {seeds}{sweep}")
    index = np.array([held.index(member) for member in wanted])
    needed = config.load or config.algo.built_in_networks
    like = {name: x for name, x in like.items() if name in needed or name in weights.params}
    params = {name: jax.tree.map(lambda x: x[index], weights.params.get(name, {})) for name in like}
    _advise(
        run.path,
        config,
        env.spec,
        {n: shapes_of(entry(params[n], 0)) for n in ("agent", "mixer", "critic") if n in params},
        like,
    )
    for name, network in like.items():
        if not jax.tree.leaves(network):
            params[name] = network
        fits = jax.tree.map(lambda x: x.shape[1:], params[name]) == jax.tree.map(lambda x: x.shape, network)
        way_out = "; load=[agent] takes only the agent" * (name != "agent")
        require(fits, f"the {name} in {run.path} does not fit this map and these settings{way_out}")
    return Weights(params, weights.t_env[index])


def _nearest(run: RunFolder, step: int) -> Weights:
    """As in PyMARL, the weights that are nearest to the step, where 0 stands for the latest."""
    latest, kept = run.weights(), run.kept_weights()
    if not step:
        return latest
    require(kept, f"load_step needs a run that was trained with save_model_interval, unlike {run.path}")
    nearest = min(sorted(each for _, each in kept), key=lambda each: abs(each - step))
    if abs(int(latest.t_env.min()) - step) < abs(nearest - step):
        return latest
    groups = itertools.takewhile(lambda group: (group, nearest) in kept, itertools.count())
    return joined([Weights.read(kept[group, nearest]) for group in groups])


def _advise(
    path: Path, config: Config, spec: EnvSpec, saved: Mapping[str, Shapes], like: dict[str, Params]
) -> None:
    """Refuses weights whose shapes show which settings they need."""
    wanted = {name: shapes_of(like[name]) for name in saved}
    if saved != wanted:
        problem = advice(config.algo, spec, saved, wanted)
        require(not problem, f"the checkpoint in {path} does not fit: {problem}")
