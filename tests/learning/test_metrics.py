import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxmarl
from jaxmarl.reporting import statistics
from jaxmarl.reporting.plotting import quartile_curve
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.storage.metrics import RETURN
from jaxmarl.storage.steps import Timeline, by_member


def test_seeds_are_matched_by_step_and_count_until_they_stop():
    points = {0: [(0, 0), (104, 4), (203, 8)], 1: [(0, 2), (107, 8), (210, 0)], 2: [(0, 4), (101, 0)]}
    rows = [{"seed": seed, "t_env": t, "x": x} for seed, curve in points.items() for t, x in curve]
    steps, quartiles = quartile_curve(Timeline(by_member(rows), 100, 200).rows(), "x")
    assert steps.tolist() == [0, 100, 200]
    np.testing.assert_allclose(quartiles, [[1, 2, 2], [2, 4, 4], [3, 6, 6]])


def test_a_rollout_that_passes_several_test_points_is_tested_once():
    result = jaxmarl.train("two_step", "random", t_max=100, test_interval=20, progress=False)
    assert [(row["step"], row["t_env"]) for row in result.metrics] == [(0, 0), (20, 64), (80, 128)]


@pytest.mark.slow
def test_the_callback_the_frame_the_plot_and_the_report_have_one_value_at_a_step():
    seen, settings = [], {"t_max": 300, "test_interval": 20, "test_nepisode": 2, "batch_size_run": 2}
    result = jaxmarl.train("3m", "random", seeds=3, callback=seen.append, progress=False, **settings)
    frame = result.to_pandas().groupby("step")[RETURN].median().to_dict()
    assert len(result.metrics) < 3 * len(seen) and all(
        len(rows) == 3 for rows in seen
    )  # some seeds had passed
    called = {rows[0]["step"]: np.median([row[RETURN] for row in rows]) for rows in seen}
    plotted = dict(result.plot(metric=RETURN, ax=Figure().subplots()).lines[0].get_xydata().tolist())
    (cell,) = study_of(read_curves([result.record], []), RETURN, [], None, []).cells.values()
    steps, quartiles = statistics.quartiles(cell, RETURN)
    reported = dict(zip(steps.tolist(), quartiles[1], strict=True))
    assert called.items() <= frame.items() == plotted.items() <= reported.items()


@pytest.mark.parametrize("offset", [0, 1e7])
def test_the_spread_of_large_returns_is_exact(offset):
    payoff = {"payoff": [[offset, offset + 2], [offset, offset + 2]]}
    result = jaxmarl.train("matrix", "random", env_args=payoff, t_max=3200, test_nepisode=999, progress=False)
    for prefix in ("", "test_"):
        share = (result.metrics[-1][f"{prefix}return_mean"] - offset) / 2
        assert 0.4 < share < 0.6
        assert result.metrics[-1][f"{prefix}return_std"] == pytest.approx(
            2 * (share * (1 - share)) ** 0.5, rel=1e-6
        )
