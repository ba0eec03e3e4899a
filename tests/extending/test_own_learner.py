"""A researcher's subclass of a built-in algorithm."""

import dataclasses
import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import ALGORITHMS, COMA, IPPO, QMIX, VDN
from jaxmarl.cli import evaluate, run
from jaxmarl.config.run_config import resolve
from tests.learning.probes import Recall, Treadmill
from tests.runs.small import arguments, assert_same_run

settings_class = dataclasses.dataclass(frozen=True, kw_only=True)
SMALL = {"rnn_hidden_dim": 4, "batch_size": 4, "test_nepisode": 2}


@settings_class
class Shaped(VDN):
    """Overrides everything at once: it has a setting, a network and a state, and acts with all three."""

    buffer_size: int = 16
    bonus: float = jaxmarl.setting(1.0, sweep=True, low=0, high=10)

    def init_networks(self, spec, key):
        return {"guess": {"value": jnp.zeros(())}}

    def init_state(self, spec, key):
        return {"updates": 0}

    def reward(self, learner, transition):
        return 0 * transition.reward + self.bonus

    def loss(self, learner, team, targets):
        loss, stats = super().loss(learner, team, targets)
        miss = (learner.params["guess"]["value"] - self.bonus) ** 2
        return loss + miss, stats | {"miss": miss, "counted": learner.state["updates"]}

    def update_state(self, learner, batch, stats):
        return {"updates": learner.state["updates"] + 1}

    def explore(self, learner, decision):
        has_learnt = (learner.state["updates"] > 0) & (learner.params["guess"]["value"] > 0)
        return jnp.where(has_learnt, super().explore(learner, decision), decision.avail_actions)


@pytest.mark.slow
def test_it_is_swept_resumed_loaded_and_reported(tmp_path):
    settings = {
        "map": "two_step",
        "sweep": {"bonus": [1, 2]},
        "test_interval": 20,
        "progress": False,
        **SMALL,
    }
    whole = jaxmarl.train(algo=Shaped, t_max=80, **settings)
    for bonus in (1, 2):
        part = whole.variant(bonus=bonus)
        assert part.final("training_reward") == {0: bonus}
        assert part.final("counted")[0] == part.final("updates")[0] - 1 > 30
        assert 0 < part.params()["guess"]["value"] < bonus

    jaxmarl.train(algo=Shaped(), t_max=40, out=tmp_path / "run", **settings)
    with pytest.raises(jaxmarl.InputError, match="Shaped"):
        jaxmarl.train(resume=tmp_path / "run", t_max=80)
    assert_same_run(whole, jaxmarl.train(algo=Shaped, resume=tmp_path / "run", t_max=80, progress=False))

    loaded = jaxmarl.load(tmp_path / "run").variant(bonus=2)  # without the class
    assert loaded.policy().evaluate(2) == whole.variant(bonus=2).policy().evaluate(2)
    page = jaxmarl.report(tmp_path / "run", tmp_path / "report").read_text()
    assert "Shaped" in page and "bonus=2" in page


@pytest.mark.slow
def test_it_trains_by_import_path_through_the_pool(tmp_path, capsys):
    settings = {"map": "tests.envs.pool.toys:Cue", "pool.games": 1, "algo.bonus": 3, "t_max": 40, **SMALL}
    assert run.main(arguments(algo=f"{__name__}.Shaped", out=tmp_path, **settings)) == 0
    last = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])
    assert (
        last["training_reward"] == 3 and last["return_mean"] <= 1 and last["counted"] == last["updates"] - 1
    )
    assert evaluate.main([str(tmp_path), f"map={settings['map']}", "--episodes", "2"]) == 0
    assert "Shaped on" in capsys.readouterr().out


@pytest.mark.slow
def test_its_bootstrap_is_what_the_returns_are_built_from():
    class Optimistic(VDN):
        def bootstrap(self, learner, team, target_team):
            return 10.0

    for truncates, wanted in ((True, 1 + 0.5 * 10), (False, 1)):
        stats = jaxmarl.debug(Treadmill(truncates), Optimistic, gamma=0.5, rnn_hidden_dim=4)
        assert stats["target_mean"] == pytest.approx(wanted)


@pytest.mark.slow
def test_its_exploration_plays_the_training_episodes_and_not_the_tests():
    class Stubborn(VDN):
        def explore(self, learner, decision):
            return jnp.array([[0, 1], [1, 0]])

    payoff = {"payoff": [[0, 1], [-7, 0]]}
    result = jaxmarl.train("matrix", Stubborn, env_args=payoff, t_max=60, lr=0.05, progress=False, **SMALL)
    assert result.final("return_mean") == {0: -7} and result.final("test_return_mean") != {0: -7}


def treadmill_dataset():
    settings = {"t_max": 0, "progress": False, **SMALL}
    return jaxmarl.train(Treadmill(truncates=True), "vdn", **settings).policy().collect(8)


# VDN has the tests above, and cloning, which has no reward, has the one below.
@pytest.mark.parametrize(
    "name", [x for x, cls in ALGORITHMS.items() if cls.learns and x not in ("vdn", "bc")]
)
@pytest.mark.slow
def test_every_algorithm_trains_the_loss_reward_and_network_of_a_subclass(name):
    class Own(ALGORITHMS[name]):
        def init_networks(self, spec, key):
            return {"pull": {"weight": 0.0}}

        def reward(self, learner, transition):
            return 5.0

        def bootstrap(self, *arguments):
            return 0 * super().bootstrap(*arguments)

        def loss(self, learner, step, targets):
            loss, stats = super().loss(learner, step, targets)
            return loss - learner.params["pull"]["weight"], stats | {"returns": targets.returns}

    is_offline = name in ("qmix_cql", "cfcql", "icq")
    settings = SMALL | ({"dataset": treadmill_dataset()} if is_offline else {"batch_size_run": 4})
    settings |= {"behaviour_updates": 2} if name == "cfcql" else {}
    settings |= {"standardise_rewards": False} if "ppo" in name else {}
    settings |= {"use_valuenorm": False, "use_proper_time_limits": False} if name == "happo" else {}
    settings |= {"use_valuenorm": False} if name.startswith("mat") else {}
    result = jaxmarl.train(Treadmill(truncates=True), Own, t_max=12, progress=False, **settings)
    assert result.final("returns") == {0: pytest.approx(5)}
    assert result.final("test_return_mean" if is_offline else "return_mean") == {0: 1}
    assert result.params()["pull"]["weight"] > 0


@pytest.mark.slow
def test_cloning_trains_the_loss_and_network_of_a_subclass():
    class Own(ALGORITHMS["bc"]):
        def init_networks(self, spec, key):
            return {"pull": {"weight": 0.0}}

        def loss(self, learner, timestep, steps):
            loss, stats = super().loss(learner, timestep, steps)
            return loss - learner.params["pull"]["weight"], stats | {"own": 5.0}

    settings = {"dataset": treadmill_dataset(), "updates": 12, "progress": False, **SMALL}
    result = jaxmarl.train(Treadmill(truncates=True), Own, **settings)
    assert result.final("own") == {0: pytest.approx(5)} and result.params()["pull"]["weight"] > 0


class Fatal(Recall):
    """The whole team is dead in the state that an episode ends in."""

    def observe(self, snapshot):
        view = super().observe(snapshot)
        return view._replace(alive=view.alive & (snapshot[0] < 2))


@pytest.mark.parametrize("name", ["vdn", "mappo", "coma"])
@pytest.mark.slow
def test_a_loss_never_sees_a_dead_team_and_its_statistics_disturb_nothing(name):
    class PerSurvivor(ALGORITHMS[name]):
        def reward(self, learner, transition):
            return 2.0

        def loss(self, learner, step, targets):
            loss, stats = super().loss(learner, step, targets)
            alive = step.alive if name == "vdn" else step.timestep.view.alive
            own = {"relative_loss": jnp.nan, "grad_norm": -1.0, "training_reward": -2.0}
            return loss / alive.sum(), stats | own

    row = jaxmarl.train(Fatal(), PerSurvivor, t_max=24, batch_size_run=4, progress=False, **SMALL).metrics[-1]
    assert row["updates"] > 1 and not {"diverged", "relative_loss"} & row.keys()
    assert (row["training_reward"], row["learner_training_reward"], row["learner_grad_norm"]) == (2, -2, -1)


def test_what_is_given_comes_before_its_defaults_and_those_before_the_preset():
    def algo(given, **settings):
        return resolve({"algo": given, "preset": "fast", "batch_size": 4, **settings}).algo

    assert (algo(Shaped).buffer_size, algo(Shaped).td_lambda) == (16, 0.3)
    assert algo(Shaped(td_lambda=0.0)).td_lambda == 0
    assert algo(Shaped(bonus=2), bonus=3).bonus == 3


class Undecorated(QMIX):
    beta: float = 1.0


@settings_class
class Untyped(QMIX):
    lr = 0.1


class Misspelt(QMIX):
    def boostrap(self, learner, team, target_team): ...


class Mismatched(COMA):
    def bootstrap(self, learner, team, target_team): ...


class Unnamed(VDN):
    def loss(self, learner, team, targets):
        return super().loss(learner, team, targets)[0]


class PerAgent(VDN):
    def bootstrap(self, learner, team, target_team):
        return target_team.all_q.max(-1)


class PerAgentWithALoss(PerAgent):
    def loss(self, learner, team, targets):
        return super().loss(learner, team, targets)


class Logarithmic(VDN):
    def explore(self, learner, decision):
        return jax.nn.log_softmax(decision.outputs)


class PerTeam(IPPO):
    def bootstrap(self, learner, timestep):
        return 0.0


class Choosing(VDN):
    def explore(self, learner, decision):
        return decision.outputs.argmax(-1)


class Branching(VDN):
    def reward(self, learner, transition):
        return 1.0 if self.gamma > 0.5 else 0.0


class Growing(VDN):
    def update_state(self, learner, batch, stats):
        return jnp.zeros(3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": Undecorated}, "declares beta, so it needs @dataclasses.dataclass"),
        ({"algo": Untyped}, "Untyped.lr is a setting, so it needs a type"),
        ({"algo": Misspelt}, "did you mean bootstrap"),
        ({"algo": Mismatched}, r"must have the form of COMA.bootstrap\(self, learner, timestep\)"),
        ({"algo": Unnamed}, "must return the loss and a dict of statistics"),
        ({"algo": PerAgent}, r"bootstrap must give \(\), not \(3,\)"),
        ({"algo": PerAgentWithALoss}, r"bootstrap must give \(\), not \(3,\)"),
        ({"algo": Logarithmic}, "explore must give probabilities, and gave negative values"),
        ({"algo": PerTeam}, r"bootstrap must give \(3,\), not \(\)"),
        ({"algo": Choosing}, "must give each action's probability"),
        ({"algo": Branching}, "gamma is traced so that it can be swept"),
        ({"algo": Growing}, "update_state must return"),
        ({"algo": Shaped, "bonus": 11}, "algo.bonus must be"),
        ({"algo": Shaped, "sweep": {"bonus": [1, -1]}}, "algo.bonus must be"),
        ({"algo": Shaped, "bonsu": 1}, "bonus"),
        ({"algo": dict}, "algo must be a name, or a subclass"),
        ({"algo": "no_such_file.Mine"}, "cannot be loaded"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(settings, message, tmp_path):
    small = {"rnn_hidden_dim": 4, "batch_size": 4, "batch_size_run": 4, "t_max": 16, "progress": False}
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(Recall(), out=tmp_path / "run", **small, **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_debugging_calls_a_loss_and_a_mixer_with_the_numbers_of_a_real_episode():

    steps, mixed = [], []

    class Watching(nn.Module):
        def __call__(self, q, team):
            mixed.append(float(q.sum()))
            return q.sum()

    class Watched(VDN):
        def loss(self, learner, team, targets):
            loss, stats = super().loss(learner, team, targets)
            steps.append((np.asarray(team.state), float(team.q.sum()), float(loss)))
            return loss, stats

    stats = jaxmarl.debug(Recall(), Watched, mixer=Watching(), rnn_hidden_dim=4)
    states, values, losses = zip(*steps, strict=True)
    assert [state[1:].tolist() for state in states] == [[1, 0], [0, 1]]
    assert set(values) <= set(mixed) and stats["loss"] == pytest.approx(np.mean(losses))
    assert not jax.config.jax_disable_jit
