"""A folder of each released format must go on opening. The fixtures are never regenerated."""

import shutil
from pathlib import Path

import jaxmarl

VERSION_1 = Path(__file__).parents[1] / "data" / "run_folder_v1"


def test_format_1_opens_whole():
    result = jaxmarl.load(VERSION_1)
    assert result.final("t_env") == {3: 2000, 4: 2000} and len(result.metrics) == 6
    assert result.table(4).agents["start"].argmax(1).tolist() == [1, 0]
    assert result.policy(3).evaluate(2)["return_mean"] == 5


def test_a_torn_last_line_is_left_out(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "run")
    with open(tmp_path / "run" / "metrics.jsonl", "a") as file:
        file.write('{"seed": 3, "t_e')
    assert len(jaxmarl.load(tmp_path / "run").metrics) == 6
