"""Cases in which a summary could mislead."""

import csv
import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxmarl
from jaxmarl.cli import evaluate
from jaxmarl.cli.report import main
from jaxmarl.cli.run import main as run
from jaxmarl.reporting import marl_eval, statistics, summaries
from jaxmarl.reporting.plotting import quartile_curve
from jaxmarl.reporting.report import write_report
from jaxmarl.reporting.sources import Curve, read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl.storage.steps import Timeline, by_member
from tests.learning.probes import Recall
from tests.runs.small import ROOT, RUN, TINY, VERSION_1, arguments
from tests.runs.test_identity import recorded
from tests.runs.test_report import STEPS, curve, sacred, study


def test_a_short_run_is_left_out_of_the_comparison_and_each_table_has_its_step(tmp_path):
    rising = [curve(STEPS / 1e6 * k, label=str(k), tests=61) for k in (1, 1.2, 1.5)]
    alone, beside = (study(*rising, *short) for short in ([], [curve(0.0, label="short", tests=3)]))
    tables = [summaries.aggregate_tables(statistics.Comparison.of(each)) for each in (alone, beside)]
    assert tables[0] == tables[1] and all("at step 601,000" in table.caption for table in tables[1])
    assert "of 601,000" in write_report(beside, tmp_path).caption
    assert any(note.startswith("short on 3m covers steps 0 to 20,080 only") for note in beside.notes)


def test_trial_runs_are_left_out_even_if_they_are_many_or_on_another_map():
    real = [curve(0.9, label=label, tests=61) for label in "ab"]
    trials = [curve(0.0, label=label, tests=3) for label in "cde"]
    trials += [curve(0.0, label=label, map_name="8m", tests=3) for label in "ab"]
    comparison = statistics.Comparison.of(study(*real, *trials))
    assert ([method.name for method in comparison.methods], comparison.maps) == (["a", "b"], ["3m"])


def test_one_long_run_or_a_diverged_method_pushes_no_other_out():
    failed = curve(0.0, label="failed", tests=2, diverged=True, t_max=601_240)
    found = study(curve(0.5, label="a", tests=61), curve(0.5, label="long"), failed)
    assert len(statistics.Comparison.of(found).methods) == 3


def test_the_window_is_an_eighth_of_a_short_run():
    lucky = np.where(np.arange(len(STEPS)) == 10, 1, 0.5)
    (cell,) = study(curve(lucky, tests=26)).cells.values()
    assert statistics.final(cell, WIN_RATE) == 0.5
    assert [statistics.window(end) for end in (250_000, 2_000_000, 10**7)] == [31_250, 250_000, 250_000]


@pytest.mark.parametrize(
    ("until", "end", "final"), [(None, 50_000, 0.4), (46_000, 40_000, 0.9), (39_000, 30_000, 0.3)]
)
def test_the_final_figure_has_only_tests_within_its_stated_steps(until, end, final, tmp_path):
    wins = [0, 0.1, 0.2, 0.3, 0.9, 0.4]
    rows = [{"seed": 0, "t_env": 10_007 * i, WIN_RATE: win} for i, win in enumerate(wins)]
    recorded(tmp_path, map="3m", t_max=50_000).replace_rows(rows)
    (cell,) = study(*read_curves([tmp_path], []), until=until).cells.values()
    assert (cell.end, statistics.final(cell, WIN_RATE)) == (end, final)


@pytest.mark.parametrize("seeds", [2, 4, 5])
def test_an_interval_needs_five_seeds_that_differ_and_every_caption_has_their_number(seeds, tmp_path):
    curves = [
        curve(low + seed / 100, seed, name, tests=9)
        for name, low in (("a", 0.8), ("b", 0.1))
        for seed in range(seeds)
    ]
    means, chances = summaries.aggregate_tables(statistics.Comparison.of(study(*curves)))
    assert chances.rows == [["a", "b", "1.00", "", ""]] and all(
        bool(row[2]) == (seeds == 5) for row in means.rows
    )
    if seeds == 2:
        write_report(study(*curves), tmp_path)
        captions = [
            line
            for path in tmp_path.glob("*.tex")
            for line in path.read_text().splitlines()
            if "caption" in line
        ]
        assert len(captions) == 10 and all("2 seeds" in caption for caption in captions)


def test_a_test_that_has_drifted_out_of_the_window_does_not_count():
    steps = np.arange(201) * 10_000 + 6000
    wins = {WIN_RATE: np.where((steps == 1_746_000) | (steps > 2_000_000), 1, 0.1)}
    (cell,) = study(Curve("run", "3m", "qmix", "PyMARL", 0, steps, wins)).cells.values()
    assert (cell.end, statistics.final(cell, WIN_RATE)) == (2_000_000, 0.1)


def test_the_interval_of_five_seeds_covers_the_truth_about_as_often_as_it_says():
    random = np.random.default_rng(0)
    intervals = [statistics.interquartile_mean([random.normal(size=5)]) for _ in range(100)]
    assert np.mean([each.low < 0 < each.high for each in intervals]) >= 0.88


def test_a_run_from_a_checkpoint_has_no_value_before_it(tmp_path):
    folder = recorded(tmp_path, map="3m", checkpoint_path="elsewhere")
    folder.replace_rows([{"seed": 0, "t_env": t, WIN_RATE: 0.9} for t in range(50_000, 100_001, 10_000)])
    found = study(*read_curves([tmp_path], []), curve(0.1, label="vdn", tests=11))
    steps, _ = statistics.quartiles(found.on("3m")[0], WIN_RATE)
    assert (
        steps[0] == 50_000 == marl_eval.export(found)["SMAC"]["3m"]["vdn"]["seed_0"]["step_1"]["step_count"]
    )
    _, medians, leads = statistics.Comparison.of(found).over_time()
    assert np.isnan(medians[0, :5]).all() and np.isnan(leads[:, :5]).all() and leads[0, 5] == 1


def test_diverged_seeds_stay_in_the_curve():
    rows = [{"seed": seed, "t_env": 0, WIN_RATE: 0.0} for seed in range(3)]
    rows += [{"seed": seed, "t_env": 5, "diverged": True} for seed in (0, 1)]
    rows += [{"seed": 2, "t_env": t, WIN_RATE: 1.0} for t in (100, 200)]
    assert quartile_curve(Timeline(by_member(rows), 100, 200).rows(), WIN_RATE)[1][1].tolist() == [0, 0, 0]


@pytest.mark.slow
def test_every_command_tells_of_a_diverged_seed(tmp_path, capsys):
    settings = [
        *arguments(map="matrix", **TINY, t_max=8, out=tmp_path),
        "env_args.payoff=[[1e30,1e30],[1e30,1e30]]",
    ]
    assert run(["-m", *settings]) == 1
    said = capsys.readouterr()
    assert "grad_norm, loss became infinite or NaN" in said.out and "seeds diverged in matrix_vdn" in said.err
    assert evaluate.main([str(tmp_path / "matrix_vdn"), "--episodes", "2"]) == 0
    assert "it diverged" in capsys.readouterr().out


class Unwinnable(Recall):
    name = "unwinnable"

    def _step(self, state, reward):
        return super()._step(state, reward)._replace(won=state[0] < 0)


@pytest.mark.slow
def test_an_environment_that_cannot_be_won_shows_its_return(tmp_path, capsys):
    result = jaxmarl.train(Unwinnable(), "random", t_max=64, out=tmp_path / "runs" / "own")
    assert "median test return 0." in (said := capsys.readouterr().out + repr(result)) and "win " not in said
    assert result.plot(ax=Figure().subplots()).get_ylabel().startswith("test return")
    shutil.copytree(VERSION_1, tmp_path / "runs" / "matrix")
    assert main([str(tmp_path / "runs"), "--out", str(tmp_path)]) == 0
    assert "test return" in (own := (tmp_path / "return" / "final.md").read_text()) and "unwinnable" in own
    assert "unwinnable" not in (tmp_path / "final.md").read_text()


def test_the_default_metric_does_not_depend_on_whether_an_episode_was_won():
    result = jaxmarl.train(Recall(), "random", t_max=64, progress=False)
    assert result.final(WIN_RATE)[0] > 0 and result.final() == result.final(RETURN) != result.final(WIN_RATE)


def test_a_rare_statistic_does_not_cut_a_sacred_curve(tmp_path):
    sacred(tmp_path / "1", 1, [0, 0.5, 1])
    info = {"test_rare": [7], "test_rare_T": [105]} | json.loads((tmp_path / "1" / "info.json").read_text())
    (tmp_path / "1" / "info.json").write_text(json.dumps(info))
    for metric, steps in ((WIN_RATE, [3, 105, 210]), ("test_rare", [105])):
        (cell,) = study_of(read_curves([tmp_path], []), metric, [], None, []).cells.values()
        assert cell.curves[0].steps.tolist() == steps


def test_linked_folders_are_read_once(tmp_path):
    for name, target in (("run", VERSION_1), ("again", VERSION_1), ("loop", tmp_path)):
        (tmp_path / name).symlink_to(target)
    assert sorted(each.seed for each in read_curves([tmp_path], [])) == [3, 4]


@pytest.mark.slow
def test_a_reused_folder_loses_the_last_report_and_nothing_else(tmp_path):
    (tmp_path / "map_mine.png").write_text("the user's")
    write_report(study(curve(1.0, map_name="8m"), curve(0.5, label="vdn", map_name="8m")), tmp_path)
    assert (tmp_path / "improvement.csv").exists()
    write_report(study(curve(0.5, is_baseline=True)), tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == {
        "final",
        "significance",
        "runs",
        "map_3m",
        "maps",
        "maps_column",
        "figure_captions",
        "map_mine",
        "report",
        "marl_eval",
        ".report_files",
    }
    assert list(csv.reader((tmp_path / "final.csv").read_text().splitlines()))[1][:2] == ["3m", "50.0"]


def test_a_swept_value_that_is_the_default_is_in_its_label(tmp_path):
    folder = recorded(tmp_path, map="3m", sweep={"lr": [5e-4, 1e-3]})
    folder.replace_rows(
        [{"seed": 0, "t_env": 0, WIN_RATE: 0, "variant": {"algo.lr": x}} for x in (5e-4, 1e-3)]
    )
    assert [method.name for method in study(*read_curves([tmp_path], [])).methods] == [
        "qmix (lr=0.0005)",
        "qmix (lr=0.001)",
    ]


@pytest.mark.parametrize("source", ["paper", "fast", "microrts", "uneven"])
def test_the_export_has_what_marl_eval_demands(source):
    def own(seed, label, tests):
        return Curve(
            ROOT,
            "3m",
            label,
            "simulator v1",
            seed,
            STEPS[:tests],
            dict.fromkeys((WIN_RATE, RETURN), STEPS[:tests]),
        )

    uneven = [own(1, "a, b", 60), own(2, "a, b", 60), own(7, "VDN", 61), own(8, "vdn", 62)]
    curves = uneven if source == "uneven" else read_curves([ROOT / "experiments" / "results" / source], [])
    tasks = [task for tasks in marl_eval.export(study(*curves)).values() for task in tasks.values()]
    runs = [runs for task in tasks for runs in task.values()]
    steps = [
        [(key, step.get("step_count"), *step) for key, step in run.items()]
        for own in runs
        for run in own.values()
    ]
    for parts in (tasks, runs, steps):
        assert len({tuple(part) for part in parts}) == 1
    assert len({name.lower() for name in tasks[0] if "," not in name}) == len(tasks[0])


@pytest.mark.slow
def test_the_clock_starts_with_the_command_and_not_with_its_shell(tmp_path):
    begun = time.time()
    command = [
        "sh",
        "-c",
        'sleep 3; exec "$@"',
        "sh",
        *RUN,
        *arguments(map="matrix", algo="random", t_max=0, out=tmp_path),
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert 0 < jaxmarl.load(tmp_path).metrics[0]["wall_s"] < time.time() - begun - 3
