"""Another project's command runs that project's experiment, or is refused."""

from pathlib import Path

import pytest
import yaml

from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.cli.run import main
from jaxmarl.config.forks import FORKS
from jaxmarl.config.run_config import resolve
from jaxmarl_envs import InputError, smacv2_map_names
from jaxmarl_envs.registry import smac_task

FILES = yaml.safe_load((Path(__file__).parents[1] / "data" / "fork_files.yaml").read_bytes())
MAPS = {
    "sc2": "env_args.map_name=6h_vs_8z",  # where pymarl2's README, but not its files, has other values
    "sc2v2": "env_args.map_name=zerg_5_vs_5",
    "gymma": "env_args.key=lbforaging:Foraging-5x5-2p-1f-v3",
    "smaclite": "env_args.map_name=2s3z",
}
ACCEPTED = [
    (fork, config)
    for fork, table in FORKS["projects"].items()
    for config, entry in table["configs"].items()
    if "nearest" not in entry
]


def configured(config, env_config, *words):
    return resolve(translate(config, str(env_config), words).settings, idle="note")


def in_their_terms(config):
    algo, task = config.algo, smac_task(config.map, config.env_args)
    mixers = {"iql": None, "qtran": "qtran_base", "qplex": "dmaq", "ow_qmix": "qmix", "cw_qmix": "qmix"}
    critic = {"mappo": "cv_critic", "ippo": "ac_critic"}.get(config.algo_name, "")
    terms = vars(task[1]) | {"n_units": task[0].n_agents, "n_enemies": task[0].n_enemies} if task else {}
    terms |= vars(config) | vars(algo)
    interval = terms.get("target_update_interval")
    return terms | {
        "mixer": mixers.get(config.algo_name, config.algo_name),
        "mac": "basic_mac" if algo.share_weights else "non_shared_mac",
        "critic_type": critic if terms.get("share_critic") else f"{critic}_ns",
        "learner": "nq_learner" if terms.get("td_loss_scale") == 0.5 else "q_learner",
        "hysteretic_qmix": config.algo_name == "ow_qmix",
        "time_limit": config.pool.episode_limit,
        "target_update_interval_or_tau": interval or terms.get("target_tau"),
    }


@pytest.mark.parametrize(("fork", "name"), ACCEPTED)
def test_every_accepted_pair_has_the_values_of_its_files(fork, name):
    files = FILES[fork]
    for env in FORKS["projects"][fork]["env_configs"]:
        config = configured(name, env, f"fork={fork}", *MAPS.get(env, "").split())
        expected = {"mac": "basic_mac", "optimizer": "rmsprop"} | files["default"] | files["envs"][env]
        expected |= files["algs"][name]
        terms = in_their_terms(config)
        assert {key: terms[key] for key in expected} == expected, env
        assert config.algo.feed.due(0, 100 * expected["batch_size_run"]) == 100 and not config.notes
        assert config.pool.epymarl_endings == (env in ("gymma", "smaclite"))


@pytest.mark.parametrize(
    ("name", "env", "fork"),
    [
        ("qmix", "sc2", "pymarl"),
        ("mappo", "sc2", "epymarl"),
        ("ippo", "sc2", "epymarl"),
        ("qmix_ns", "sc2", "epymarl"),
        ("qmix", "gymma", "epymarl"),
        ("qplex", "sc2", "pymarl2"),
        ("qtran", "sc2_gen_zerg", "pymarl2"),
        ("vdn", "sc2_gen_zerg", "pymarl2"),
        ("qmix", "sc2_gen_zerg", "smacv2"),
        ("qplex", "gymma", "pymarl2"),
    ],
)
def test_a_pair_means_the_project_that_has_it_and_says_so(name, env, fork):
    words = ["seed=0", *MAPS.get(env, "").split()]
    command = translate(name, env, words)
    assert command.settings == translate(name, env, [*words, f"fork={fork}"]).settings
    assert fork == "pymarl" or FORKS["projects"][fork]["title"] in command.notes[0]


@pytest.mark.parametrize(
    ("name", "env"),
    [("coma", "gymma"), ("coma", "sc2v2"), ("coma", "sc2_gen_zerg"), ("ippo", "sc2_gen_zerg")],
)
def test_a_forks_other_learner_is_refused(name, env):
    with pytest.raises(InputError, match=r"no setting gives that experiment.*fork="):
        translate(name, env, MAPS.get(env, "").split())


def test_every_suggestion_is_a_command_that_works():
    suggestions = {
        x["nearest"] for p in FORKS["projects"].values() for x in p["configs"].values() if "nearest" in x
    }
    for name, *words in (each.removeprefix("--config=").split() for each in suggestions):
        assert configured(name, "sc2", *words).algo.learns


def test_an_unknown_configuration_is_not_taken_for_a_similar_one():
    with pytest.raises(InputError, match=r"give its \.yaml file") as error:
        translate("qmix", "sc2_gen_zerg_hard", [])
    assert "nearest" not in str(error.value)


def test_a_preset_that_is_typed_counts_for_more_than_the_files():
    algo = configured("qplex", "sc2", "preset=fast").algo
    assert (algo.td_lambda, algo.epsilon_anneal_time, algo.batch_size) == (0.3, 30_000, 128)


@pytest.mark.parametrize(
    ("sizes", "name"),
    [
        ("n_units=10 start_positions.n_enemies=10", "terran_10_vs_10"),
        ("n_units=10 n_enemies=11 start_positions.n_enemies=11", "terran_10_vs_11"),
        ("team_gen.n_units=7 enemy_mask.n_enemies=8", "terran_7_vs_8"),
    ],
)
def test_the_sizes_count_wherever_they_are_written(sizes, name):
    config = configured("vdn", "sc2_gen_terran", *(f"env_args.capability_config.{x}" for x in sizes.split()))
    assert (config.map, config.env_args) == (name, {})


OWN_FILE = """
env: sc2wrapped
env_args:
  map_name: "10gen_zerg"
  difficulty: "7"
  game_version: null
  obs_own_pos: True
  capability_config:
    n_units: 4
    team_gen: {dist_type: weighted_teams, unit_types: [baneling, zergling], weights: [0.7, 0.3]}
test_interval: 2000
t_max: 500000
log_interval: 2000
"""


def test_a_users_own_file_has_the_originals_defaults(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(OWN_FILE)
    config = configured("qtran", file, "backend=sim")
    env = config.make_env()
    assert (config.map, config.test_interval, config.t_max) == ("zerg_4_vs_4", 2000, 500_000)
    assert (env.flags.use_unit_ranges, env.flags.obs_own_pos) == (False, True)
    assert env.scenario.draws.places is None and env.scenario.draws.teams.exceptions == ()
    larger = configured("vdn", file, "env_args.capability_config.n_units=6")
    assert (larger.map, larger.t_max) == ("zerg_6_vs_6", 10_050_000)  # the algorithm's file comes later
    with pytest.raises(InputError, match="--env-config=FILE"):
        resolve({"map": file})


@pytest.mark.parametrize(
    ("content", "message"),
    [("episode_limit: 5", "as map="), ("env: gfootball\nenv_args: {}", "gfootball"), ("a: [", "mine.yaml")],
)
def test_another_file_is_refused(content, message, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        translate("qmix", str(file), [])


def test_the_preset_has_yus_fifteen_scripts_for_smacv2():
    configs = [resolve({"map": name, "algo": "mappo", "preset": "yu"}) for name in smacv2_map_names()]
    assert {(config.t_max, config.algo.epochs) for config in configs} == {(20_000_000, 5)}
    assert {config.map for config in configs if not config.algo.use_rnn} == {
        *("protoss_5_vs_5", "protoss_10_vs_11", "terran_5_vs_5", "terran_10_vs_10", "terran_10_vs_11")
    }


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("map=corridor algo=rmappo", "map=corridor algo=mappo use_rnn=true"),
        ("map_name=8m algorithm_name=mappo", "map=8m algo=mappo use_rnn=false"),
        ("algo=rmappo use_centralized_V=false num_env_steps=5e5", "algo=ippo t_max=5e5"),
        ("algo=rmappo n_rollout_threads=4", "algo=mappo batch_steps=1600 batch_size=128"),
        (
            "algo=rmappo episode_length=800 eval_interval=2 eval_episodes=8",
            "algo=mappo batch_steps=6400 batch_size=512 test_interval=12800 test_nepisode=8",
        ),
        ("algo=rmappo share_policy=true layer_N=1 experiment_name=007", "algo=mappo name=007"),
    ],
)
def test_yus_names_mean_what_they_mean_there(theirs, ours):
    one, other = (resolve(parse_overrides(x.split()), "allow") for x in (theirs, f"{ours} preset=yu"))
    assert one == other


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("algo=rmappo share_policy=false", "share_weights=false share_critic=false"),
        ("algo=rmappo preset=fast", "preset is yu"),
        ("algo=mappo n_rollout_threads=4", "preset=yu"),
        ("algo=rmappo units=5v5", "terran_5_vs_5"),
        ("algo=rmappo episode_length=200 batch_steps=100", "their product, 1600"),
    ],
)
def test_yus_other_names_are_refused_briefly(command, message, capsys):
    assert main([*command.split(), "--show"]) == 2
    assert message in (said := capsys.readouterr().err) and len(said) < 300
