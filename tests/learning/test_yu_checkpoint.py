"""Yu et al.'s `actor.pt` and `critic.pt`. It needs the extra `torch`, which CI installs."""

from pathlib import Path

import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl.config.run_config import resolve
from jaxmarl.networks.torch_layout import from_state_dict
from jaxmarl.storage import yu_checkpoint
from jaxmarl_envs import EnvSpec

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
RECORDING = np.load(Path(__file__).parents[1] / "data" / "mappo" / "mappo.npz")
SETTINGS = {"map": "two_step", "algo": "rmappo", "test_nepisode": 2, "progress": False}


def recorded(network):
    prefix = f"init/{network}/"
    return {key.removeprefix(prefix): RECORDING[key] for key in RECORDING if key.startswith(prefix)}


def test_the_originals_actor_gives_its_recorded_logits(tmp_path):
    state, obs, logits = recorded("actor"), RECORDING["batch/obs"][0, 0], RECORDING["out/logits"][0, 0]
    template = {"base.mlp.fc_h.0.weight": np.zeros(1)}
    torch.save({key: torch.tensor(x) for key, x in (state | template).items()}, tmp_path / "actor.pt")
    width = len(state["rnn.norm.weight"])
    algo = resolve({"map": "matrix", "algo": "rmappo", "hidden_size": width, "obs_agent_id": False}).algo
    agents = algo.agents(EnvSpec(len(obs), logits.shape[1], obs.shape[1], 1, 1))
    like = {"agent": agents.init(jax.random.key(0))}
    params = from_state_dict(yu_checkpoint.read(tmp_path, like)["agent"], like["agent"], "actor.pt")
    network = agents.network
    ours = [network.apply({"params": params}, network.initial_hidden(), x, logits.shape[1])[1] for x in obs]
    np.testing.assert_allclose(ours, logits, atol=5e-5)


def test_what_is_written_has_the_originals_names_and_loads_again(tmp_path):
    result = jaxmarl.train(**SETTINGS, t_max=0, seed=3)
    written = result.export_pymarl(tmp_path)
    (models := tmp_path / "run1" / "models").mkdir(parents=True)
    for name in ("actor", "critic"):
        assert torch.load(written / f"{name}.pt").keys() == recorded(name).keys()
        (written / f"{name}.pt").rename(models / f"{name}.pt")
    again = jaxmarl.train(**SETTINGS, checkpoint_path=models.parent, evaluate=True)
    jax.tree.map(np.testing.assert_array_equal, again.params(), result.params())
    for wrong, message in (({"use_rnn": False}, "use_rnn=true"), ({"algo": "mappo"}, "preset=yu")):
        with pytest.raises(jaxmarl.InputError, match=message):
            jaxmarl.train(**SETTINGS | wrong, checkpoint_path=models, evaluate=True)
