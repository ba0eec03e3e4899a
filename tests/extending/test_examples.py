"""Each method in `examples/` is tested for what makes it that method."""

import ast
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from examples.commnet import CommNet
from examples.goal_game import GoalGame
from examples.qatten import Qatten
from examples.rnd import RND
from examples.role_contrast import RoleQMIX
from examples.softmax_bootstrap import SoftmaxQMIX
from examples.updet import UPDeT
from jaxmarl.algorithms import QMIX, Learner, PaddedBatch
from jaxmarl.cli import evaluate
from jaxmarl.storage.metrics import WIN_RATE
from tests.learning.probes import Recall
from tests.runs.small import ROOT

QUICK = {"progress": False, "optimizer": "adam", "lr": 3e-3, "batch_size": 16, "buffer_size": 256}


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_uses_public_names_only(path):
    public = {module.__name__: module.__all__ for module in (jaxmarl, jaxmarl.algorithms, jaxmarl_envs)}
    text = path.read_text()
    assert len(text.splitlines()) <= 60
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxmarl"):
            assert {name.name for name in node.names} <= set(public[node.module])
        elif isinstance(node, ast.Import):
            assert all(name.name in public for name in node.names if name.name.startswith("jaxmarl"))
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in public:
            assert node.attr in public[node.value.id]


@pytest.mark.slow
def test_qatten_is_monotonic_and_its_regulariser_is_logged_and_flattens_the_attention():
    report = jaxmarl.check_mixer(Qatten(embed_dim=4), "two_step")
    assert report.finite and report.monotonic and report.greedy_agrees

    sweep = {"mixer.reg": [0.0, 1.0]}
    result = jaxmarl.train(GoalGame(), mixer=Qatten(embed_dim=4), sweep=sweep, t_max=400, **QUICK)
    free, held = (result.variant({"mixer.reg": reg}) for reg in (0.0, 1.0))
    assert free.final("attention_penalty") == {0: 0} and held.final("attention_penalty")[0] > 0
    assert held.final("attention_entropy")[0] == pytest.approx(np.log(3), abs=1e-3)
    assert free.final("attention_entropy")[0] < np.log(3) - 0.01


def test_the_softmax_bootstrap_goes_from_the_mean_over_single_departures_to_double_q():
    online, target = jnp.array([[1.0, 0, 9], [0, 2, 1]]), jnp.array([[10.0, 20, 30], [1, 2, 3]])
    available = jnp.array([[True, True, False], [True, True, True]])
    team = jaxmarl.Team(jnp.zeros(1), jnp.zeros((2, 1)), (), jnp.zeros(2, int), online, available, None)
    arguments = Learner(None, {"mixer": {}}, {"mixer": {}}, (), 0), team, team._replace(all_q=target)
    summed = jaxmarl.algorithms.VDN().mixer_module

    def value(beta):
        return SoftmaxQMIX(beta=beta, mixer=summed).bootstrap(*arguments)

    # The greedy joint action is (0, 1), and the departures are (1, 1), (0, 0) and (0, 2).
    values, weights = np.array([12, 22, 11, 13]), np.exp([3, 2, 1, 2])
    assert value(0) == pytest.approx(values.mean())
    assert value(1) == pytest.approx(weights @ values / weights.sum())
    assert value(100) == QMIX(mixer=summed).bootstrap(*arguments) == 12


@pytest.mark.slow
def test_the_softmax_bootstrap_trains_and_a_small_beta_lowers_the_values():
    settings = {"t_max": 3000, "epsilon_finish": 1, "target_update_interval": 20, "rnn_hidden_dim": 16}
    result = jaxmarl.train(Recall(), SoftmaxQMIX, sweep={"beta": [0, 1000]}, **settings, **QUICK)
    soft, hard = (result.variant(beta=beta).final("target_mean")[0] for beta in (0, 1000))
    assert soft < 0.85 * hard


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_commnet_wins_the_game_that_the_built_in_agent_cannot():
    settings = {"t_max": 3000, "epsilon_anneal_time": 1000, "test_nepisode": 256, **QUICK}
    assert jaxmarl.train(GoalGame(), "vdn", agent=CommNet(16), **settings).final(WIN_RATE) == {0: 1}
    silent = jaxmarl.train(GoalGame(), "vdn", rnn_hidden_dim=16, **settings)
    assert silent.final(WIN_RATE)[0] < 0.35
    assert silent.final("test_return_mean")[0] == pytest.approx((1 + 2 / 4) / 3, abs=0.07)  # the first knows


@pytest.mark.slow
def test_updet_trains_on_3m_and_plays_8m(tmp_path, capsys):
    settings = {"t_max": 200, "batch_size": 2, "buffer_size": 8, "test_nepisode": 2, "progress": False}
    result = jaxmarl.train("3m", "vdn", agent=UPDeT(depth=1), out=tmp_path, **settings)
    assert result.final("updates")[0] > 0
    data = result.policy(map="8m").collect(2)
    assert data["avail_actions"].shape[2:] == (8, 14) and data["filled"].sum() > 20

    arguments = [str(tmp_path), "map=8m", f"agent={__name__}.SHALLOW_UPDET", "--episodes", "2"]
    assert evaluate.main(arguments) == 0
    assert "on 8m" in capsys.readouterr().out


SHALLOW_UPDET = UPDeT(depth=1)


def test_updet_values_an_attack_by_its_enemy_and_not_by_its_place():
    own, allies, enemies = (jax.random.normal(jax.random.key(1), shape) for shape in ((5,), (2, 5), (3, 5)))
    seen, hidden = jaxmarl.Entities(own, allies, enemies, jnp.zeros(9), jnp.zeros(3)), jnp.ones(32)
    params, order = (
        jax.jit(SHALLOW_UPDET.init, static_argnums=3)(jax.random.key(0), hidden, seen, 9),
        [2, 0, 1],
    )
    values = jax.jit(lambda seen: SHALLOW_UPDET.apply(params, hidden, seen, 9)[1])
    first, shuffled = values(seen), values(seen._replace(enemies=enemies[np.array(order)]))
    np.testing.assert_allclose(shuffled, [*first[:6], *first[6:][np.array(order)]], atol=1e-5)
    assert np.ptp(first[6:]) > 0.01


@pytest.mark.slow
def test_the_bonus_of_rnd_is_learnt_from_fades_and_never_reaches_a_return():
    @dataclasses.dataclass(frozen=True)
    class Unpaid(Recall):
        def _step(self, state, reward):
            return super()._step(state, 0.0)

    settings = {"t_max": 400, "test_interval": 40, "rnn_hidden_dim": 4, **QUICK}
    result = jaxmarl.train(Unpaid(), RND, sweep={"bonus": [0, 1]}, **settings)
    assert {row[key] for row in result.metrics[2:] for key in ("return_mean", "test_return_mean")} == {0}
    plain, curious = ([row for row in result.variant(bonus=x).metrics if "loss" in row] for x in (0, 1))
    assert all(row["training_reward"] == 0 for row in plain)
    assert all(row["training_reward"] > 0 for row in curious)
    assert curious[-1]["novelty"] < curious[0]["novelty"] / 100


def test_the_role_loss_is_that_of_finding_an_agents_future_among_the_living_agents_of_all_episodes():
    algo = RoleQMIX(rnn_hidden_dim=4, contrast=0.5, temperature=1e-3)
    params = algo.init_networks(None, jax.random.key(0))
    alive = np.ones((2, 3, 3), bool)
    alive[:, :, 2] = alive[1, 2] = False  # four agents have a first future, and two a second

    def losses(hidden):
        batch = PaddedBatch(*[None] * 13, hidden=np.broadcast_to(hidden, (2, 3, 3, 4)))._replace(alive=alive)
        total, stats = algo.batch_loss(Learner(None, params, {}, (), 0), batch)
        return total, stats["role_loss"]

    chance = (4 * np.log(4) + 2 * np.log(2)) / 6
    assert losses(np.ones(4)) == pytest.approx((0.5 * chance, chance), rel=1e-3)
    assert losses(np.random.default_rng(0).normal(size=(2, 1, 3, 4)))[1] < 0.01  # each keeps its own role


@pytest.mark.slow
def test_the_role_encoder_learns_to_tell_the_agents_apart():
    settings = {"t_max": 3000, "rnn_hidden_dim": 16, "test_nepisode": 1, **QUICK, "batch_size": 4}
    result = jaxmarl.train("3m", RoleQMIX, sweep={"contrast": [0, 1]}, **settings)
    untrained, trained = (result.variant(contrast=x).final("role_loss")[0] for x in (0, 1))
    assert trained < 0.5 * untrained
