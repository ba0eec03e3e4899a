"""MAT and MAT-Dec against updates recorded from PKU-MARL/Multi-Agent-Transformer."""

import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.algorithms import chosen
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl_envs import EnvSpec
from tests.forms import as_one_seed
from tests.marks import slow_except
from tests.parity.ppo_recordings import assert_value_norm, dealt_as, episodes_of, layout_for
from tests.parity.test_learners import assert_close, with_gradient_spy

FILES = sorted((Path(__file__).parents[1] / "data" / "mat").glob("*.npz"))
assert FILES
NOT_SETTINGS = ("algorithm_name", "dec_actor", "share_actor", "n_agents", "n_actions", "obs_shape")
ACTOR = {"0": "input_norm", "1": "fc1", "3": "norm1", "4": "fc2", "6": "norm2", "7": "fc3"}
RENAMES = [
    (r"^decoder\.mlp\.(\d)\.(?=[wb])", lambda match: f"actor.{ACTOR[match[1]]}."),
    (r"obs_encoder\.0", "input_norm"),
    (r"obs_encoder\.1|action_encoder\.0", "embed"),
    (r"\.ln\.", ".embed_norm."),
    (r"blocks\.(\d+)\.", r"block\1_"),
    (r"_attn", "_attention"),
    (r"_ln", "_norm"),
    (r"(mlp|head)\.0", r"\1.fc1"),
    (r"mlp\.2", "mlp.fc2"),
    (r"head\.2", "head.norm"),
    (r"head\.3", "head.fc2"),
]


def weights(recording, prefix):
    theirs = {}
    for key in (key for key in recording if key.startswith(f"{prefix}/") and "value_norm" not in key):
        name, array = key.removeprefix(f"{prefix}/"), recording[key]
        if own := re.fullmatch(r"decoder\.mlp\.(\d+)\.(\d\.\w+)", name):  # each agent has its own actor
            name, agents = f"decoder.mlp.{own[2]}", recording["batch/obs"].shape[2]
            array = np.stack([recording[f"{prefix}/decoder.mlp.{i}.{own[2]}"] for i in range(agents)])
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        is_kernel = name.endswith("weight") and "norm" not in name
        theirs[name.replace("weight", "kernel") if is_kernel else name] = array.mT if is_kernel else array
    return {"agent": unflatten_dict(theirs, sep=".")}


CASES = [(path, form) for form in ("jax-rows", "accelerator") for path in FILES]


@pytest.mark.parametrize(
    "case", slow_except([(FILES[-1], "jax-rows")], CASES), ids=lambda x: f"{x[1]}-{x[0].stem}"
)
def test_mat_updates(case, monkeypatch):
    recording, form = dict(np.load(case[0])), case[1]
    config, episodes = json.loads(str(recording["config"])), episodes_of(recording)
    given = {key: value for key, value in config.items() if key not in NOT_SETTINGS}
    given |= (
        {"algo": "mat_dec", "share_weights": config["share_actor"]}
        if config["dec_actor"]
        else {"algo": "mat"}
    )
    algo = with_gradient_spy(resolve(given | {"obs_agent_id": False}).algo)
    n, timesteps = config["n_agents"], episodes.reward.shape[1]
    spec = EnvSpec(n, config["n_actions"], config["obs_shape"], 0, timesteps - 1)

    def three_updates(episodes):
        batch = Batch(episodes, lambda view: view, layout_for(form, episodes), jax.random.PRNGKey(0))

        def update(state, parts):
            dealt_as(monkeypatch, parts[None])
            learner, controller = state.as_learner(spec, Clock(0, 0)), algo.agents(spec)
            played = algo.replayed(learner, batch)
            targets, advantages = algo.targets(learner, batch, played)

            def of_step(now):
                def log_probs(logits, actions):
                    return chosen(algo.log_policy(logits, now.view.avail_actions), actions)

                def decoded(actions):  # one agent after another, as in acting
                    return controller.step(state.params["agent"], (), now, False, lambda _, i: actions[i])

                acting, chance = ActingState({}, state.params), Chance(jnp.zeros(n), now.key)
                greedy = Actor(algo, spec).act(acting, (), now.view, now.last_actions, chance, False)[1]
                teacher = controller.step(state.params["agent"], (), now, True)
                return {
                    "log_probs": log_probs(decoded(now.actions).outputs, now.actions),
                    "teacher_log_probs": log_probs(teacher.outputs, now.actions),
                    "greedy_actions": greedy,
                    "greedy_log_probs": log_probs(decoded(greedy).outputs, greedy),
                }

            out = {"values": played.value, "returns": targets.returns, "advantages": advantages}
            out |= batch.map_all(of_step)
            state, stats, _ = algo.update(spec, state, batch, Clock(0, 0))
            return state, (state, stats, out, played.logits)

        start = algo.init(spec, jax.random.key(0))._replace(params=weights(recording, "init"))
        return (batch.episode, batch.t, batch.mask), jax.lax.scan(update, start, recording["minibatch"])[1]

    (episode, t, mask), (states, stats, out, logits) = as_one_seed(three_updates, episodes)

    assert mask.sum() == recording["batch/length"].sum()
    assert_close(logits[0][mask], recording["out/logits"][episode[mask], t[mask]], atol=5e-5)
    theirs = {name: recording[f"out/{name}"][:, episode[mask], t[mask]] for name in out}
    assert_close({name: ours[:, mask] for name, ours in out.items()}, theirs, atol=5e-5)
    assert_close(jax.tree.map(lambda x: x[0], states.own_state[0]), weights(recording, "grad"), atol=5e-5)

    stats["policy_loss"] = stats["pg_loss"] + config["entropy_coef"] * stats["dist_entropy"]
    stats["value_loss"] = stats["critic_loss"]
    steps = {key.removeprefix("steps/"): x for key, x in recording.items() if key.startswith("steps/")}
    last_epoch = {name: x[:, -algo.num_mini_batch :].mean(1) for name, x in steps.items()}
    assert_close({name: stats[name] for name in last_epoch}, last_epoch, atol=5e-5)
    for update in range(3):
        state, prefix = jax.tree.map(lambda x, i=update: x[i], states), f"after{update + 1}"
        assert_close(state.params, weights(recording, prefix), atol=2e-5)
        assert_value_norm(state, recording, prefix)
