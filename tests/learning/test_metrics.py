import numpy as np

import jaxmarl
from jaxmarl.storage.metrics import quartile_curve


def test_seeds_are_matched_by_step_and_count_until_they_stop():
    points = {0: [(0, 0), (104, 4), (203, 8)], 1: [(0, 2), (97, 8), (210, 0)], 2: [(0, 4), (101, 0)]}
    rows = [{"seed": seed, "t_env": t, "x": x} for seed, curve in points.items() for t, x in curve]
    steps, quartiles = quartile_curve(rows, "x")
    assert steps.tolist() == [0, 104, 203]
    np.testing.assert_allclose(quartiles, [[1, 2, 2], [2, 4, 4], [3, 6, 6]])


def test_a_rollout_that_passes_several_test_points_is_tested_once():
    result = jaxmarl.train("two_step", "random", t_max=100, test_interval=20, progress=False)
    assert [row["t_env"] for row in result.metrics] == [0, 64, 128]
