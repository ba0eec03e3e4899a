"""Other people's results in a report: Sacred's, Yu et al.'s and CSV files."""

import json

import pytest
from tensorboardX import SummaryWriter

import jaxmarl
from jaxmarl.reporting.names import map_names, methods
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.tasks import method_and_task
from jaxmarl_envs.smac.capability_config import with_changes

WINS = "test_battle_won_mean"
STANDARD = {
    "map_name": "10gen_zerg",
    "use_unit_ranges": True,
    "obs_own_pos": True,
    "num_fov_actions": 8,
    "difficulty": "7",
    "capability_config": {
        "n_units": 5,
        "team_gen": {
            "dist_type": "weighted_teams",
            "unit_types": ["zergling", "baneling", "hydralisk"],
            "weights": [0.45, 0.1, 0.45],
            "exception_unit_types": ["baneling"],
            "observe": True,
            "env_key": "team_gen",
        },
        "start_positions": {"dist_type": "surrounded_and_reflect", "p": 0.5, "n_enemies": 5, "map_x": 32},
    },
}


def sacred(folder, *configs):
    for seed, config in enumerate(configs):
        (run := folder / str(seed)).mkdir()
        (run / "config.json").write_text(
            json.dumps({"name": "vdn", "seed": seed, "test_interval": 20} | config)
        )
        (run / "info.json").write_text(json.dumps({WINS: [0, 0.5], f"{WINS}_T": [0, 20]}))
    return read(folder)


def read(place):
    notes = []
    curves = read_curves([place], notes)
    assert not notes
    return curves


def our_task(name, is_smac=True, **settings):
    return name, method_and_task({"map": name} | settings, is_smac)[1]


@pytest.mark.parametrize(
    ("changes", "ours"),
    [
        ({}, {}),
        ({"capability_config.team_gen.weights": [9, 2, 9]}, {}),
        (
            {"capability_config.start_positions.dist_type": "reflect_position"},
            {"env_args.capability_config.start_positions.p": 1},
        ),
        ({"use_unit_ranges": False}, {"env_args.use_unit_ranges": False}),
    ],
)
def test_a_smacv2_run_has_the_task_that_it_means(changes, ours, tmp_path):
    (curve,) = sacred(tmp_path, {"env": "sc2wrapped", "env_args": with_changes(STANDARD, changes)})
    assert (curve.map, curve.task) == our_task("zerg_5_vs_5", **ours) and bool(curve.task) == bool(ours)


def test_what_a_smacv2_run_leaves_out_has_the_originals_default(tmp_path):
    config = STANDARD["capability_config"]
    teams = {key: value for key, value in config["team_gen"].items() if key != "exception_unit_types"}
    variants = [
        STANDARD,
        {key: value for key, value in STANDARD.items() if key != "obs_own_pos"},
        STANDARD | {"capability_config": config | {"team_gen": teams}},
        STANDARD | {"capability_config": {"n_units": 5, "team_gen": config["team_gen"]}},
    ]
    names = map_names(sacred(tmp_path, *({"env": "sc2wrapped", "env_args": each} for each in variants)))
    assert names[0] == "zerg_5_vs_5" and len(set(names)) == 4


def test_epymarls_runs_have_the_tasks_of_our_runs_of_its_commands(tmp_path):
    particles, foraging = "pz-mpe-simple-spread-v4", "lbforaging:Foraging-5x5-2p-1f-v3"
    curves = sacred(
        tmp_path,
        {"env": "sc2v2", "env_args": {"map_name": "zerg_5_vs_5", "time_limit": 150, "seed": 3}},
        {"env": "gymma", "env_args": {"key": foraging, "time_limit": 50, "pretrained_wrapper": None}},
        {"env": "gymma", "env_args": {"key": particles, "time_limit": 25}},
    )
    assert [(curve.map, curve.task) for curve in curves] == [
        our_task("zerg_5_vs_5"),
        our_task(foraging, False, **{"pool.episode_limit": 50}),
        our_task(particles, False, **{"pool.episode_limit": 25, "pool.epymarl_endings": True}),
    ]
    other_engine = type(curves[1])(**vars(curves[1]) | {"engine": "", "task": {"episode_limit": 25}})
    assert len(set(map_names([curves[1], other_engine]))) == 2


def test_launches_are_one_method_and_other_settings_are_not(tmp_path):
    def launch(index, **changes):
        names = {"unique_token": f"vdn_{index}", "use_wandb": index > 0, "wandb_project": f"p{index}"}
        return {"env": "sc2", "env_args": {"map_name": "3m", "seed": index}, "lr": 0.1} | names | changes

    names = [
        each.name for each in methods(sacred(tmp_path, launch(0), launch(1), launch(2, lr=0.2)), ["3m"] * 3)
    ]
    assert names == ["vdn (lr=0.1)", "vdn (lr=0.1)", "vdn (lr=0.2)"]


def yus_run(folder, has_ended):
    with SummaryWriter(str(folder / "logs")) as writer:
        for step, share in ((3200, 0.25), (83200, 0.75)):
            writer.add_scalars("eval_win_rate", {"eval_win_rate": share}, step)
            writer.add_scalars("value_loss", {"value_loss": 2.0}, step)
        writer.flush()
        if has_ended:
            writer.export_scalars_to_json(str(folder / "logs" / "summary.json"))


def test_yus_runs_are_read_from_their_summary_or_their_events(tmp_path):
    for number in (1, 2):
        yus_run(tmp_path / f"StarCraft2/8m/rmappo/check/run{number}", has_ended=number == 1)
    for file in tmp_path.glob("**/run2/logs/eval_win_rate/**/events*"):
        file.write_bytes(file.read_bytes() + b"\x40\0\0\0\0\0\0\0 a record that was cut off")
    curves = read(tmp_path)
    assert [(x.map, x.label, x.seed) for x in curves] == [("8m", "rmappo", 1), ("8m", "rmappo", 2)]
    for curve in curves:
        assert (curve.steps.tolist(), curve.values[WINS].tolist()) == ([3200, 83200], [0.25, 0.75])
        assert curve.values["value_loss"].tolist() == [2, 2]
    assert len(set(methods(curves, ["3m"] * len(curves)))) == 1


def test_yus_smacv2_runs_of_unknown_sizes_are_not_pooled(tmp_path):
    yus_run(tmp_path / "StarCraft2v2/10gen_zerg/rmappo/tune2/run1", has_ended=True)
    with pytest.raises(jaxmarl.InputError, match="zerg_5_vs_5"):
        jaxmarl.report([tmp_path], out=tmp_path / "report")


CSV = "map,method,seed,step,win_rate,return\n3m,ROMA,1,0,0,1.5\n3m,ROMA,1,10000,0.75,17.5\n3m,ROMA,2,0,0.5,\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t").replace("0.75", "75%").replace("10000", "1e4"),
        "Results of May\n\n" + CSV.replace("win_rate", " Win Rate").replace("method", "Algo") + ",,,,,\n",
        CSV + CSV,
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (file := tmp_path / "curves.csv").write_bytes(text.encode())
    first, second = read(file)
    assert (first.map, first.label, first.steps.tolist()) == ("3m", "ROMA", [0, 10000])
    assert {key: x.tolist() for key, x in first.values.items()} == {
        WINS: [0, 0.75],
        "test_return_mean": [1.5, 17.5],
    }
    assert second.seed == "2" and list(second.values) == [WINS]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.75", "75", "line 3: the win rate 75"),
        ("10000", "10.000", "line 3: the step 10.000"),
        ("17.5", "high", "line 3: 'high' is not a number"),
        ("ROMA,2", "ROMA,1", "line 4: step 0 has another value"),
        ("17.5", "17,5", "line 3 has more cells"),
        ("step", "time", "no line names the columns"),
    ],
)
def test_a_doubtful_csv_file_is_refused_with_its_line(old, new, message, tmp_path):
    (file := tmp_path / "curves.csv").write_text(CSV.replace(old, new))
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.report([file], out=tmp_path / "report")


def test_a_methods_name_is_one_however_its_accents_are_encoded(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "map,method,step,return\n3m,\u00e9,1,2\n3m,e\u0301,2,3\n", "utf-8"
    )
    (curve,) = read_curves([path], [])
    assert curve.steps.tolist() == [1, 2]
