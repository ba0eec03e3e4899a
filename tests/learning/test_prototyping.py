"""What a mixer's author uses."""

import json
from pathlib import Path

import flax.linen as nn
import jax
import nbclient
import nbformat
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxmarl
from jaxmarl.networks.mixers import QMIX, QPLEX

QUICK = {"progress": False, "batch_size_run": 8, "updates_per_episode": 0.25, "epsilon_finish": 1, "lr": 3e-3}
NOTEBOOKS = sorted((Path(__file__).parents[2] / "experiments" / "notebooks").glob("*.ipynb"))


class Signed(nn.Module):
    @nn.compact
    def __call__(self, q, team):
        return q @ nn.Dense(len(q))(team.state)


class Unsummed(nn.Module):
    def __call__(self, q, team):
        return q


class Rooted(nn.Module):
    def __call__(self, q, team):
        return (q**0.5).sum()


class Drawn(nn.Module):
    """A weight that only the sown loss moves."""

    @nn.compact
    def __call__(self, q, team):
        self.sow("losses", "pull", (self.param("weight", nn.initializers.zeros, ()) - 0.5) ** 2)
        return q.sum()


class Memoryless(nn.Module):
    hidden_dim: int = 1

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        return hidden, nn.Dense(n_actions)(inputs)


@pytest.mark.slow
def test_the_check_tells_sound_mixers_from_unsound():
    def properties(mixer):
        report = jaxmarl.check_mixer(mixer, "matrix")
        return report.finite, report.monotonic, report.greedy_agrees

    assert properties(QMIX()) == properties(QPLEX(num_kernel=1)) == (True, True, True)
    assert properties(Signed()) == (True, False, False)
    assert not properties(Rooted())[0]
    with pytest.raises(jaxmarl.InputError, match=r"Unsummed must return a scalar, not shape \(2,\)"):
        jaxmarl.check_mixer(Unsummed(), "matrix")
    with pytest.raises(jaxmarl.InputError, match="must return a scalar"):
        jaxmarl.train("matrix", mixer=Unsummed())


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_qmix_learns_the_two_step_game_and_carries_on_from_its_folder(tmp_path):
    result = jaxmarl.train("two_step", seeds=2, t_max=30_000, out=tmp_path, optimizer="adam", **QUICK)
    table = result.table(1)
    np.testing.assert_allclose(table.joint["2B"], [[0, 1], [1, 8]], atol=0.3)
    np.testing.assert_allclose(table.joint["1"], [[6.93, 6.93], [7.92, 7.92]], atol=0.3)
    assert "stage 2B: greedy joint action (1, 1)" in repr(table)
    assert result.policy().evaluate(4)["return_mean"] == 8

    tested = jaxmarl.train("two_step", seed=1, checkpoint_path=tmp_path, evaluate=True, progress=False)
    assert tested.final("t_env") == {1: 30_000} and tested.final() == {1: 1}
    jax.tree.map(np.testing.assert_array_equal, tested.params(), result.params(1))
    with pytest.raises(jaxmarl.InputError, match="does not fit"):
        jaxmarl.train("matrix", checkpoint_path=tmp_path, evaluate=True)

    axes = result.plot(tested, ax=Figure().subplots())
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels == ["QMIX, lr 3e-3, … (2 seeds)", "QMIX, lr 5e-4, … (1 seed)"]
    np.testing.assert_array_equal(axes.lines[0].get_xdata(), [0, 10_000, 20_000, 30_000])

    (tmp_path / "run.json").write_text(json.dumps({"format_version": 4}))
    with pytest.raises(jaxmarl.InputError, match="has format 4"):
        jaxmarl.load(tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_an_own_agent_with_separate_weights_and_a_sown_loss():
    modules = {"agent": Memoryless(), "mixer": Drawn(), "share_weights": False, "obs_agent_id": False}
    result = jaxmarl.train("matrix", t_max=4000, env_args={"payoff": [[0, 1], [-1, 0]]}, **modules, **QUICK)
    assert result.params()["agent"]["Dense_0"]["bias"].shape == (2, 2)
    assert result.table().agents["start"].argmax(1).tolist() == [0, 1]  # which alike agents could not do
    assert result.params()["mixer"]["weight"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    (sizes,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    sizes.source = "SEEDS, STEPS, GAME_STEPS = 2, 500, 200"
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in data for data in shown)
    assert all(
        any(part in data.get("text/html", "") for data in shown) for part in ("<progress", "image/gif")
    )
