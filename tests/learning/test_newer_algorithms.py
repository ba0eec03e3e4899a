"""MAT, HAPPO and PQN in whole runs, and what is particular to each. The parity tests hold their updates."""

import ast
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import HAPPO, MAT, PQN, EpisodeMinibatches, common_settings, optimisers, settings
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import Layout
from tests.learning.probes import Recall
from tests.runs.small import assert_same_run

NAMES = ["mat", "mat_dec", "happo", "pqn_vdn"]
SMALL = {"rnn_hidden_dim": 16, "batch_size": 32, "batch_size_run": 16, "batch_steps": 63, "epochs": 3}
SMALL |= {"progress": False}
EP, FP = (f"obs_mappo {state} continuing_episode" for state in ("state_happo", "use_state_agent"))
OWN = {"happo": {"use_rnn": True}, "pqn_vdn": {"num_mini_batch": 2, "epsilon_anneal_time": 1000}}


@pytest.mark.parametrize(
    ("given", "expected", "flags"),
    [
        ("mat 3m", {"epochs": 15, "eps_clip": 0.2, "rnn_hidden_dim": 64, "batch_steps": 3200}, "obs_mappo"),
        ("mat_dec 5m_vs_6m", {"epochs": 10, "eps_clip": 0.05}, "obs_mappo"),
        ("mat protoss_5_vs_5", {"epochs": 5, "eps_clip": 0.2}, ""),
        ("happo 3m", {"layer_sizes": (128, 128), "use_rnn": False, "batch_steps": 4000}, FP),
        ("happo MMM2", {"layer_sizes": (64, 64, 64), "use_rnn": False, "gamma": 0.95}, EP),
        ("happo 6h_vs_8z", {"epochs": 10, "critic_num_mini_batch": 2, "eps_clip": 0.05}, FP),
        ("happo terran_5_vs_5", {"layer_sizes": (64,), "use_death_masks": False}, "continuing_episode"),
        ("pqn_vdn MMM2", {"rnn_hidden_dim": 512, "batch_steps": 16_384, "optimizer": "radam"}, ""),
    ],
)  # fmt: skip
def test_each_has_its_authors_settings_for_the_map(given, expected, flags):
    config = resolve(dict(zip(("algo", "map"), given.split(), strict=True)))
    assert {name: getattr(config.algo, name) for name in expected} == expected
    assert config.env_args == dict.fromkeys(flags.split(), True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"algo": "mat", "preset": "yu"}, "mat has no preset=yu"),
        ({"algo": "mat", "n_head": 3}, "must divide"),
        ({"algo": "mat", "critic_lr": 0.1}, "critic_lr has no effect"),
        ({"algo": "mat", "use_rnn": False}, "use_rnn has no effect"),
        ({"algo": "mat", "agent": "examples.commnet.CommNet"}, "takes no agent"),
        ({"algo": "happo", "hidden_sizes": [8, 0]}, "positive whole numbers"),
        ({"algo": "happo", "hidden_sizes": [8], "rnn_hidden_dim": 4}, "rnn_hidden_dim has no effect"),
        ({"algo": "happo", "env_args.continuing_episode": False}, "turn off both"),
        ({"algo": "happo", "critic_num_mini_batch": 9999}, "exceeds"),
        ({"algo": "pqn_vdn", "target_update_interval_or_tau": 0.1}, "no target network"),
        ({"algo": "pqn_vdn", "buffer_size": 9000}, "buffer_size has no effect"),
        ({"algo": "pqn_vdn", "t_max": 2e7}, "beyond algo.lr_anneal_time"),
    ],
)
def test_what_would_not_work_is_refused(given, message):
    with pytest.raises(jaxmarl.InputError, match=message):
        resolve(given)


@pytest.mark.parametrize("cls", [MAT, HAPPO, PQN])
def test_each_is_written_with_public_names(cls):
    """Besides those, it may use its own network, type aliases, and the helpers that declare settings."""
    public = {*jaxmarl.__all__, *jaxmarl.algorithms.__all__, "Params", "PyTree", "Stats", "select"}
    public |= {name for module in (settings, common_settings, optimisers) for name in vars(module)}
    imports = [
        x for x in ast.parse(inspect.getsource(inspect.getmodule(cls))).body if isinstance(x, ast.ImportFrom)
    ]
    own_network = f"jaxmarl.networks.{cls.__name__.lower()}"
    used = {
        name.name
        for x in imports
        if x.module.startswith("jaxmarl.") and x.module != own_network
        for name in x.names
    }
    assert used and used <= public


def test_each_epoch_deals_every_episode_once_into_parts_that_fit():
    lengths = jnp.array([9, 9, 1, 1, 1, 2, 3, 8, 7, 0, 0])
    rewards = jnp.arange(110.0).reshape(11, 10) + 1
    episodes = Episodes(None, None, rewards, lengths, jnp.ones(11, bool))

    @jax.jit
    def deal():
        batch = Batch(episodes, None, Layout(2, 1, False, False, most_steps=41), jax.random.PRNGKey(0))
        minibatches = EpisodeMinibatches(batch.with_reward(-batch.reward), 3)
        return batch.reward, jax.lax.map(lambda count: -minibatches.part(count).reward, jnp.arange(12))

    whole, parts = map(np.asarray, deal())
    for epoch in parts.reshape(4, 3, -1):
        assert sorted(epoch[epoch > 0]) == sorted(whole[whole > 0]) and np.ptp((epoch > 0).sum(1)) <= 9
    assert len({frozenset(part.ravel()) for part in parts}) > 6


@pytest.mark.slow
@pytest.mark.parametrize("name", ["happo", "pqn_vdn"])
def test_it_learns_to_recall_and_a_sweep_changes_it(name):
    given = SMALL | OWN[name] | {"t_max": 4480, "test_interval": 640, "sweep": {"lr": [0, 5e-3]}}
    result = jaxmarl.train(Recall(), name, **given)
    assert (
        result.variant(lr=5e-3).final("test_return_mean")[0]
        == 1
        > result.variant(lr=0).final("test_return_mean")[0]
    )


@pytest.mark.slow
def test_mat_coordinates_in_tests_as_in_training():
    """Any pair of equal actions wins. Tests sample, so only agents that see each other's always do."""
    game = {
        "map": "matrix",
        "env_args": {"payoff": np.eye(3).tolist()},
        "test_greedy": False,
        "entropy_coef": 0.3,
    }
    result = jaxmarl.train(algo="mat", **SMALL | game, lr=3e-3, t_max=3200, test_nepisode=200)
    actions = result.policy().collect(200)["actions"][:, 0, :, 0]
    assert result.final("test_return_mean")[0] > 0.9 and (actions[:, 0] == actions[:, 1]).mean() > 0.9
    assert np.bincount(actions[:, 0]).min() > 20


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_run_on_smacv2_resumes_exactly_and_is_reported(name, tmp_path):
    given = SMALL | OWN.get(name, {}) | {"map": "terran_2_vs_2", "algo": name, "seeds": 2}
    given |= {"test_nepisode": 2, "test_interval": 200}
    whole = jaxmarl.train(**given, t_max=400)
    jaxmarl.train(**given, t_max=200, out=tmp_path / "run")
    jaxmarl.train(resume=tmp_path / "run", t_max=400, progress=False)
    assert_same_run(whole, jaxmarl.load(tmp_path / "run"))
    jaxmarl.report([tmp_path / "run"], out=tmp_path / "report")
    assert ("centralised" in (tmp_path / "report" / "final.md").read_text()) == (name == "mat")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mat", "happo", "pqn_vdn"])
def test_it_learns_through_the_pool(name):
    given = SMALL | OWN.get(name, {}) | {"lr": 1e-2, "pool": {"games": 2}, "test_nepisode": 8}
    result = jaxmarl.train("tests.envs.pool.toys:Cue", name, **given, t_max=2560)
    assert result.metrics[-1]["test_battle_won_mean"] == 1
