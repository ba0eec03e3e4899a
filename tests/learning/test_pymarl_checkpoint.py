"""Needs the extra `torch`, which CI installs."""

from pathlib import Path

import jax
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.cli.run import main
from jaxmarl.config.run_config import resolve
from jaxmarl.storage import pymarl_checkpoint

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
nn = torch.nn
SPEC = jaxmarl_envs.make("two_step").spec


def pymarl_networks():
    """PyMARL's agent and QMIX mixer for the two-step game, layer for layer."""

    def mlp(width, size):
        return nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, size))

    agent = nn.ModuleDict({"fc1": nn.Linear(7, 64), "rnn": nn.GRUCell(64, 64), "fc2": nn.Linear(64, 2)})
    mixer = {
        "hyper_w_1": mlp(64, 64),
        "hyper_w_final": mlp(64, 32),
        "hyper_b_1": nn.Linear(3, 32),
        "V": mlp(32, 1),
    }
    return {"agent": agent, "mixer": nn.ModuleDict(mixer)}


def save(folder, networks):
    folder.mkdir(parents=True)
    for name, network in networks.items():
        torch.save(network.state_dict(), folder / f"{name}.th")


def first_values(agent):
    inputs = torch.tensor([[1.0, 0, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0, 1]])
    return agent.fc2(agent.rnn(agent.fc1(inputs).relu())).detach().numpy()


def test_their_weights_load_train_on_and_export(tmp_path):
    early, late = pymarl_networks(), pymarl_networks()
    save(tmp_path / "token" / "90", early)
    save(tmp_path / "token" / "1000", late)
    loaded = jaxmarl.train(
        "two_step", checkpoint_path=tmp_path / "token", load_step=200, evaluate=True, progress=False
    )
    np.testing.assert_allclose(loaded.table().agents["1"], first_values(early["agent"]), atol=1e-6)

    command = "--config=qmix --env-config=sc2 with backend=sim env_args.map_name=two_step"
    command += " t_max=1100 save_model=True seed=0"
    assert main([*command.split(), f"checkpoint_path={tmp_path / 'token'}", f"out={tmp_path / 'run'}"]) == 0
    result, exported = jaxmarl.load(tmp_path / "run"), tmp_path / "run" / "models" / "seed_0" / "1100"
    assert [row["t_env"] for row in result.metrics] == [1000, 1100] and result.metrics[-1]["updates"] == 19
    for name, network in early.items():
        network.load_state_dict(torch.load(exported / f"{name}.th", weights_only=True))
    optimiser = torch.optim.RMSprop([p for network in early.values() for p in network.parameters()])
    optimiser.load_state_dict(torch.load(exported / "opt.th", weights_only=True))
    assert optimiser.param_groups[0]["lr"] == 5e-4
    np.testing.assert_allclose(result.table().agents["1"], first_values(early["agent"]), atol=1e-5)


@pytest.mark.parametrize(
    ("algo", "files"),
    [("iql", "agent opt"), ("vdn", "agent mixer opt"), ("coma", "agent agent_opt critic critic_opt")],
)
def test_the_files_are_pymarls(algo, files, tmp_path):
    algorithm = resolve({"algo": algo}).algo
    pymarl_checkpoint.write(tmp_path / "0", algorithm, algorithm.init(SPEC, jax.random.key(0)).params)
    assert sorted(path.stem for path in (tmp_path / "0").iterdir()) == files.split()


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_a_wrong_or_unsafe_file_is_refused(tmp_path):
    save(tmp_path / "5", pymarl_networks())
    with pytest.raises(jaxmarl.InputError, match="another map, with 2 actions"):
        jaxmarl.train("matrix", checkpoint_path=tmp_path)
    torch.save({"fc1.weight": Payload(tmp_path / "ran")}, tmp_path / "5" / "agent.th")
    with pytest.raises(jaxmarl.InputError, match="holds more than weights"):
        jaxmarl.train("two_step", checkpoint_path=tmp_path)
    assert not (tmp_path / "ran").exists()


def fork_agent(use_rnn=True, use_layer_norm=False, inputs=7):
    layers = {"fc1": nn.Linear(inputs, 64), "rnn": (nn.GRUCell if use_rnn else nn.Linear)(64, 64)}
    agent = nn.ModuleDict(layers | {"fc2": nn.Linear(64, 2)})
    if use_layer_norm:
        agent["layer_norm"] = nn.LayerNorm(64)
        for weights in agent.layer_norm.parameters():
            nn.init.normal_(weights)
    return agent


def fork_values(agent, inputs):
    hidden = agent.rnn(agent.fc1(torch.tensor(inputs)).relu())
    hidden = hidden.relu() if isinstance(agent.rnn, nn.Linear) else hidden
    return agent.fc2(agent.layer_norm(hidden) if "layer_norm" in agent else hidden).detach().numpy()


def loaded_values(folder, **settings):
    result = jaxmarl.train(
        "two_step", "iql", checkpoint_path=folder, evaluate=True, progress=False, **settings
    )
    return result.table().agents["1"]


@pytest.mark.parametrize("settings", [{"use_rnn": False}, {"use_layer_norm": True}])
def test_the_forks_agents_load_and_one_that_does_not_fit_names_the_setting(settings, tmp_path):
    save(tmp_path / "5", {"agent": (agent := fork_agent(**settings))})
    inputs = [[1.0, 0, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0, 1]]
    np.testing.assert_allclose(loaded_values(tmp_path, **settings), fork_values(agent, inputs), atol=1e-5)
    ((key, value),) = settings.items()
    with pytest.raises(jaxmarl.InputError, match=f"it needs {key}={str(value).lower()}$"):
        loaded_values(tmp_path)


def test_epymarls_networks_for_each_agent_load(tmp_path):
    agents = nn.ModuleList([fork_agent(use_rnn=False, inputs=3) for _ in range(2)])
    critics = [
        nn.ModuleDict({"fc1": nn.Linear(3, 64), "fc2": nn.Linear(64, 64), "fc3": nn.Linear(64, 1)})
    ] * 2
    save(tmp_path / "5", {"agent": nn.ModuleDict({"agents": agents})})
    torch.save([critic.state_dict() for critic in critics], tmp_path / "5" / "critic.th")
    settings = {"use_rnn": False, "share_weights": False, "obs_last_action": False, "obs_agent_id": False}
    wanted = [fork_values(agent, [1.0, 0, 0]) for agent in agents]
    np.testing.assert_allclose(loaded_values(tmp_path, **settings), wanted, atol=1e-5)

    advice = "use_rnn=false share_weights=false rnn_hidden_dim=64 obs_agent_id=false share_critic=false"
    with pytest.raises(jaxmarl.InputError, match=advice):
        jaxmarl.train("two_step", "mappo", checkpoint_path=tmp_path)
    command = "--config=mappo_ns --env-config=sc2 with backend=sim env_args.map_name=two_step evaluate=True"
    assert main([*command.split(), f"checkpoint_path={tmp_path}", f"out={tmp_path / 'run'}"]) == 0
