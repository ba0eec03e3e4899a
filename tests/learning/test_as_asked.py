"""Training does what was asked, and not silently something else."""

import dataclasses
import fractions

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
from jaxmarl.algorithms import ALGORITHMS, COMA, VDN
from jaxmarl.algorithms.state import Clock
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.config.run_config import resolve
from jaxmarl.data.batch import Batch
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS
from tests.learning.probes import Recall, played
from tests.learning.test_loop import Counter
from tests.marks import slow_except


class Pulled(jaxmarl.StagedAgent):
    """Only what it sows moves its weight `pulled`, with a gradient of -1 from each of two stages."""

    hidden_dim: int = 1
    collection: str = "losses"

    def setup(self):
        self.pulled, self.head = self.param("pulled", nn.initializers.zeros, ()), nn.Dense(3)

    def encode(self, inputs):
        self.sow(self.collection, "first", (self.pulled - 0.5) ** 2)
        return inputs

    def recur(self, hidden, encoded):
        self.sow(self.collection, "second", (self.pulled - 0.5) ** 2)
        return hidden

    def decode(self, hidden, n_actions):
        return self.head(hidden)


@pytest.mark.parametrize("block", [1, 2])
@pytest.mark.parametrize("name", slow_except(["vdn", "ippo"], ["vdn", "qtran", "ow_qmix", "coma", "ippo"]))
def test_what_an_agent_sows_is_part_of_the_loss(name, block):
    class Spy(ALGORITHMS[name]):
        def apply(self, learner, grads, loss=None):
            return learner._replace(params=learner.params | grads), {}

    env, algo = Recall(), Spy(agent=Pulled(), **{"epochs": 1} if name == "ippo" else {})

    def gradients(key):
        learner = algo.init(env.spec, key)
        episodes = played(env, algo, learner.params, key, 2)
        batch = Batch(episodes, env.observe, Layout(2, block, block > 1, True), key)
        return algo.update(env.spec, learner, batch, Clock(0, 0))[0].params

    grads = jax.jit(jax.vmap(gradients, axis_name=SEEDS))(jax.random.key(0)[None])
    for network in (network for key, network in grads.items() if key.endswith("agent")):
        assert network["pulled"][0] == pytest.approx(-2)


def test_a_misspelt_collection_is_refused():
    with pytest.raises(jaxmarl.InputError, match=r"the agent sows in \['loss'\]"):
        jaxmarl.train(Recall(), agent=Pulled(collection="loss"))


def test_the_check_draws_a_dead_team():
    class Mean(nn.Module):
        def __call__(self, q, team):
            return q.sum() / team.alive.sum()

    report = jaxmarl.check_mixer(Mean(), "3m")
    assert (report.finite, report.monotonic) == (False, True)


@pytest.mark.parametrize(
    ("algo", "ratio"),
    [
        (COMA(batch_size=32_768), "1/32768"),
        (COMA(batch_size=10_008), "1/10008"),
        (VDN(updates_per_episode=1 / 3), "1/3"),
        (VDN(updates_per_episode=0.00013), "0.00013"),
        (VDN(updates_per_episode=123.4567), "123.4567"),
    ],
)
def test_updates_are_earned_exactly(algo, ratio):
    episodes = [0, 3, 9999, 10_008, 32_767, 32_768, 100_000, 1_234_567]
    earned = algo.feed.due(0, jnp.array(episodes))
    assert earned.tolist() == [int(count * fractions.Fraction(ratio)) for count in episodes]


@dataclasses.dataclass(frozen=True)
class NeverFirst(Recall):
    def observe(self, snapshot):
        return super().observe(snapshot)._replace(is_first=jnp.zeros(3, bool))


def test_an_episode_starts_afresh_whatever_is_first_says():
    algo = VDN(agent=Counter())

    def states(env, key):
        params = algo.init(env.spec, key).params
        episodes = played(env, algo, params, key, 4, training=False)
        batch = Batch(episodes, env.observe, Layout(1, 1, False, True), key)
        return batch.unroll(algo.teams(env.spec), params, lambda _, team: team.hidden), episodes.actions

    def of(env):
        return jax.jit(jax.vmap(lambda key: states(env, key), axis_name=SEEDS))(jax.random.key(0)[None])

    jax.tree.map(np.testing.assert_array_equal, of(NeverFirst()), of(Recall()))


@pytest.mark.parametrize(
    ("words", "ratio"),
    [
        ("preset=pymarl2 batch_size_run=1", 1),
        ("preset=pymarl2", 1 / 8),
        ("preset=fast batch_size_run=4", 1 / 4),
    ],
)
def test_pymarls_form_makes_one_update_a_rollout_under_a_preset(words, ratio):
    assert (
        resolve(translate("qmix", "sc2", ["backend=sim", *words.split()]).settings).algo.updates_per_episode
        == ratio
    )


@pytest.mark.parametrize("word", ["false", "False", "None", "null"])
def test_a_word_for_nothing_switches_a_text_setting_off(word):
    keys = ["wandb", "name", "out", "resume", "checkpoint_path", "pool.ray_address", "env_args.game_version"]
    words = [f"{key}={word}" for key in keys]
    for settings in (parse_overrides(words), translate("qmix", "sc2", words).settings):
        assert [settings[key] for key in keys] == [None] * len(keys)
    assert resolve({"wandb": word}).wandb is resolve({"wandb": False}).wandb is None


def test_true_names_no_project_and_a_label_stays_text():
    with pytest.raises(jaxmarl.InputError, match="wandb takes"):
        parse_overrides(["wandb=true"])
    assert parse_overrides(["name=none", "wandb=off"]) == {"name": "none", "wandb": None}


def test_an_outcome_is_that_of_the_last_step_whatever_the_environment_says_afterwards():
    class Careless(Recall):
        """It is won in its first step, and plays on as if nothing had happened."""

        def _step(self, state, reward):
            ends = state[0] == 1
            step = super()._step(state, 1.0)
            return step._replace(terminated=ends, won=ends, info={"clock": state[0]})

    row = jaxmarl.train(Careless(), "random", t_max=1, progress=False).metrics[-1]
    names = ("battle_won", "return", "ep_length", "clock")
    assert [row[f"{prefix}{name}_mean"] for prefix in ("", "test_") for name in names] == [1] * 8
