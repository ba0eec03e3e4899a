"""The parts that Yu et al.'s PPO adds: GAE, the clipped losses, minibatches, batches of steps and critics."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.acting.pool_source import RolloutSize
from jaxmarl.algorithms import clipped_policy_loss, clipped_value_loss, gae
from jaxmarl.algorithms.actor_critic import blank_timestep
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.minibatches import Minibatches
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import entry, repeated
from jaxmarl.networks.yu import YuNetwork
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl_envs import InputError
from tests.forms import layout_of
from tests.learning.probes import Recall
from tests.runs.small import assert_same_run

YU = {"algo": "mappo", "preset": "yu"}
SMALL = {"rnn_hidden_dim": 8, "batch_steps": 63, "batch_size": 64, "batch_size_run": 8, "epochs": 3}


def test_gae():
    # The TD errors are 1 + 4/2 - 2 = 1, 2 + 8/2 - 4 = 2 and, at the ending, 4 - 8 = -4. γλ is 1/4.
    rewards, discounts = jnp.array([1.0, 2, 4, 99]), jnp.array([0.5, 0.5, 0, 0.5])
    values, mask = jnp.array([2.0, 4, 8, 99, 99]), jnp.array([True, True, True, False])
    assert gae(rewards, discounts, values, 0.5, mask).tolist() == [1.25, 1, -4, 0]


def test_the_ratio_is_clipped_only_where_that_raises_the_loss():
    ratio, advantage = jnp.array([2, 0.5, 2, 0.5, 1.125]), jnp.array([4.0, 4, -4, -4, 4])
    assert clipped_policy_loss(ratio, advantage, 0.25).tolist() == [-5, -2, 8, 3, -4.5]


@pytest.mark.parametrize(
    ("clip", "delta", "expected"),
    [(None, None, [1, 49, 12.25]), (1, None, [9, 49, 12.25]), (1, 2, [4, 12, 5]), (None, 2, [0.5, 12, 5])],
)
def test_the_value_loss(clip, delta, expected):
    # From an old value of 0 the clipped values are 1, -1 and 0.5.
    assert clipped_value_loss(jnp.array([3, -3, 0.5]), jnp.zeros(3), 4, clip, delta).tolist() == expected


def test_each_epoch_deals_whole_chunks_into_equal_parts():
    lengths = jnp.array([7, 3, 5, 4])  # 3 + 1 + 2 + 2 chunks of 3 steps

    def deal():
        episodes = Episodes(None, None, jnp.zeros((4, 9)), lengths, jnp.ones(4, bool))
        batch = Batch(episodes, None, Layout(2, 1, False, True), jax.random.key(0))
        parts = Minibatches(batch, 3)
        masks = jax.vmap(lambda count: parts.part(2, count).batch.mask)(jnp.arange(8))
        return masks, batch.mask, 10 * batch.episode + batch.t // 3

    masks, played, chunk = (np.asarray(x[0]) for x in jax.jit(jax.vmap(deal, axis_name=SEEDS, axis_size=1))())
    np.testing.assert_array_equal(masks.reshape(4, 2, *played.shape).sum(1), [played] * 4)
    dealt = [frozenset(chunk[mask]) for mask in masks]
    assert {len(each) for each in dealt} == {4} and len(set(dealt)) > 2


def test_a_pool_is_asked_only_for_the_episodes_that_are_sure_to_be_needed():
    def held(*lengths):
        return [type("Finished", (), {"episode": Episodes(None, None, None, n, True)}) for n in lengths]

    rollout = RolloutSize(episodes=5, steps=25, episode_limit=10)
    cases = [(), (10, 5), (10, 10, 5), (1, 1, 1, 1), (1,) * 5]
    assert [rollout.missing(held(*lengths)) for lengths in cases] == [3, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("map_name", "expected"),
    [
        ("3m", (15, 0.2, 1, True, 1)),
        ("5m_vs_6m", (10, 0.05, 1, True, 1)),
        ("MMM2", (5, 0.2, 2, True, 1)),
        ("corridor", (5, 0.2, 1, False, 1)),
        ("3s_vs_5z", (15, 0.05, 1, False, 4)),
    ],
)
def test_the_preset_has_each_maps_settings(map_name, expected):
    algo = resolve({**YU, "map": map_name}).algo
    assert (algo.epochs, algo.eps_clip, algo.num_mini_batch, algo.use_rnn, algo.stacked_frames) == expected


def test_the_presets_features_are_for_fixed_armies_alone():
    spec = resolve({**YU, "map": "2s3z"}).make_env().spec
    assert (spec.obs_size, spec.state_size) == (144 - 5, 5 * (173 - 5))  # the networks add the index
    assert resolve({**YU, "map": "terran_5_vs_5"}).env_args == {}


def test_the_originals_names_are_set_and_swept():
    config = resolve({**YU, "map": "3m", "ppo_epoch": 7, "sweep": {"clip_param": [0.1, 0.3]}})
    assert config.algo.epochs == 7 and list(config.sweep) == ["algo.eps_clip"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": "qmix", "preset": "yu"}, "for ippo and mappo"),
        ({**YU, "q_nstep": 3}, "q_nstep has no effect with algo.gae_lambda"),
        ({"algo": "mappo", "stacked_frames": 4}, "without algo.network=yu"),
    ],
)
def test_settings_without_an_effect_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve({"map": "3m", **settings})


@pytest.mark.slow
def test_a_cpu_that_plays_a_round_in_parts_gets_the_episodes_of_the_whole_round():
    algo = resolve({**YU, **SMALL, "batch_steps": 81, "batch_size": 96, "batch_size_run": 32}).algo

    def collected(for_accelerator):
        program = Program(Loop(Recall(), algo, 1, for_accelerator), [0])
        players = program.loop.players(program.init())
        episodes = program.executable("collect")(players, program.mesh.spread(np.int32([1])))[0]
        return entry(jax.device_get(episodes), 0)

    in_parts, whole = collected(False), collected(True)
    assert in_parts.length.tolist() == whole.length.tolist() == [2] * 41 + [0] * 55
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[:41], b[:41]), in_parts, whole)
    assert whole.snapshot[48:64].any() and not in_parts.snapshot[48:64].any()


class TeamCritic(nn.Module):
    @nn.compact
    def __call__(self, view):
        features = nn.relu(nn.Dense(64)(view.inputs) + nn.Dense(64)(view.state))
        return nn.Dense(view.avail_actions.shape[1], name="own")(features)


class RecurrentCritic(nn.Module):
    hidden_dim: int = 4

    @nn.compact
    def __call__(self, hidden, view):
        hidden, x = nn.GRUCell(self.hidden_dim)(hidden, view.state)
        return hidden, nn.Dense(1, name="own")(x)[0]


class WrongShape(nn.Module):
    @nn.compact
    def __call__(self, view):
        return nn.Dense(2)(view.obs)


def test_a_critic_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"values of the shape \(3,\)"):
        jaxmarl.train(Recall(), algo="mappo", critic=WrongShape(), t_max=10, progress=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {**YU, **SMALL, "num_mini_batch": 2},
        {**YU, **SMALL, "algo": "ippo", "use_rnn": False, "stacked_frames": 2},
        {**YU, **SMALL, "critic": RecurrentCritic()},
        {"algo": "coma", "critic": TeamCritic(), "optimizer": "adam", "batch_size": 32, "batch_size_run": 32},
    ],
    ids=["minibatches", "frames", "own recurrent critic", "own critic in COMA"],
)
def test_it_learns_to_recall(settings):
    # Once the task is solved, PPO's standardised advantages are noise, which a higher rate could follow.
    quick = {"lr": 1e-2 if settings["algo"] == "coma" else 3e-3, "critic_lr": 1e-2, "progress": False}
    result = jaxmarl.train(Recall(), t_max=3200, test_interval=640, **settings, **quick)
    assert [row["test_return_mean"] for row in result.metrics[-3:]] == [1, 1, 1]
    assert result.metrics[-1]["t_env"] == 3200  # rollouts of 63 steps end with the 32nd episode
    assert ("own" in result._trained.weights.params["critic"]) == ("critic" in settings)


@pytest.mark.slow
def test_a_run_on_smacv2_resumes_exactly_and_loads(tmp_path):
    settings = {**YU, **SMALL, "map": "terran_2_vs_2", "test_nepisode": 2, "test_interval": 200}
    whole = jaxmarl.train(**settings, t_max=400, progress=False)
    jaxmarl.train(**settings, t_max=200, out=tmp_path / "run", progress=False)
    jaxmarl.train(resume=tmp_path / "run", t_max=400, progress=False)
    assert_same_run(whole, jaxmarl.load(tmp_path / "run"))


@pytest.mark.slow
def test_it_learns_through_the_pool():
    settings = {**YU, **SMALL, "lr": 1e-2, "critic_lr": 1e-2, "pool": {"games": 2}, "test_nepisode": 8}
    result = jaxmarl.train("tests.envs.pool.toys:Cue", **settings, t_max=1280, progress=False)
    assert (result.metrics[-1]["t_env"], result.metrics[-1]["test_battle_won_mean"]) == (1280, 1)


class YusInStages(YuNetwork):
    """A subclass is unrolled one stage at a time, by the code that acts."""


@pytest.mark.parametrize(("form", "share_weights"), [("accelerator", True), ("jax-parts", False)])
def test_yus_network_unrolls_to_the_same_values_and_gradients_as_its_stages(form, share_weights):
    env, rng = Recall(), np.random.default_rng(0)
    algo = resolve({**YU, **SMALL, "map": "3m", "share_weights": share_weights}).algo
    team = algo.agents(env.spec)
    staged = dataclasses.replace(team, network=YusInStages(team.network.input_size, 8))

    def drawn(tree, *axes):
        return jax.tree.map(lambda x: rng.normal(size=(*axes, *x.shape)).astype(np.float32), tree)

    params, hidden = drawn(jax.eval_shape(team.init, jax.random.key(0))), drawn(team.initial_hidden(), 2)
    timesteps = repeated(repeated(blank_timestep(env.spec), 2), 5)
    view = timesteps.view._replace(obs=drawn(timesteps.view.obs), is_first=rng.random((5, 2, 3)) < 0.3)

    def result(team):
        def total(params):
            last, steps = team.unroll(params, hidden, timesteps._replace(view=view), layout_of(form, 2, 5))
            return jnp.sin(steps.outputs).sum(), (last, steps.hidden, steps.outputs)

        return jax.jit(jax.grad(total, has_aux=True))(params)

    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-3), result(team), result(staged))
