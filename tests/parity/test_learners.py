"""The learners against three updates recorded from PyMARL, pymarl2 and EPyMARL.

The recorded batch goes through the same packing, passes and `update` as in training. Its views stand in
for snapshots.
"""

import dataclasses
import functools
import json
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl.algorithms import ALGORITHMS, COMA, QTRAN, Decision, ValueBased, lambda_returns
from jaxmarl.algorithms.ppo import PPO
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.algorithm_settings import settings_of
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import select
from jaxmarl.networks.torch_layout import from_state_dict
from jaxmarl.training.program import cpu_options
from jaxmarl_envs import EnvSpec, View
from tests.forms import layout_of

DATA = Path(__file__).parents[1] / "data" / "learners"
FILES = sorted(DATA.glob("*.npz"))
assert FILES
RENAMED = {"hidden_dim": "rnn_hidden_dim", "target_update_interval_or_tau": "target_tau"}


def algorithm_of(config):
    name, settings = {
        "q_learner": (config.get("mixer") or "iql", {}),
        "nq_learner": (config.get("mixer"), {"td_loss_scale": 0.5}),
        "qtran_learner": ("qtran", {}),
        "coma_learner": (
            "coma",
            {"epsilon_start": config.get("epsilon"), "epsilon_finish": config.get("epsilon")},
        ),
        "dmaq_qatten_learner": ("qplex", {}),
        "max_q_learner": ("ow_qmix" if config.get("hysteretic_qmix") else "cw_qmix", {}),
        "ppo_learner": (
            "mappo" if config.get("critic_type") == "cv_critic" else "ippo",
            {"epymarl_returns": True},
        ),
    }[config["learner"]]
    fields = {field.name for field in dataclasses.fields(ALGORITHMS[name])} - {"mixer", "agent"}
    given = {RENAMED.get(key, key): value for key, value in config.items()}
    return ALGORITHMS[name](**{key: given[key] for key in fields & given.keys()}, **settings)


def episodes_of(recording):
    field = {key.removeprefix("batch/"): value for key, value in recording.items()}
    count, timesteps, n = field["actions"].shape[:3]
    first = np.broadcast_to((np.arange(timesteps) == 0)[:, None], (count, timesteps, n))
    view = View(field["obs"], field["state"], field["avail_actions"] > 0, np.ones_like(first), first)
    terminated = field["terminated"].any((1, 2))
    episodes = Episodes(view, field["actions"][..., 0], field["reward"][..., 0], field["length"], terminated)
    return jax.tree.map(jnp.asarray, episodes)


def weights(recording, prefix, like):
    """The recorded networks under `prefix`, shaped as in `like`. What gets no gradient was not recorded."""
    found = {}
    for name, network in like.items():
        start = f"{prefix}/{name}/"
        state = {key.removeprefix(start): value for key, value in recording.items() if key.startswith(start)}
        if prefix == "grad":
            keys = [key for key in recording if key.startswith(f"init/{name}/")]
            state = {key.split("/", 2)[2]: 0 * recording[key] for key in keys} | state
        found[name] = from_state_dict(state, network, start)
    return found


def assert_close(ours, theirs, atol, rtol=1e-4):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for (path, a), b in zip(jax.tree.leaves_with_path(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=rtol, atol=atol, err_msg=jax.tree_util.keystr(path))


def with_gradient_spy(algo):
    """The same algorithm, with a state that keeps the first gradient of each network."""

    class Spy(type(algo)):
        def init_state(self, spec, key):
            zeros = jax.tree.map(jnp.zeros_like, self.init_params(spec, key))
            return zeros, dict.fromkeys(zeros, False)

        def apply(self, learner, grads, loss=None):
            first, seen = learner.state
            first = first | {name: select(seen[name], first[name], own) for name, own in grads.items()}
            seen = seen | dict.fromkeys(grads, jnp.bool_(True))
            return super().apply(learner._replace(state=(first, seen)), grads, loss)

    return Spy(**settings_of(algo))


def forward_values(algo, spec, state, batch):
    """What the recordings call `out/`, each [S, R, ...]."""
    learner, batch = algo.prepare(state.as_learner(spec, Clock(0, 0)), batch)

    def of_teams(_, team, target_team):
        taken, value = algo.joint_value(learner.params, team), algo.bootstrap(learner, team, target_team)
        return {"agent_hidden": team.hidden, "agent_out": team.all_q, "q_taken": taken}, value

    def of_actors(timestep, steps):
        out = {"agent_hidden": steps.hidden, "agent_out": steps.outputs}
        out["critic_out"] = algo.criticise(spec, learner.params, timestep)
        if isinstance(algo, COMA):
            out["pi"] = algo.explore(learner, Decision(steps.outputs, timestep.view, timestep.key))
        return out

    if isinstance(algo, ValueBased):
        out, values = batch.run(algo.teams(spec), learner.params, learner.target, of_teams)[1]
        returns = lambda_returns(
            batch.reward, algo.gamma * batch.discount, values, algo.td_lambda, batch.mask
        )
        return out | {"targets": returns, "next_value": jnp.roll(values, -1, axis=0)}
    if isinstance(algo, COMA):
        targets = algo.returns(learner, batch)
    else:
        targets = algo.targets(learner, batch, algo.replayed(learner, batch))[0].returns
    return batch.unroll(algo.actors(spec), learner.params, of_actors) | {"targets": targets}


def expected_stats(recording, config, algo):
    stats = {
        key.removeprefix("stats/"): value for key, value in recording.items() if key.startswith("stats/")
    }
    if config["learner"] == "nq_learner":  # it logs its loss under two other names
        stats["loss"] = stats.pop("loss_td")
        del stats["td_error_abs"]
    if isinstance(algo, QTRAN):  # PyMARL's include padding, or are not what they are called
        del stats["td_targets"], stats["td_chosen_qs"], stats["v_mean"]
    if (
        config["learner"] == "max_q_learner"
    ):  # the norm's two parts, which the gradients check; a mean over padding
        del stats["mixer_norm"], stats["agent_norm"], stats["w_to_use"]
    return stats


def case(path, form):
    """`make test` has each algorithm's plain recording as a CPU runs it by default, and a few other cases."""
    if form == ("kernel-lanes" if path.stem == "coma" else "kernel-parts"):
        is_quick = path.stem in ALGORITHMS.keys() - {"cw_qmix", "ow_qmix"}
    else:
        is_quick = form in ("jax-rows", "accelerator") and path.stem in ("qmix", "coma", "mappo")
    return pytest.param(path, form, marks=[pytest.mark.slow] * (not is_quick), id=f"{form}-{path.stem}")


def forms_of(path):
    """COMA's critic learns from one time step after another, so its batch is never cut into parts."""
    in_lanes = ["jax-rows", "kernel-lanes", "accelerator"]
    return in_lanes if path.stem.startswith("coma") else [*in_lanes, "jax-parts", "kernel-parts"]


@pytest.mark.parametrize(("path", "form"), [case(path, form) for path in FILES for form in forms_of(path)])
def test_recording(path, form):
    check_recording(path, form)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["jax-rows", "kernel-lanes"])
@pytest.mark.parametrize("name", ["qmix", "qtran", "coma", "mappo"])
@pytest.mark.usefixtures("optimised")
def test_a_recording_under_the_compiler_options_that_ship(name, form):
    """To compile sooner, the other tests switch most optimisations off and use an older code generator."""
    options = cpu_options("absorb", games=1)
    if "xla_cpu_use_fusion_emitters=false" in os.environ.get("XLA_FLAGS", ""):
        options["xla_cpu_use_fusion_emitters"] = True
    check_recording(DATA / f"{name}.npz", form, options)


def check_recording(path, form, compiler_options=None):
    recording = dict(np.load(path))
    config, episodes = json.loads(str(recording["config"])), episodes_of(recording)
    sizes = (config[key] for key in ("n_agents", "n_actions", "obs_shape", "state_shape"))
    count, timesteps = episodes.reward.shape
    spec, algo = EnvSpec(*sizes, timesteps - 1), with_gradient_spy(algorithm_of(config))
    layout = layout_of(form, count if algo.feed.on_policy else 2, timesteps)

    @functools.partial(jax.jit, compiler_options=compiler_options)
    def three_updates(episodes):
        def one_seed(_):
            learner = algo.init(spec, jax.random.key(0))
            params, target = (
                weights(recording, "init", learner.params),
                weights(recording, "init_target", learner.target),
            )
            learner, batch = (
                learner._replace(params=params, target=target),
                Batch(episodes, lambda view: view, layout, jax.random.key(0)),
            )

            def update(learner, episode):
                learner, stats, _ = algo.update(spec, learner, batch, Clock(0, episode))
                return learner, (learner, stats)

            history = jax.lax.scan(update, learner, recording["episode_num"])[1]
            return (
                forward_values(algo, spec, learner, batch),
                (batch.episode, batch.t, batch.mask, batch.discount),
                history,
            )

        return jax.tree.map(lambda x: x[0], jax.vmap(one_seed, axis_name=SEEDS)(jnp.zeros(1)))

    out, (episode, t, mask, goes_on), (learners, stats) = jax.device_get(three_updates(episodes))
    first, last = (jax.tree.map(lambda x, i=i: x[i], learners) for i in (0, -1))

    assert mask.sum() == recording["out/mask"].sum()
    for name, ours in out.items():
        used = (
            goes_on if name == "next_value" else mask
        )  # a packed batch has no timestep for a terminal state
        theirs = recording[f"out/{name}"][episode[used], t[used]]
        np.testing.assert_allclose(ours[used].ravel(), theirs.ravel(), rtol=1e-4, atol=2e-6, err_msg=name)

    spied = first.own_state[0]
    gradients = weights(recording, "grad", first.params)
    assert_close(spied, gradients, atol=2e-6 * max(abs(g).max() for g in jax.tree.leaves(gradients)))

    expected = expected_stats(recording, config, algo)
    assert_close({name: stats[name] for name in expected}, expected, atol=1e-6)
    assert_close(first.params, weights(recording, "after1", first.params), atol=2e-5)
    assert_close(last.params, weights(recording, "after3", last.params), atol=2e-5)
    assert (np.diff(learners.last_sync, prepend=0) > 0).tolist() == recording["target_synced"].tolist()
    if isinstance(algo, PPO):
        assert_close(last.target, weights(recording, "after3_target", last.target), atol=2e-5)
