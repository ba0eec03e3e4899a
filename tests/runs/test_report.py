import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from jaxmarl.cli.report import main
from jaxmarl.reporting import remarks, statistics
from jaxmarl.reporting.sources import Curve, read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.storage.metrics import WIN_RATE
from jaxmarl_envs.sim.env import SIMULATOR_VERSION
from tests.runs.small import VERSION_1

STEPS = np.arange(206) * 10_020 + 40  # drifting, as PyMARL's tests do


def curve(wins, seed=0, label="qmix", map_name="3m", tests=None, **fields):
    values = np.broadcast_to(wins, STEPS.shape)[:tests]
    return Curve(
        Path("run"),
        map_name,
        label,
        f"simulator v{SIMULATOR_VERSION}",
        seed,
        STEPS[:tests],
        {WIN_RATE: values},
        **fields,
    )


def study(*curves, until=None):
    return study_of(list(curves), WIN_RATE, [], until, [])


def sacred(folder, seed, wins, name="qmix", **config):
    folder.mkdir(parents=True)
    config |= {"name": name, "seed": seed, "env": "sc2", "env_args": {"map_name": "3m"}, "test_interval": 100}
    boxed = [{"dtype": "float64", "py/object": "numpy.float64", "value": 20 * win} for win in wins]
    info = {
        WIN_RATE: wins,
        f"{WIN_RATE}_T": [3, 105, 210],
        "test_return_mean": boxed,
        "test_return_mean_T": [3, 105, 210],
    }
    for file, content in (("config", config), ("info", info), ("run", {"status": "RUNNING"})):
        (folder / f"{file}.json").write_text(json.dumps(content))


def test_table_2_is_the_highest_median_from_1750k_to_2m():
    def peak(step, height):
        return np.where(abs(STEPS - step) <= 5010, height, 0.25)

    early, inside, late = peak(1_740_000, 1), peak(1_750_000, 0.5), peak(2_020_000, 1)
    wins = np.maximum.reduce([early, inside, late])
    (cell,) = study(curve(wins), curve(wins, 1), curve(1.0, 2)).cells.values()
    assert (cell.end, cell.interval, statistics.final(cell, WIN_RATE)) == (2_000_000, 10_000, 0.5)


def test_an_unfinished_run_is_left_out_of_the_table_and_a_diverged_one_is_not():
    found = study(curve(0.8), curve(0.1, 1, tests=20), curve(0.2, 2, tests=20, diverged=True))
    (cell,) = found.cells.values()
    assert statistics.final(cell, WIN_RATE) == pytest.approx(0.5)
    assert statistics.quartiles(cell, WIN_RATE)[1][1, [5, 100]] == pytest.approx([0.2, 0.5])
    assert sorted(note.split()[1] for note in remarks.on_runs(found)) == ["1", "2"]


def test_figure_3_counts_leads_of_one_episode_in_32():
    wins = {"a": (0.5312, 0.5), "b": (0.52, 0.5), "c": (0.0, 0.9)}
    curves = [curve(w, label=label, map_name=m) for m in wins for label, w in zip("xy", wins[m], strict=True)]
    comparison = statistics.Comparison.of(study(*curves, curve(1.0, label="lone", map_name="a")))
    _, medians, leads = comparison.over_time()
    assert (medians[:, -1].tolist(), leads[:, -1].tolist()) == ([0.52, 0.5], [1, 1])


def test_the_interquartile_mean_and_the_probability_of_improvement():
    scores = list(np.random.default_rng(0).random((3, 8)))
    mean = statistics.interquartile_mean(scores)
    assert (
        mean.low < mean.value == pytest.approx(scipy.stats.trim_mean(np.ravel(scores), 0.25))
        and mean.value < mean.high
    )
    assert statistics.interquartile_mean([np.zeros(2), np.ones(20)]).value == pytest.approx(0.5)
    first, second = [np.array([1, 2]), np.array([5, 5])], [np.array([1, 3]), np.array([0, 0, 0])]
    assert statistics.probability_of_improvement(first, second).value == (1.5 / 4 + 1) / 2
    assert np.isnan(statistics.interquartile_mean([np.ones(1)]).low)


def test_only_like_runs_are_pooled(tmp_path):
    def copy(name, file=None, old="", new=""):
        folder = shutil.copytree(VERSION_1, tmp_path / name)
        if file:
            text = (folder / file).read_text()
            assert old in text
            (folder / file).write_text(text.replace(old, new))

    copy("a"), copy("same")
    copy("more", "metrics.jsonl", '"seed": ', '"seed": 1')
    copy("rate", "config.yaml", "lr: 0.01", "lr: 0.02")
    copy("engine", "run.json", '"env_version": 1', '"env_version": 2')
    copy("broken", "config.yaml", "algo:", "algo: [")
    notes = []
    found = study_of(read_curves([tmp_path, tmp_path / "a"], notes), WIN_RATE, [], None, notes)
    seeds = {cell.method.name: sorted(c.seed for c in cell.curves) for cell in found.cells.values()}
    assert seeds == {"vdn (lr=0.01, v1)": [3, 4, 13, 14], "vdn (lr=0.02, v1)": [3, 4], "vdn (v2)": [3, 4]}
    notes += remarks.on_runs(found)
    assert [sum(word in note for note in notes) for word in ("same run", "damaged", "several engines")] == [
        2,
        1,
        1,
    ]


def test_a_whole_report_from_sacred_folders_with_labels_that_stay_text(tmp_path, capsys):
    label = "=1+1 <b>&$_|\\x"
    for seed in (1, 2):
        sacred(tmp_path / "sacred" / f"{seed}", seed, [0, 0.25, seed / 4])
        sacred(tmp_path / "sacred" / f"1{seed}", seed, [0, 0.5, 1], name=label)
    (tmp_path / "sacred" / "3").mkdir()
    shutil.copy(tmp_path / "sacred" / "1" / "config.json", tmp_path / "sacred" / "3")
    (tmp_path / "sacred" / "3" / "info.json").write_text('{"test_battle')
    out = tmp_path / "report"
    assert main([str(tmp_path / "sacred"), "--out", str(out)]) == 0 and "damaged" in capsys.readouterr().err

    header, row = csv.reader((out / "final.csv").read_text().splitlines())
    assert header[:3] + header[6:9] == ["map", f"'{label}", "QMIX", "QMIX 25%", "QMIX 75%", "QMIX best"]
    assert row[:9] == ["3m", "100.0", "37.5", "100.0", "100.0", "true", "31.2", "43.8", "false"]
    assert (
        "| **100.0 (100.0–100.0), mean 100.0** | 37.5 (31.2–43.8), mean 37.5 |"
        in (out / "final.md").read_text()
    )
    assert r"\textbf{100.0 (100.0--100.0), mean 100.0} & 37.5" in (out / "final.tex").read_text()
    assert (
        r"=1+1 \textless{}b\textgreater{}\&\$\_\textbar{}\textbackslash{}x" in (out / "final.tex").read_text()
    )
    assert r"| =1+1 \<b\>\&\$\_\|\\x |" in (out / "final.md").read_text()
    page = (out / "report.html").read_text()
    assert "<b>" not in page and page.count("src=") == page.count('src="data:image/png') == 5
    assert {path.stem for path in out.glob("*.pdf")} == {
        "maps",
        "maps_column",
        "map_3m",
        "across_maps",
        "iqm",
    }
    for path in out.glob("*.pdf"):
        assert b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes()
    for name, points in (("maps", 486), ("maps_column", 234)):
        assert f"/MediaBox [ 0 0 {points} ".encode() in (out / f"{name}.pdf").read_bytes()
    run = json.loads((out / "marl_eval.json").read_text())["SMAC"]["3m"]["qmix"]["seed_2"]
    assert run["step_2"] == {"step_count": 100, "win_rate": [0.25], "return": [5]}
    assert run["absolute_metrics"] == {"win_rate": [0.5], "return": [10]}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere", "does not exist"),
        ("--maps matrx", "nearest: matrix"),
        ("--metric los", "nearest: loss"),
        ("--methods vnd", "nearest: VDN"),
        ("--rename vdn", "OLD=NEW"),
        ("--rename vdn=", "must be some text"),
        ("--smooth 0.9", "number of tests"),
        ("--width 400", "inches"),
    ],
)
def test_refusals(words, message, tmp_path, capsys):
    assert main([str(VERSION_1), *words.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
