"""A setting that has no effect is refused, or noted where it comes from another project."""

import pytest

import jaxmarl
from jaxmarl.cli.overrides import parse_choices, parse_overrides
from jaxmarl.cli.run import main
from jaxmarl.config.run_config import resolve
from tests.learning.probes import Recall

TEAMS, PLACES = "env_args.capability_config.team_gen", "env_args.capability_config.start_positions"
AGENT = "agent=examples.commnet.CommNet"


@pytest.mark.parametrize(
    "command",
    [
        "optimizer=adam optim_alpha=0.5",
        "preset=fast optim_alpha=0.5",
        "target_tau=0.01 target_update_interval=7",
        "target_tau=0.01 sweep.target_update_interval=[100,400]",
        "sweep.target_tau=[0.1,0.2] target_update_interval=7",
        "target_update_interval_or_tau=0.5 target_tau=0.1",
        "hypernet_layers=1 hypernet_embed=8",
        f"{AGENT} use_rnn=false",
        f"algo=coma {AGENT} rnn_hidden_dim=8",
        f"algo=mappo preset=yu {AGENT} gain=1",
        "algo=mappo sweep.gae_lambda=[0.5,1] q_nstep=2",
        "algo=random gamma=0.5",
        "env_args.reward_negative_scale=1",
        "env_args.reward_sparse=true env_args.reward_defeat=-5",
        "env_args.reward_scale=false env_args.reward_scale_rate=1",
        "env_args.obs_own_health=false",
        "map=zerg_5_vs_5 env_args.num_fov_actions=4",
        f"map=zerg_5_vs_5 {TEAMS}.n_units=7",
        f"map=protoss_2_vs_2 {TEAMS}.items=[[zealot,zealot]]",
        f"map=protoss_5_vs_5 {TEAMS}.dist_type=all_teams {TEAMS}.weights=[1,0,0]",
        f"map=zerg_5_vs_5 {PLACES}.dist_type=surrounded {PLACES}.p=0.2",
    ],
)
def test_the_last_setting_is_refused_and_the_others_are_not(command):
    *others, last = command.split()
    assert not resolve(parse_overrides(others)).notes
    name = last.partition("=")[0].removeprefix("sweep.")
    with pytest.raises(jaxmarl.InputError, match=f"{name} has no effect"):
        resolve(parse_overrides([*others, last]))


def test_a_subclass_may_give_a_setting_a_use():
    class Mine(jaxmarl.algorithms.VDN):
        def reward(self, learner, transition):
            return self.per_alpha

    assert resolve({"algo": Mine, "per_alpha": 0.1}).algo.per_alpha == 0.1


def test_another_projects_command_or_file_gets_a_note(tmp_path, capsys):
    assert main(["--config=qmix", "--env-config=sc2", "backend=sim", "per_alpha=0.1", "--show"]) == 0
    assert "note: algo.per_alpha has no effect" in capsys.readouterr().err
    teams = "{dist_type: all_teams, unit_types: [marine], weights: [1], observe: yes}"
    (path := tmp_path / "a.yaml").write_text(
        f"{{episode_limit: 9, capability_config: {{n_units: 2, team_gen: {teams}}}}}"
    )
    assert main([f"map={path}", "--show"]) == 0
    assert "team_gen.weights has no effect" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["hidden_dim=128 rnn_hidden_dim=32", "rnn_hidden_dim=8 hidden_dim=128 rnn_hidden_dim=32"]
)
def test_of_two_names_for_a_setting_the_later_counts(words):
    assert resolve(parse_overrides(words.split())).algo.rnn_hidden_dim == 32
    assert resolve(parse_overrides([*words.split(), "hidden_size=16"])).algo.rnn_hidden_dim == 16


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "name", "values"),
    [
        ("mappo", "critic_lr", [1e-4, 0.1]),
        ("mappo", "gae_lambda", [0, 1]),
        ("mappo", "target_update_interval", [1, 9]),
        ("qmix", "target_tau", [0.01, 1]),
    ],
)
def test_a_setting_that_is_off_by_default_can_be_swept(algo, name, values):
    settings = {"t_max": 48, "batch_size": 4, "batch_size_run": 4, "rnn_hidden_dim": 4, "progress": False}
    settings |= (
        {"q_nstep": 1} if name == "target_update_interval" else {}
    )  # so that the target critic is read
    swept = jaxmarl.train(Recall(), algo, sweep={name: values}, **settings)
    first, second = (swept.variant({name: value}).final("loss")[0] for value in values)
    assert (
        first
        != second
        == pytest.approx(
            jaxmarl.train(Recall(), algo, **settings, **{name: values[1]}).final("loss")[0], rel=1e-3
        )
    )


def test_a_multirun_parts_the_games_versions():
    assert parse_choices(["env_args.game_version=4.6.2,4.10"]) == {"env_args.game_version": ["4.6.2", "4.10"]}
    with pytest.raises(jaxmarl.InputError, match="add --multirun"):
        parse_overrides(["env_args.game_version=4.6.2,4.10"])
    with pytest.raises(jaxmarl.InputError, match="game_version is"):
        resolve({"env_args.game_version": "4.6.2,4.10"}).make_env()
