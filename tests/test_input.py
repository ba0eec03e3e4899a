"""Whatever is given, the answer is the value that was meant, or one line that names the fault."""

import contextlib
import random
import re
from pathlib import Path

import pytest

import jaxmarl
from jaxmarl import InputError
from jaxmarl.cli import evaluate
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.cli.run import main
from jaxmarl.config.run_config import Config, resolve
from jaxmarl.training import cgroups
from jaxmarl_envs.microrts.maps import engine_folder, load_map
from jaxmarl_envs.smac.scenario_file import load_scenario
from tests.runs.small import VERSION_1

CASES = Path(__file__).parent / "data" / "cases"
SCENARIO = (CASES / "leading_zero.yaml").read_text()
ODD = [
    *(
        "",
        "0",
        "-1",
        "010",
        "1e3",
        "1e999",
        ".nan",
        "nan",
        "inf",
        "1.5",
        "50.000",
        "1,000",
        "1:30",
        "0x1F",
        "1_0",
        "²",
    ),
    *(
        "9" * 400,
        "9" * 5000,
        "2024-13-01",
        "true",
        "null",
        "~",
        "é",
        "'",
        '"a"',
        "\\",
        "${x}",
        "a b",
        "\0",
        "\n",
    ),
    *(
        "[]",
        "{}",
        "[[1],[1,2]]",
        "[1,a]",
        "{a:1}",
        "{[1]:2}",
        "{[1]: 2}",
        "[" * 2000,
        "[" * 30 + "]" * 30,
        "(1,2)",
    ),
    *(
        "&a [*a]",
        "*b",
        "!!int x",
        "!!set {a}",
        "!!binary x",
        "!!timestamp x",
        "<<",
        "<a>",
        "&amp;",
        "range(1e9)",
    ),
]


def scenario(folder, text):
    (folder / "mine.yaml").write_text(text)
    return load_scenario(str(folder / "mine.yaml"))


def test_a_leading_zero_is_decimal_and_aliases_and_merges_still_work(tmp_path):
    assert scenario(tmp_path, SCENARIO).allies[0].count == 10
    text = "episode_limit: 1e2\nallies: [&a {unit: marine, at: [9, 16]}]\nenemies: [{<<: *a, count: 08}]"
    found = scenario(tmp_path, text)
    assert (found.episode_limit, found.enemies[0].unit, found.n_enemies) == (100, "marine", 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((CASES / "aliases.yaml").read_text(), "unfolds to more than"),
        ("walls: " + "[" * 2000 + "]" * 2000, "nested too deeply"),
        ("version: 2024-13-01", "version must be a number"),
        (SCENARIO.replace("120", "9" * 400), "line 2 is too long"),
        (SCENARIO.replace("120", "1.200"), "write 1200 or 1"),
        (SCENARIO.replace("120", "1:30"), "must be a number"),
    ],
    ids=range(6),
)
def test_a_hostile_or_doubtful_file_gets_one_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        scenario(tmp_path, text)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("t_max=50.000", "write 50000 or 50"),
        ("sweep.epsilon_anneal_time=[50.000,9]", "write 50000 or 50"),
        ("t_max=2,000,000", "did you mean t_max=2000000"),
        ("lr=0,001", "did you mean lr=0.001"),
        ("t_max=" + "9" * 400, "t_max must be a number below"),
    ],
    ids=range(5),
)
def test_a_doubtful_number_is_named_in_both_forms(word, message):
    for parse in (parse_overrides, lambda words: translate("qmix", "sc2", words).settings):
        with pytest.raises(InputError, match=message):
            resolve(parse([word]))
    assert resolve(parse_overrides(["gamma=1.000"])).algo.gamma == 1


@contextlib.contextmanager
def a_result_or_one_line(outcomes):
    try:
        yield
        outcomes.add("result")
    except InputError as error:
        assert "\n" not in str(error) and len(str(error)) <= 1000
        outcomes.add("error")


def mutations(text, count):
    draw, words = random.Random(0), list(re.finditer(r"[\w.]+|\[[^][]*\]", text))
    for _ in range(count):
        word = draw.choice(words)
        yield text[: word.start()] + draw.choice([*ODD, draw.choice(words)[0]]) + text[word.end() :]


def test_generated_files_give_a_result_or_an_input_error(tmp_path):
    scenarios, maps = set(), set()
    for text in mutations(SCENARIO, 150):
        with a_result_or_one_line(scenarios):
            scenario(tmp_path, text)
    for text in mutations(next(engine_folder().rglob("basesWorkers8x8.xml")).read_text(), 600):
        (tmp_path / "mine.xml").write_text(text)
        with a_result_or_one_line(maps):
            load_map(tmp_path / "mine.xml")
    assert scenarios == maps == {"result", "error"}


def test_generated_settings_give_a_result_or_an_input_error():
    keys = [*Config.__dataclass_fields__, *vars(resolve({}).algo), "pool.games", "pool.strict", "sweep.lr"]
    keys, draw, outcomes = [*keys, "env_args.payoff"], random.Random(0), set()
    for _ in range(600):
        words = ["map=matrix", f"{draw.choice(keys)}={draw.choice(ODD)}"]
        with a_result_or_one_line(outcomes):
            resolve(parse_overrides(words)).make_env()
        with a_result_or_one_line(outcomes):
            resolve(translate("qmix", "sc2", ["backend=sim", *words]).settings).make_env()
    assert outcomes == {"result", "error"}


def test_weights_on_a_map_of_another_shape_are_refused(capsys):
    folder = VERSION_1.with_name("runs_v1") / "coma"
    assert evaluate.main([str(folder), "map=matrix"]) == 2 and "do not fit" in capsys.readouterr().err
    with pytest.raises(InputError, match="do not fit"):
        jaxmarl.load(folder, map="3m").policy().watch()


@pytest.mark.slow
def test_the_largest_armies_train(tmp_path):
    words = f"map={CASES / 'large_armies.yaml'} batch_size=2 t_max=200 test_nepisode=1 out={tmp_path}"
    assert main([*words.split(), "buffer_size=4"]) == 0 and jaxmarl.load(tmp_path).final("updates")[0] > 0


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/slurm/job/step", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/slurm/job/step",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_the_limit_of_an_enclosing_control_group_counts(line, folder, names, tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"7:cpu:/other\n{line}\n")
    job = tmp_path / "sys/fs/cgroup" / folder / "slurm/job"
    (job / "step").mkdir(parents=True)
    texts = {f"step/{names[0]}": "max", names[0]: "8000", names[1]: "3000", "memory.stat": f"{names[2]} 1000"}
    for name, text in texts.items():
        (job / name).write_text(text + "\n")
    assert list(cgroups.room_in_each(tmp_path)) == [6000]
