"""A folder of each released format must go on opening. The fixtures are never regenerated."""

import shutil

import jaxmarl
from tests.runs.small import VERSION_1


def test_format_1_opens_whole():
    result = jaxmarl.load(VERSION_1)
    assert result.final("t_env") == {3: 2000, 4: 2000} and len(result.metrics) == 6
    assert result.table(4).agents["start"].argmax(1).tolist() == [1, 0]
    assert result.policy(3).evaluate(2)["return_mean"] == 5


def test_format_1_resumes_past_a_torn_last_line(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "run")
    with open(tmp_path / "run" / "metrics.jsonl", "a") as file:
        file.write('{"seed": 3, "t_e')
    before = jaxmarl.load(tmp_path / "run").metrics
    result = jaxmarl.train(resume=tmp_path / "run", t_max=2040, progress=False)
    assert len(before) == 6 and jaxmarl.load(tmp_path / "run").metrics == result.metrics
    assert result.metrics[:6] == before and result.metrics[-1]["wall_s"] > before[-1]["wall_s"]
    assert result.final("updates") == {3: before[-1]["updates"] + 10, 4: before[-1]["updates"] + 10}
    assert result.final("test_return_mean") == {3: 5, 4: 5}
