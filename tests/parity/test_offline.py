"""The offline learners against three updates recorded from OffPyMARL and from CFCQL's authors' code."""

import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl.algorithms import BC, CFCQL, CQL, ICQ, chosen
from jaxmarl.algorithms.exploration import log_softmax
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.batch import Batch
from jaxmarl_envs import EnvSpec
from tests.forms import as_one_seed, layout_of
from tests.parity.test_learners import assert_close, episodes_of, weights, with_gradient_spy

FILES = sorted((Path(__file__).parents[1] / "data" / "offline").glob("*.npz"))
assert FILES
# The originals' names for our statistics.
LOGGED = {
    BC: {"bc_loss": "loss", "loss": "loss", "grad_norm": "grad_norm"},
    CQL: {x: x for x in ("loss", "grad_norm", "cql_loss", "td_error_abs", "q_taken_mean", "target_mean")},
    CFCQL: {"loss_td": "td_loss", "grad_norm": "grad_norm", "cql_loss": "cql_loss"},
    ICQ: {"actor_loss": "loss", "actor_grad_norm": "agent_grad_norm"}
    | {x: x for x in ("critic_loss", "critic_grad_norm", "td_error_abs", "target_mean", "q_taken_mean")},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithOffPymarlsFaults(BC):
    """It takes a softmax of probabilities, and counts each episode's last view and the padding too."""

    exploration: float

    def nll(self, logits, available, actions):
        uniform = available / available.sum(-1, keepdims=True)
        mixed = (1 - self.exploration) * jnp.exp(log_softmax(logits, available)) + self.exploration * uniform
        return -chosen(log_softmax(mixed, available), actions).mean(-1)

    def loss(self, learner, timestep, steps):
        return jnp.zeros(()), {}

    def batch_loss(self, learner, batch):
        losses = self.nll(batch.all_q, batch.avail_actions, batch.actions)
        total = jnp.where(batch.filled, losses, jnp.log(learner.spec.n_actions)).sum()
        return total / (batch.filled.sum() - batch.terminated.sum()), {}


def algorithm_of(config):
    cls = {"bc_learner": BC, "q_learner": CQL, "cq_learner": CFCQL, "icq_learner": ICQ}[config["learner"]]
    fields = {field.name for field in dataclasses.fields(cls)} - {"mixer", "agent"}
    settings = {key: config[key] for key in fields & config.keys()}
    if "optim_type" in config:
        settings["optimizer"] = config["optim_type"].lower()
    if settings.get("optimizer", cls.optimizer) == "adam":
        del settings["optim_eps"]
    if (rule := config.get("target_update_interval_or_tau")) is not None:
        settings |= {"target_update_interval": rule} if rule > 1 else {}
        settings |= {"target_tau": None if rule > 1 else rule} if cls is CQL else {}
    if config.get("cal_target") == "raw":
        settings["td_lambda"] = 0
    if cls is ICQ:  # the original ignores its critic_lr
        settings |= dict.fromkeys(("epsilon_start", "epsilon_finish"), config["epsilon"])
        settings["critic_lr"] = config["lr"]
    if cls is BC and "offpymarl" in config["source"]:
        return cls, WithOffPymarlsFaults(exploration=config["epsilon"], **settings)
    return cls, cls(**settings)


def cases():
    for path in FILES:
        forms = ["kernel-lanes", "jax-rows", "accelerator"]
        if json.loads(str(np.load(path)["config"]))["learner"] != "icq_learner":
            forms = ["kernel-parts", "jax-parts", *forms]
        for form in forms:
            is_quick = form == forms[0] and path.stem in ("bc", "cfcql", "qmix_cql", "icq")
            yield pytest.param(
                path, form, marks=[pytest.mark.slow] * (not is_quick), id=f"{form}-{path.stem}"
            )


@pytest.mark.parametrize(("path", "form"), list(cases()))
def test_offline_recording(path, form):
    recording = dict(np.load(path))
    config, episodes = json.loads(str(recording["config"])), episodes_of(recording)
    count, timesteps = episodes.reward.shape
    sizes = (config[key] for key in ("n_agents", "n_actions", "obs_shape", "state_shape"))
    spec, (cls, algo) = EnvSpec(*sizes, timesteps - 1), algorithm_of(config)
    algo, layout = with_gradient_spy(algo), layout_of(form, count if cls is ICQ else 2, timesteps)
    if cls is ICQ:  # its mixer has QMIX's biases, which it never uses
        recording = {k: x for k, x in recording.items() if "/hyper_b_1." not in k and "/V." not in k}

    def three_updates(episodes):
        state = algo.init(spec, jax.random.key(0))
        state = state._replace(
            params=weights(recording, "init", state.params),
            target=weights(recording, "init_target", state.target),
        )
        if algo.pretraining_updates:
            behaviour = weights(recording, "init", {"behaviour": state.params["agent"]})["behaviour"]
            state = state._replace(extra=((), state.extra[1]._replace(params={"agent": behaviour})))
        batch = Batch(episodes, lambda view: view, layout, jax.random.PRNGKey(0))

        def update(state, episode):
            state, stats, _ = algo.update(spec, state, batch, Clock(0, episode))
            return state, (state, stats)

        return jax.lax.scan(update, state, recording["episode_num"])[1]

    states, stats = as_one_seed(three_updates, episodes)
    first, last = (jax.tree.map(lambda x, i=i: x[i], states) for i in (0, -1))

    gradients = weights(recording, "grad", first.params)
    assert_close(
        first.own_state[0], gradients, atol=2e-6 * max(abs(g).max() for g in jax.tree.leaves(gradients))
    )
    logged = {theirs: ours for theirs, ours in LOGGED[cls].items() if f"stats/{theirs}" in recording}
    assert len(logged) > 1
    assert_close(
        {x: stats[logged[x]] for x in logged}, {x: recording[f"stats/{x}"] for x in logged}, atol=1e-6
    )
    assert_close(first.params, weights(recording, "after1", first.params), atol=2e-5)
    assert_close(last.params, weights(recording, "after3", last.params), atol=2e-5)
    assert_close(last.target, weights(recording, "after3_target", last.target), atol=2e-5)
