"""HAPPO against updates and features recorded from PKU-MARL/HARL."""

import dataclasses
import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from jax.flatten_util import ravel_pytree

from jaxmarl.algorithms import HAPPO, chosen
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.algorithm_settings import settings_of
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.trees import entry, select, stacked
from jaxmarl_envs import EnvSpec
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.mappo_features import MappoFeatures
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.terrain import Terrain
from tests.forms import as_one_seed
from tests.marks import slow_except
from tests.parity.ppo_recordings import assert_value_norm, dealt_as, episodes_of, layout_for
from tests.parity.smac_recordings import tables_of
from tests.parity.test_learners import assert_close

DATA = Path(__file__).parents[1] / "data"
FILES = {path: np.load(path) for path in sorted((DATA / "happo").glob("*.npz"))}
UPDATES = [path for path, recording in FILES.items() if "config" in recording]
INPUTS = [(path, key.partition("/")[0]) for path in FILES.keys() - UPDATES for key in FILES[path]]
assert UPDATES and INPUTS
SIZES = ("n_agents", "n_actions", "obs_shape", "critic_input_shape")


def our_name(name):
    if layer := re.fullmatch(r"base\.mlp\.fc\.(\d+)\.(\w+)", name):
        index, is_norm = divmod(int(layer[1]), 3)
        name = f"{'norm' if is_norm else 'fc'}{index + 1}.{layer[2]}"
    name = re.sub(r"rnn\.rnn\.(\w+)_(\w\w)_l0", r"\2.\1", name).replace("rnn.norm", "rnn_norm")
    name = re.sub(r"act\.action_out\.linear|v_out", "out", name)
    inputs = {"base.feature_norm.weight": "fc1.input_scale", "base.feature_norm.bias": "fc1.input_shift"}
    return inputs.get(name, name if "norm" in name else name.replace("weight", "kernel"))


def weights(recording, prefix):
    def network(name):
        start = f"{prefix}/{name}/"
        own = {
            our_name(key.removeprefix(start)): x.T for key, x in recording.items() if key.startswith(start)
        }
        return unflatten_dict(own, sep=".")

    agents = range(recording["order"].shape[1])
    return {"agent": stacked([network(f"actor{i}") for i in agents]), "critic": network("critic")}


class Recorded(HAPPO):
    """It takes its order from its state, and keeps there each network's first gradient and each advantage."""

    def critic_inputs(self, spec, timestep):  # the recorded inputs are whole, so nothing is appended
        return timestep.view.state.reshape(1 if self.values_the_team else spec.n_agents, -1)

    def order(self, learner, batch):
        return learner.state["order"]

    def train_actor(self, learner, minibatches, played, targets, advantage, agent):
        state = learner.state | {
            "agent": agent,
            "scaled": learner.state["scaled"].at[..., agent].set(advantage[..., agent]),
        }
        return super().train_actor(
            learner._replace(state=state), minibatches, played, targets, advantage, agent
        )

    def apply(self, learner, grads, loss=None):
        state, (name,) = dict(learner.state), grads
        place = state["agent"] if name == "agent" else ...
        written = jax.tree.map(lambda all, own: all.at[place].set(own), state["grads"][name], grads[name])
        is_first = learner.optimiser[name].count == 0
        state["grads"] = state["grads"] | {name: select(is_first, written, state["grads"][name])}
        return super().apply(learner._replace(state=state), grads, loss)


CASES = [(path, form) for form in ("kernel-lanes", "jax-rows", "accelerator") for path in UPDATES]


@pytest.mark.parametrize(
    "case", slow_except([(UPDATES[-1], "jax-rows")], CASES), ids=lambda x: f"{x[1]}-{x[0].stem}"
)
def test_happo_updates(case, monkeypatch):
    recording, form = dict(FILES[case[0]]), case[1]
    config, episodes = json.loads(str(recording["config"])), episodes_of(recording)
    given = {key: value for key, value in config.items() if key not in SIZES}
    algo = Recorded(**settings_of(resolve({"algo": "happo", "obs_agent_id": False, **given}).algo))
    if algo.use_proper_time_limits:  # its environments report a time-out as a truncation
        episodes = episodes._replace(terminated=jnp.asarray(recording["batch/ending"] != "timeout"))
    (n, n_actions, obs, _), timesteps = (config[key] for key in SIZES), episodes.reward.shape[1]
    state_size, is_by_agent = episodes.snapshot.state.shape[-1], algo.state_type == "FP"
    spec = EnvSpec(n, n_actions, obs, state_size, timesteps - 1, state_is_by_agent=is_by_agent)

    def by_agent(name):
        array = recording[name]
        return array if is_by_agent or "actor" in name else np.repeat(array[..., None], n, -1)

    parts = [by_agent("minibatch/actor"), by_agent("minibatch/critic")]
    parts = [np.resize(x.swapaxes(0, 1), (max(y.shape[1] for y in parts), 3, *x.shape[2:])) for x in parts]
    parts = np.concatenate(parts, -1).transpose(1, 4, 0, 2, 3)  # [updates, shuffles, epochs, B, T]

    def three_updates(nudge):
        batch = Batch(episodes, lambda view: view, layout_for(form, episodes), jax.random.PRNGKey(0))

        def update(state, recorded):
            dealt_as(monkeypatch, recorded[0])
            state = state._replace(own_state=state.own_state | {"order": recorded[1]})
            learner = state.as_learner(spec, Clock(0, 0))
            played = algo.replayed(learner, batch)
            targets, advantages = algo.targets(learner, batch, played)
            now = batch.map_all(lambda timestep: timestep)
            log_probs = chosen(algo.log_policy(played.logits, now.view.avail_actions), now.actions)
            out = {"values": played.value, "returns": targets.returns}
            out |= {"advantages": advantages, "log_probs": log_probs}
            state, stats, _ = algo.update(spec, state, batch, Clock(0, 0))
            return state, (state, stats, out, played.logits)

        params = jax.tree.map_with_path(
            lambda path, x: x + nudge * (path[-1].key == "bias"), weights(recording, "init")
        )
        own = {"order": jnp.arange(n), "agent": jnp.int32(0), "scaled": jnp.zeros((*batch.mask.shape, n))}
        own["grads"] = jax.tree.map(jnp.zeros_like, params)
        start = algo.init(spec, jax.random.key(0))._replace(params=params, own_state=own)
        steps = parts, recording["order"].astype(np.int32)
        return (batch.episode, batch.t, batch.mask), jax.lax.scan(update, start, steps)[1]

    # In one recording a ReLU's input is zero to within rounding, and its side decides a gradient. So the
    # first biases are also tried a few roundings higher and lower, and the run that ends nearest counts.
    runs = as_one_seed(lambda nudges: jax.lax.map(three_updates, nudges), np.float32([0, 3e-7, -3e-7]))
    ends = [ravel_pytree(entry(runs[1][0].params, (run, -1)))[0] for run in range(3)]
    nearest = abs(np.array(ends) - ravel_pytree(weights(recording, "after3"))[0]).max(1).argmin()
    (episode, t, mask), (states, stats, out, logits) = entry(runs, nearest)

    assert mask.sum() == recording["batch/length"].sum()
    assert_close(logits[0][mask], recording["out/logits"][episode[mask], t[mask]], atol=5e-5)
    theirs = {name: by_agent(f"out/{name}") for name in ("values", "returns")}
    theirs |= {name: recording[f"out/{name}"] for name in ("advantages", "log_probs")}
    theirs["scaled"] = recording["out/factor"] * recording["out/advantages"]
    ours = {name: x[:, mask] for name, x in (out | {"scaled": states.own_state["scaled"]}).items()}
    assert_close(ours, {name: x[:, episode[mask], t[mask]] for name, x in theirs.items()}, atol=5e-5)
    assert_close(entry(states.own_state["grads"], 0), weights(recording, "grad"), atol=5e-5)

    stats["policy_loss"] = stats["pg_loss"] + config["entropy_coef"] * stats["dist_entropy"]
    stats |= {"value_loss": stats["critic_loss"], "actor_grad_norm": stats["agent_grad_norm"]}
    means = {key[6:]: x.reshape(3, -1).mean(1) for key, x in recording.items() if key.startswith("stats/")}
    assert_close({name: stats[name] for name in means}, means, atol=5e-5)
    for update in range(3):
        assert_close(entry(states.params, update), weights(recording, f"after{update + 1}"), atol=2e-5)
        assert_value_norm(entry(states, update), recording, f"after{update + 1}")


@pytest.mark.parametrize("case", slow_except(INPUTS[-2:-1], INPUTS), ids=lambda case: case[1])
def test_happo_team_state(case):
    recorded, name = FILES[case[0]], case[1]
    frames = dict(np.load(DATA / "smac_interface" / f"{name}.npz"))
    corners, walkable = frames["playable_area"], frames["pathing_grid"]
    terrain = Terrain(walkable, frames["terrain_height"], walkable & False, tuple(corners[1] - corners[0]))
    scenario = dataclasses.replace(load_scenario(str(frames["map_name"])), terrain=terrain)
    flags = Flags(**resolve({"map": scenario.name, "algo": "happo", "state_type": "EP"}).env_args)
    features = MappoFeatures(scenario, flags)
    state = jax.jit(jax.vmap(features.observe))(tables_of(frames, scenario.n_agents)).state
    assert len(set(features.state_names)) == features.spec.state_size == state.shape[1]
    np.testing.assert_allclose(state, recorded[f"{name}/critic_input"], atol=1e-6)
