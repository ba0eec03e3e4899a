import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.algorithms import COMA, QMIX, VDN
from jaxmarl.data.batch import Batch
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import advanced
from tests.learning.probes import Recall, played


@pytest.mark.slow
def test_seeds_repeat_differ_and_ignore_their_neighbours():
    loop = Loop(jaxmarl_envs.make("3m"), QMIX(batch_size=4, buffer_size=16, rnn_hidden_dim=16), 4)
    three, one = Program(loop, [5, 6, 7]), Program(loop, [6])
    assert (len(three.mesh.devices), three.mesh.per_device) == (2, 2)

    def run(program, rollouts):
        state = program.init()
        while program.mesh.gather(state.t_env).min() < 200:
            state = advanced(program, state, 200, rollouts)
        return program.mesh.gather(state)

    together, again, alone = run(three, 99), run(three, 1), run(one, 99)
    jax.tree.map(np.testing.assert_array_equal, together, again)
    assert len({float(loss) for loss in together.stats["loss"]}) == 3 and alone.updates[0] >= 3
    assert len(set(together.episode.tolist())) > 1  # so one seed has waited for another
    for state in (together, alone):
        assert (state.replay.episodes.length.sum(1) == state.t_env).all()
    small = [state._replace(replay=state.replay.episodes.length) for state in (together, alone)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[1], b[0], rtol=1e-3, atol=1e-4), *small)


@pytest.mark.slow
@pytest.mark.parametrize("algo", [QMIX(batch_size=8), COMA()], ids=["qmix", "coma"])
def test_an_accelerators_layout_trains_as_the_cpus_does(algo):
    """Where there is a GPU, this holds its compiler to the CPU's results, for several seeds at once."""

    def trained(for_accelerator, devices):
        with jax.default_device(devices[0]):
            program = Program(Loop(Recall(), algo, 1, for_accelerator), range(4), devices=devices)
            return program.mesh.gather(advanced(program, program.init(), 48, 99)._replace(replay=None))

    cpu, accelerator = trained(False, jax.devices("cpu")), trained(True, jax.devices()[:2])
    assert cpu.updates.min() >= 3
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), cpu, accelerator)


def test_the_replay_is_updated_in_place():
    large = Program(Loop(Recall(), VDN(buffer_size=500_000, rnn_hidden_dim=8), 1), [0, 1, 2, 3])
    memory = large.executable("absorb").memory_analysis()
    assert memory.alias_size_in_bytes > 0.99 * memory.output_size_in_bytes > 20 * memory.temp_size_in_bytes


class Counter(nn.Module):
    """Its state depends on every input so far, and its greedy action gives that state away."""

    hidden_dim: int = 1

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        weights = self.param("weights", lambda _: jnp.arange(1.0, len(inputs) + 1))
        hidden = (3 * hidden + (jnp.round(4 * inputs) * weights).sum()) % 101
        return hidden, (hidden + 7 * jnp.arange(n_actions)) % 11


def test_the_hidden_state_when_learning_is_the_one_when_acting():
    env, algo = jaxmarl_envs.make("3m"), VDN(agent=Counter())

    def replayed(key):
        learner = algo.init(env.spec, key)
        episodes = played(env, algo, learner.params, key, 6, training=False)
        batch = Batch(
            episodes, env.observe, Layout(2, 4, keeps_activations=False, all_seeds_at_once=True), key
        )

        def greedy_again(_, team):
            return algo.best_actions(team, team), team.actions

        return *batch.unroll(algo.teams(env.spec), learner.params, greedy_again), batch.mask

    learnt, acted, mask = jax.jit(jax.vmap(replayed, axis_name=SEEDS))(jax.random.key(0)[None])
    np.testing.assert_array_equal(learnt[mask], acted[mask])
    assert mask.sum() > 100 and len(np.unique(acted[mask])) > 5


@pytest.mark.parametrize(
    ("games", "ratio", "updates", "synced"), [(1, 1, 64 - 7, 48), (8, 1, 64, 48), (8, 1 / 16, 4, 56)]
)
def test_updates_follow_episodes_however_many_games_run_at_once(games, ratio, updates, synced):
    algo = VDN(batch_size=8, batch_size_run=games, updates_per_episode=ratio, target_update_interval=24)
    program = Program(Loop(Recall(), algo, 1), [0])
    state = advanced(program, program.init(), 128, 999)
    assert (state.episode[0], state.updates[0], state.learner.last_sync[0]) == (64, updates, synced)


@pytest.mark.slow
def test_a_seed_that_turns_nan_is_named_and_leaves_the_others_alone(capsys):
    # Each seed plays one episode, and only some draw the poisoned cue.
    settings = {"algo": "vdn", "seeds": 6, "t_max": 2, "batch_size": 1, "test_nepisode": 1, "progress": False}
    clean, poisoned = (jaxmarl.train(Recall(poisoned), **settings) for poisoned in (False, True))
    failed = [row["seed"] for row in poisoned.metrics if row.get("diverged")]
    printed = capsys.readouterr().out
    assert 0 < len(failed) < 6
    for seed in range(6):
        assert (
            (f"seed {seed} diverged" in printed)
            == (f"{seed}: diverged" in repr(poisoned))
            == (seed in failed)
        )
        same = jax.tree.leaves(jax.tree.map(np.array_equal, clean.params(seed), poisoned.params(seed)))
        assert all(same) == (seed not in failed)
        assert all(np.isfinite(x).all() for x in jax.tree.leaves(poisoned.params(seed)))
