"""`preset=yu` against updates and features recorded from marlbenchmark/on-policy."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from jaxmarl.algorithms import MAPPO
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.algorithm_settings import settings_of
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.seeds import SEEDS
from jaxmarl_envs import EnvSpec
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.mappo_features import MappoFeatures
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.terrain import Terrain
from tests.forms import layout_of
from tests.marks import slow_except
from tests.parity.ppo_recordings import assert_value_norm, episodes_of
from tests.parity.smac_recordings import tables_of
from tests.parity.test_learners import assert_close, with_gradient_spy

DATA = Path(__file__).parents[1] / "data"
FILES = {path: np.load(path) for path in sorted((DATA / "mappo").glob("*.npz"))}
UPDATES = [path for path, recording in FILES.items() if "config" in recording]
INPUTS = [(path, key[:-4]) for path in FILES.keys() - UPDATES for key in FILES[path] if key.endswith("/obs")]
assert UPDATES and INPUTS
LAYERS = {"fc1": "base.mlp.fc1.0", "norm1": "base.mlp.fc1.2", "fc2": "base.mlp.fc2.0.0"}
LAYERS |= {"norm2": "base.mlp.fc2.0.2", "rnn_norm": "rnn.norm"}
NOT_SETTINGS = ("layer_N", "use_centralized_V", "use_proper_time_limits")
SIZES = ("n_agents", "n_actions", "obs_shape", "critic_input_shape")


def weights(recording, prefix):
    def network(name, head):
        theirs = {
            ("fc1", "input_scale"): "base.feature_norm.weight",
            ("fc1", "input_shift"): "base.feature_norm.bias",
        }
        for ours, layer in (LAYERS | {"out": head}).items():
            theirs |= {
                (ours, "weight" if "norm" in ours else "kernel"): f"{layer}.weight",
                (ours, "bias"): f"{layer}.bias",
            }
        for ours in ("ih", "hh"):
            theirs |= {
                (ours, "kernel"): f"rnn.rnn.weight_{ours}_l0",
                (ours, "bias"): f"rnn.rnn.bias_{ours}_l0",
            }
        assert len(theirs) == sum(key.startswith(f"{prefix}/{name}/") for key in recording)
        return unflatten_dict({ours: recording[f"{prefix}/{name}/{key}"].T for ours, key in theirs.items()})

    return {"agent": network("actor", "act.action_out.linear"), "critic": network("critic", "v_out")}


class WholeInputs(MAPPO):
    """The recorded inputs are the networks' whole ones, so nothing is appended."""

    def critic_inputs(self, spec, timestep):
        return self.critic_features(spec, timestep)


def algorithm_of(config):
    """The preset, and the recording's settings under their original names."""
    assert (config["layer_N"], config["use_proper_time_limits"]) == (1, False)
    given = {key: value for key, value in config.items() if key not in (*NOT_SETTINGS, *SIZES)}
    algo = resolve({"algo": "mappo", "preset": "yu", "obs_agent_id": False, **given}).algo
    return with_gradient_spy(WholeInputs(**settings_of(algo)))


CASES = [(path, form) for form in ("kernel-lanes", "jax-rows", "accelerator") for path in UPDATES]


@pytest.mark.parametrize(
    "case", slow_except([(UPDATES[-1], "kernel-lanes")], CASES), ids=lambda x: f"{x[1]}-{x[0].stem}"
)
def test_updates(case):
    recording, form = dict(FILES[case[0]]), case[1]
    config, episodes = json.loads(str(recording["config"])), episodes_of(recording)
    (n, n_actions, obs, critic), algo = (config[key] for key in SIZES), algorithm_of(config)
    spec = EnvSpec(n, n_actions, obs, n * critic, episodes.reward.shape[1] - 1, state_is_by_agent=True)
    layout = layout_of(form, 2, spec.episode_limit + 1)._replace(
        keeps_activations=True,
        most_steps=int(episodes.length.sum()),
        chunk_steps=50,
        keeps_views=form == "kernel-lanes",
    )

    def three_updates(episodes):
        batch = Batch(episodes, lambda view: view, layout, jax.random.PRNGKey(0))

        def update(state, _):
            learner = state.as_learner(spec, Clock(0, 0))
            played = algo.replayed(learner, batch)
            targets, advantages = algo.targets(learner, batch, played)
            out = {"values": played.value, "returns": targets.returns, "advantages": advantages}
            state, stats, _ = algo.update(spec, state, batch, Clock(0, 0))
            return state, (state, stats, out, played.logits)

        start = algo.init(spec, jax.random.key(0))._replace(params=weights(recording, "init"))
        return (batch.episode, batch.t, batch.mask), jax.lax.scan(update, start, length=3)[1]

    one_seed = jax.jit(jax.vmap(three_updates, None, axis_name=SEEDS, axis_size=1))(episodes)
    (episode, t, mask), (states, stats, out, logits) = jax.tree.map(lambda x: np.array(x)[0], one_seed)

    assert mask.sum() == recording["batch/length"].sum()
    assert_close(logits[0][mask], recording["out/logits"][episode[mask], t[mask]], atol=5e-5)
    for name, ours in out.items():
        assert_close(
            {name: ours[:, mask]}, {name: recording[f"out/{name}"][:, episode[mask], t[mask]]}, atol=5e-5
        )
    gradients = jax.tree.map(lambda x: x[0], states.own_state[0])
    assert_close(gradients, weights(recording, "grad"), atol=5e-5)

    stats["policy_loss"] = stats["pg_loss"] + config["entropy_coef"] * stats["dist_entropy"]
    stats |= {"value_loss": stats["critic_loss"], "actor_grad_norm": stats["agent_grad_norm"]}
    last_epoch = {key[7:]: value[:, -1] for key, value in recording.items() if key.startswith("epochs/")}
    assert_close({name: stats[name] for name in last_epoch}, last_epoch, atol=5e-5)
    for update in range(3):
        state, prefix = jax.tree.map(lambda x, i=update: x[i], states), f"after{update + 1}"
        assert_close(state.params, weights(recording, prefix), atol=2e-5)
        assert_value_norm(state, recording, prefix)


@pytest.mark.parametrize("case", slow_except(INPUTS[-2:-1], INPUTS), ids=lambda case: case[1])
def test_inputs(case):
    recorded, name = FILES[case[0]], case[1]
    frames = dict(np.load(DATA / "smac_interface" / f"{name}.npz"))
    corners, walkable = frames["playable_area"], frames["pathing_grid"]
    terrain = Terrain(walkable, frames["terrain_height"], walkable & False, tuple(corners[1] - corners[0]))
    scenario = dataclasses.replace(load_scenario(str(frames["map_name"])), terrain=terrain)
    config = resolve({"map": scenario.name, "algo": "mappo", "preset": "yu"})
    features, n = MappoFeatures(scenario, Flags(**config.env_args)), scenario.n_agents
    view = jax.jit(jax.vmap(features.observe))(tables_of(frames, n))

    assert (config.algo.obs_agent_id, config.algo.obs_last_action, config.algo.share_critic) == (
        True,
        False,
        True,
    )
    assert (len(features.obs_names), len(features.state_names)) == (view.obs.shape[-1], view.state.shape[-1])
    ids = np.broadcast_to(np.eye(n), (len(view.obs), n, n))
    for ours, theirs in ((view.obs, "obs"), (view.state.reshape(len(ids), n, -1), "critic_input")):
        np.testing.assert_allclose(np.concatenate([ours, ids], -1), recorded[f"{name}/{theirs}"], atol=1e-6)
