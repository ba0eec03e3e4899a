"""The commands, keys and features of pymarl2 and EPyMARL."""

import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms.moments import Moments
from jaxmarl.algorithms.state import Clock
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import Layout
from jaxmarl.networks.torch_layout import shapes_of
from jaxmarl.runner.misfit import advice
from jaxmarl_envs import EnvSpec, InputError, View, make

SPEC = EnvSpec(2, 3, 1, 1, 3)
FORAGING = "env_args.key=lbforaging:Foraging-5x5-2p-1f-v3"


def configured(command):
    config, env_config, *words = command.split()
    return resolve(translate(config, env_config, words).settings)


def values(config, keys):
    return {key: getattr(config if hasattr(config, key) else config.algo, key) for key in keys}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("qmix sc2 use_tensorboard=True hidden_dim=128", {"tensorboard": True, "rnn_hidden_dim": 128}),
        (
            "qmix sc2 agent=n_rnn mac=n_mac learner=nq_learner q_lambda=False",
            {"agent": None, "td_loss_scale": 0.5},
        ),
        ("vdn sc2 mixer=qmix use_layer_norm=True", {"algo_name": "qmix", "use_layer_norm": True}),
        ("ow_qmix sc2 mixer=qmix hysteretic_qmix=True", {"algo_name": "ow_qmix"}),
        ("qmix sc2 use_wandb=True wandb_project=mine", {"wandb": "mine"}),
        ("qmix sc2 target_update_interval_or_tau=0.01", {"target_tau": 0.01}),
        ("qmix sc2 target_update_interval_or_tau=100 batch_size_run=8", {"target_update_interval": 800}),
        ("mappo sc2 target_update_interval_or_tau=100", {"target_update_interval": 100}),
        (
            "mappo_ns sc2 target_update_interval_or_tau=0.1",
            {"target_update_interval": None, "target_tau": 0.1},
        ),
        (
            "ippo_ns sc2",
            {"share_weights": False, "share_critic": False, "use_rnn": False, "obs_agent_id": False},
        ),
        (
            "vdn_ns sc2 target_tau=0.1",
            {"share_weights": False, "standardise_rewards": True, "target_tau": 0.1},
        ),
        (
            "qmix_high_sample_efficiency sc2",
            {"batch_size": 64, "updates_per_episode": 1 / 4, "td_lambda": 0.5, "lr": 1e-3},
        ),
        ("qmix sc2", {"optimizer": "rmsprop", "use_rnn": True}),
        (
            f"qmix gymma {FORAGING}",
            {"optimizer": "adam", "use_rnn": False, "backend": "host", "test_nepisode": 100},
        ),
        ("qmix sc2_gen_zerg", {"preset": "pymarl2", "td_lambda": 0.4, "updates_per_episode": 1 / 4}),
    ],
)
def test_their_keys_mean_what_they_mean_there(command, expected):
    assert values(configured(command), expected) == expected


def test_our_own_form_takes_their_names_too():
    config = resolve(parse_overrides(["mixer=vdn", "agent=n_rnn", "use_tensorboard=true", "use_rnn=false"]))
    assert (config.algo_name, config.tensorboard, config.algo.use_rnn) == ("vdn", True, False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("maa2c sc2", "nearest: --config=mappo"),
        ("coma_ns sc2", "share_weights=False"),
        ("qmix sc2 standardise_returns=True", "nearest: standardise_rewards"),
        ("qmix sc2 mixer=qatten", "examples/qatten.py"),
        ("qmix sc2 agent=mlp", "use_rnn=false"),
        ("coma sc2 mixer=qmix", "does not go with algo=coma"),
        ("coma sc2 target_update_interval_or_tau=200", "nearest: target_update_interval"),
        ("qmix gymma", "needs env_args.key"),
        ("qmix sc2 env_args.map_name=2s3z_vs_5m", "2s3z.*scenario file"),
        (f"qmix sc2 env_args.map_name={__file__}", "a file of no known kind.*scenario file"),
    ],
)
def test_the_rest_are_refused_with_the_nearest_thing(command, message):
    with pytest.raises(InputError, match=message):
        configured(command)


def batch_of(rewards, lengths):
    """Two agents that see nothing, in one lane, as a Q-learner's episodes are packed."""
    rewards, count = np.float32(rewards), len(lengths)
    actions = np.zeros((count, 4, 2), np.int16)
    episodes = Episodes(np.zeros((count, 4)), actions, rewards, np.int32(lengths), np.ones(count, bool))
    view = View(np.ones((2, 1)), np.ones(1), np.ones((2, 3), bool), np.ones(2, bool), np.zeros(2, bool))
    episodes = jax.tree.map(jax.numpy.asarray, episodes)
    return Batch(episodes, lambda _: view, Layout(1, 1, True, False), jax.random.PRNGKey(0))


@pytest.mark.slow
def test_rewards_are_standardised_as_in_epymarl_and_the_target_moves_softly():
    algo = resolve(
        {"algo": "vdn", "standardise_rewards": True, "target_tau": 0.25, "gamma": 0, "use_rnn": False}
    ).algo
    state = algo.init(SPEC, jax.random.key(0))
    update = jax.jit(
        lambda s: algo.update(SPEC, s, batch_of([[1, 2, 3, 0], [6, 0, 0, 0]], [3, 1]), Clock(0, 0))
    )
    after, stats, _ = update(state)
    padded = np.array([1, 2, 3, 6, 0, 0])
    np.testing.assert_allclose(after.extra, Moments(2, padded.var(ddof=1), 6), rtol=1e-3)
    assert 2 * stats["target_mean"] == pytest.approx((3 - 2) / padded.std(ddof=1), rel=1e-3)
    jax.tree.map(
        lambda old, online, new: np.testing.assert_allclose(new, 0.75 * old + 0.25 * online, atol=1e-6),
        state.target,
        after.params,
        after.target,
    )


@pytest.mark.slow
def test_ppos_critics_for_each_agent_are_copied_every_so_many_updates():
    settings = {"algo": "mappo", "target_update_interval": 2, "share_critic": False, "rnn_hidden_dim": 4}
    algo = resolve(settings | {"batch_size": 1, "batch_size_run": 1}).algo
    update = jax.jit(
        lambda state, episode: algo.update(SPEC, state, batch_of([[1, 2, 3, 0]], [3]), Clock(0, episode))
    )
    state, copied = algo.init(SPEC, jax.random.key(0)), []
    assert state.params["critic"]["fc1"]["kernel"].shape == (2, 1, 4)
    for episode in range(4):
        state = update(state, episode).learner
        copied.append(
            bool((state.target["critic"]["fc3"]["bias"] == state.params["critic"]["fc3"]["bias"]).all())
        )
    assert copied == [False, True, False, True]


@pytest.mark.parametrize(
    ("trained", "flags", "needs"),
    [
        ({"obs_last_action": False}, {}, "it needs obs_last_action=false"),
        ({"rnn_hidden_dim": 8, "hypernet_layers": 1}, {}, "it needs rnn_hidden_dim=8 hypernet_layers=1"),
        ({}, {"state_last_action": False}, "it needs env_args.state_last_action=false"),
        ({}, {"obs_all_health": False}, "it was trained on another map or with other env_args"),
    ],
)
def test_weights_that_do_not_fit_name_the_settings(trained, flags, needs):
    def shapes(algo, spec):
        params = jax.eval_shape(lambda key: algo.init(spec, key).params, jax.random.key(0))
        return {name: shapes_of(network) for name, network in params.items()}

    algo, spec = resolve({}).algo, make("3m").spec
    saved = shapes(resolve(trained).algo, make("3m", **flags).spec)
    assert advice(algo, spec, saved, shapes(algo, spec)).partition(":")[0] == needs


@pytest.mark.slow
def test_a_run_folder_that_does_not_fit_names_the_setting(tmp_path):
    jaxmarl.train("matrix", "iql", use_rnn=False, t_max=0, out=tmp_path, progress=False)
    with pytest.raises(InputError, match=r"it needs use_rnn=false$"):
        jaxmarl.train("matrix", "iql", checkpoint_path=tmp_path)
