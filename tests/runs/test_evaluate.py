import json

import pytest

from jaxmarl.cli.evaluate import main
from tests.runs.small import VERSION_1


def test_each_seed_gets_a_win_rate_and_wilsons_interval(capsys):
    assert main([str(VERSION_1), "--episodes", "10", "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["seed"], row["battle_won_mean"], row["return_mean"]) for row in rows] == [
        (3, 1, 5),
        (4, 1, 5),
    ]
    assert rows[0]["battle_won_interval"] == pytest.approx([10 / (10 + 1.96**2), 1], abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--seeds 0", "among [3, 4]"),
        ("--episodes 0", "at least 1"),
        ("--replay here", "needs backend=sc2"),
        ("--gif a.gif", "cannot be drawn"),
        ("lr=1", "unknown setting"),
    ],
)
def test_refusals(words, message, capsys):
    assert main([str(VERSION_1), *words.split()]) == 2 and message in capsys.readouterr().err
