"""What makes a report fit for a paper: labels, the choice of methods, smoothing, sweeps and layout."""

import dataclasses
import json

import numpy as np
import pytest

import jaxmarl
from jaxmarl.reporting import figures, marl_eval, statistics, summaries
from jaxmarl.reporting.choice import chosen_methods
from jaxmarl.reporting.labels import labels_of
from jaxmarl.reporting.smoothing import smoothed
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.reporting.sweeps import sweeps_of
from jaxmarl.storage.metrics import WIN_RATE
from tests.runs.test_identity import recorded
from tests.runs.test_report import STEPS, curve, sacred, study


def labels(*settings, name="qmix"):
    return [str(label) for label in labels_of([(name, "", each) for each in settings])]


def test_a_label_has_only_what_differs():
    mixer = {"algo.mixer": "Qatten", "algo.mixer.reg": 0.01, "code": "a"}
    assert labels(mixer, mixer | {"algo.lr": 3e-4}, name="Qatten") == ["Qatten", "Qatten, lr 3e-4"]
    other = {"algo.mixer": "Qatten", "algo.mixer.reg": 0.1, "code": "b"}
    assert labels(mixer, other, name="Qatten") == ["Qatten, reg 0.01", "Qatten, reg 0.1"]
    assert labels({"code": "a"}, {"code": "b"}) == ["QMIX, code a", "QMIX, code b"]
    assert labels({"lr": 1.00001e-4}, {"lr": 1.00002e-4}) == ["QMIX, lr 1.00001e-4", "QMIX, lr 1.00002e-4"]


@pytest.mark.parametrize("seed", range(20))
def test_labels_are_short_and_distinct_whatever_the_settings(seed):
    rng = np.random.default_rng(seed)
    values = [0, 1e-9, True, None, "x" * 300, "x" * 150 + "y" + "x" * 150, [1, 2]]
    keys = [f"group.{'key' * rng.integers(1, 20)}{i}" for i in range(rng.integers(1, 60))]
    runs = [{key: values[rng.integers(len(values))] for key in keys} for _ in range(rng.integers(2, 12))]
    found = labels(*runs, name="n" * rng.integers(1, 500))
    assert len(set(found)) == len(found) and max(map(len, found)) < 80


def ablation():
    return [
        curve(wins + seed / 100, seed, label, settings=own, all_settings={"algo.lr": 5e-4} | own)
        for wins, label, own in ((0.5, "qmix", {}), (0.7, "qmix", {"algo.lr": 1e-3}), (0.2, "vdn", {}))
        for seed in range(3)
    ]


def test_methods_are_chosen_ordered_and_renamed():
    whole = study(*ablation())

    def shown(wanted, rename):
        return whole.showing(chosen_methods(whole.methods, wanted, rename), 1)

    found = shown(["vdn", "Ours"], {"QMIX, lr 1e-3": "Ours"})
    table = summaries.final_table(found)
    assert (table.header, table.rows) == (
        ["map", "VDN", "Ours"],
        [["3m", "21.0 (20.5–21.5), mean 21.0", "71.0 (70.5–71.5), mean 71.0"]],
    )
    assert summaries.runs_table(found).rows[1][-1] == "name=qmix, lr=0.001"
    assert list(marl_eval.export(found)["SMAC"]["3m"]) == ["vdn", "Ours"]
    with pytest.raises(jaxmarl.InputError, match="two methods would be called 'VDN'"):
        shown([], {"qmix": "VDN"})


def test_smoothing_is_centred_and_changes_curves_and_captions_but_no_table():
    spike, ramp = np.array([[np.nan, 0, 0, 6, 0, 0]]), np.arange(9.0)[None]
    np.testing.assert_allclose(smoothed(spike, 3), [[np.nan, 0, 2, 2, 2, 0]])
    np.testing.assert_allclose(smoothed(spike, 2), [[np.nan, 0, 1.5, 3, 1.5, 0]])
    np.testing.assert_allclose(smoothed(ramp, 100), ramp)

    raw = study(curve(np.arange(len(STEPS)) % 3 / 2))
    smooth = dataclasses.replace(raw, smooth=3)
    picture = figures.map_figure(smooth, "3m", 6.75)
    np.testing.assert_allclose(picture.figure.axes[0].lines[0].get_ydata()[1:100], 0.5)
    assert "over 3 tests" in picture.caption and "smooth" not in figures.map_figure(raw, "3m", 6.75).caption
    assert summaries.final_table(raw) == summaries.final_table(smooth)


def test_a_loss_is_plotted_from_its_first_value_and_has_no_best(tmp_path):
    for algo, scale in (("qmix", 1e-3), ("vdn", 2e-3)):
        rows = [
            {"seed": 0, "t_env": t * 10_000, WIN_RATE: 0} | ({"loss": scale / t} if t else {})
            for t in range(3)
        ]
        recorded(tmp_path / algo, map="3m", algo=algo).replace_rows(rows)
    found = study_of(read_curves([tmp_path], []), "loss", [], None, [])
    steps, quartiles = statistics.quartiles(found.on("3m")[0], "loss")
    assert (steps.tolist(), quartiles[1].tolist()) == ([10_000, 20_000], [1e-3, 5e-4])
    assert "| 3m | 0.0005 | 0.001 |" in summaries.final_table(found).markdown()
    json.dumps(marl_eval.export(found), allow_nan=False)


def test_sacred_statistics_that_are_not_numbers_are_skipped(tmp_path):
    sacred(tmp_path / "1", 1, [0, 0.5, 1])
    info = json.loads((tmp_path / "1" / "info.json").read_text())
    info |= {
        "loss": [4, float("nan"), 2],
        "grad_norm": [{"py/reduce": []}],
        "loss_T": [5, 9, 200],
        "grad_norm_T": [5],
    }
    (tmp_path / "1" / "info.json").write_text(json.dumps(info))
    (found,) = read_curves([tmp_path], [])
    assert found.values["loss"].tolist() == [4, 2] and "grad_norm" not in found.values


def test_each_swept_setting_gets_a_line_for_each_value_of_the_others():
    grid = [
        curve(100 * lr + gamma / 10, settings=own, all_settings=own)
        for lr in (1e-4, 1e-3)
        for gamma in (0.5, 1)
        for own in [{"algo.lr": lr, "algo.gamma": gamma}]
    ]
    sweeps = sweeps_of(found := study(*grid, curve(0.0, label="vdn")))
    assert list(sweeps) == ["gamma", "lr"]
    figure = figures.sweep_figure(found, "lr", sweeps["lr"], 6.75).figure
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["QMIX, gamma 0.5", "QMIX, gamma 1"]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), [[1e-4, 0.06], [1e-3, 0.15]])
    assert figure.axes[0].get_xscale() == "log"
    assert [value for value, _ in sweeps_of(study(*ablation()))["lr"][0].points] == [5e-4, 1e-3]


def test_beside_the_game_each_algorithm_has_its_panel_and_each_engine_its_best():
    ours = [curve(wins, label=name) for name, wins in (("iql", 0.1), ("qmix", 0.3), ("vdn", 0.2))]
    game = [dataclasses.replace(each, engine="StarCraft II 4.10, published") for each in ours]
    found = study(*ours, *game)
    figure = figures.map_figure(found, "3m", 6.75).figure
    assert [(axes.get_title(), len(axes.lines)) for axes in figure.axes] == [
        ("IQL", 2),
        ("QMIX", 2),
        ("VDN", 2),
    ]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "simulator",
        "StarCraft II, published",
    ]
    table = summaries.final_table(found)
    assert table.header == ["method", "3m"] and table.markdown().count("**30.0, mean 30.0**") == 2


def test_a_table_too_wide_for_a_page_is_stacked():
    curves = [curve(0.5, s, f"method {i}", f"map {j}") for i in range(9) for j in range(9) for s in range(2)]
    text = summaries.final_table(study(*curves)).latex()
    assert text.count(r"\begin{tabular}") == 5 and text.count("50.0 (50.0--50.0)") == 81
