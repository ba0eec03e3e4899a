"""Tables that can go into a paper: one column for a method, the final figure, significance and baselines."""

import csv
import json
import shutil

import numpy as np
import pytest
import yaml

import jaxmarl
from jaxmarl import InputError
from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.reporting import figures, remarks, shipped, summaries
from jaxmarl.reporting.choice import chosen_methods
from jaxmarl.reporting.plotting import BUILT_IN_LOOKS, look
from jaxmarl.reporting.significance import holm, significance_table
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.tables import Bold
from jaxmarl_envs.sim.env import SIMULATOR_VERSION
from tests.runs.test_report import STEPS, curve, sacred, study


def shown(found, rename=None, final="smac"):
    return found.showing(chosen_methods(found.methods, [], rename or {}), 1, final)


def labels(found):
    return [str(method.label) for method in found.methods]


def test_settings_that_differ_only_by_map_make_one_method():
    def run(map_name, **settings):
        return curve(0.5, map_name=map_name, settings=settings, code=map_name)

    found = study(run("3m", epochs=15), run("MMM2", epochs=5, gain=1))
    assert labels(found) == ["QMIX"] and "differ by map" in " ".join(remarks.on_runs(found))
    runs = [
        run(name, epochs=epochs, **lr) for name, epochs in (("3m", 15), ("8m", 5)) for lr in ({}, {"lr": 1})
    ]
    assert labels(study(*runs)) == ["QMIX", "QMIX, lr 1"] and len(study(*runs).cells) == 4


def test_a_rename_joins_methods_only_where_their_maps_are_disjoint():
    found = study(curve(0.5, label="a"), curve(0.7, label="b", map_name="8m"), curve(0.1, label="c"))
    joined = shown(found, {"a": "Ours", "b": "Ours"})
    assert [row[1] for row in summaries.final_table(joined).data] == ["Ours", "50.0", "70.0"]
    with pytest.raises(InputError, match="two methods would be called 'Ours'"):
        shown(found, {"a": "Ours", "c": "Ours"})


def test_how_a_run_was_tested_makes_no_other_method(tmp_path):
    for seed in range(2):
        sacred(tmp_path / str(seed), seed, [0, 0.5, 1], test_nepisode=32 * (1 + seed), t_max=200 + seed)
    (cell,) = study(*read_curves([tmp_path], [])).cells.values()
    assert len(cell.curves) == 2


@pytest.mark.parametrize(
    ("final", "text"),
    [("smac", "96.0 (95.5–96.5), mean 76.8"), ("mean", "76.8 ± 1.4"), ("last", "76.0 (75.5–76.5)")],
)
def test_a_lucky_test_is_not_set_in_bold_above_the_heuristics_mean(final, text):
    wins = np.where(np.arange(len(STEPS)) == 190, 0.95, 0.75)
    runs = [curve(wins + seed / 50, seed) for seed in range(2)]
    table = summaries.final_table(
        shown(study(*runs, curve(0.9, label="heuristic", is_baseline=True)), final=final)
    )
    assert table.rows == [["3m", text, "90.0"]] and [isinstance(x, Bold) for x in table.rows[0]] == [0, 0, 1]


def test_significance_is_exact_corrected_and_says_when_the_seeds_are_too_few():
    def runs(label, map_name, scores):
        return [curve(score, seed, label, map_name) for seed, score in enumerate(scores)]

    low = np.arange(6) / 100
    curves = [x for name in ("3m", "8m", "MMM") for x in runs("a", name, low)]
    curves += runs("b", "3m", low + 0.5) + runs("b", "8m", low + 0.005) + runs("b", "MMM", [1, 1])
    found = study(*curves, *runs("c", "3m", [-1] * 4))
    rows = significance_table(found, found.methods[0]).rows
    assert [row[-1] for row in rows] == ["higher", "no difference shown", "too few seeds", "lower"]
    assert rows[0][2:-1] == ["2000000", "6 and 6", "50.0", f"{2 / 924:.2g}", f"{6 / 924:.2g}"]
    assert rows[3][5] == f"{2 / 210:.2g}"  # with ties
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_a_built_in_algorithm_keeps_its_colour():
    def colours(*names):
        found = study(*(curve(0.5, label=name) for name in names))
        return [line.get_color() for line in figures.maps_figure(found, ["3m"], 4).figure.axes[0].lines]

    alone, among = colours("vdn"), colours("a", "b", "qmix", "vdn")
    assert among[3] == alone[0] != among[2] == colours("qmix")[0] and len(set(among)) == 4
    assert set(BUILT_IN_LOOKS) == {name for name, cls in ALGORITHMS.items() if cls.learns}
    assert len({look(index)["color"] for index in range(len(BUILT_IN_LOOKS))}) == len(BUILT_IN_LOOKS)


def test_the_shipped_baselines_are_of_this_simulator_and_appear_only_beside_their_own_task(tmp_path, capsys):
    versions = {json.loads(x.read_text())["simulator_version"] for x in shipped.FOLDER.glob("*/run.json")}
    assert versions == {SIMULATOR_VERSION}
    mine = shutil.copytree(shipped.FOLDER / "5m_vs_6m_qmix_seed=0", tmp_path / "mine")

    def methods():
        jaxmarl.report(mine, tmp_path / "report", baselines=True)
        return [
            row["method"]
            for row in csv.DictReader((tmp_path / "report" / "runs.csv").read_text().splitlines())
        ]

    assert methods() == ["QMIX", "QMIX baseline", "VDN"]
    config = yaml.safe_load((mine / "config.yaml").read_text())
    (mine / "config.yaml").write_text(yaml.safe_dump(config | {"env_args": {"step_mul": 4}}))
    assert methods() == ["QMIX"] and "no baseline is shipped for 5m_vs_6m" in capsys.readouterr().err
