"""Different experiments are never taken for one, and one experiment is not split by a comment."""

import importlib.util
import json
import linecache
import shutil
import sys

import pytest
import yaml

import jaxmarl
import jaxmarl_envs
from jaxmarl.cli.pymarl import translate
from jaxmarl.cli.run import main
from jaxmarl.config.run_config import resolve
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.runner.configuring import configure
from jaxmarl.runner.resume import require_resumable
from jaxmarl.storage.identity import identity_record
from jaxmarl.storage.metrics import WIN_RATE
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_common.code_digest import code_digest
from jaxmarl_envs.identity import file_digest
from jaxmarl_envs.smac.scenario_file import load_scenario
from tests.learning.probes import Recall
from tests.runs.small import TINY, VERSION_1, arguments, contents

SOURCE = """
import flax.linen as nn
import jax
import numpy as np
from jax.nn import softplus

SCALE, TABLE = 2.0, np.array([1.0, 2.0])

@jax.jit
def helper(x, power=1):
    return SCALE * x**power

class Head(nn.Module):
    width: int = 1

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.width)(x).sum() + TABLE[0]

class Mine(nn.Module):
    reg: float = 0.5
    start: object = nn.initializers.normal(0.1)

    @property
    def gain(self):
        return 3

    @nn.compact
    def __call__(self, q, team):
        bias = self.param("bias", self.start, ())
        return self.gain * helper(softplus(q)).sum() + self.reg * Head()(team.state) + bias
"""
EDITS = [
    (").sum() + self", ").mean() + self"),
    ("SCALE * x", "SCALE + x"),
    ("= 2.0,", "= 2.5,"),
    ("[1.0, 2.0]", "[1.5, 2.0]"),
    ("power=1", "power=2"),
    ("int = 1", "int = 2"),
    ("+ TABLE[0]", "- TABLE[0]"),
    ("0.5", "0.6"),
    ("normal(0.1)", "normal(0.2)"),
    ("return 3", "return 4"),
    ("import softplus", "import relu as softplus"),
]
RESTYLED = "# a comment\n" + SOURCE.replace("team):\n", 'team):\n        """Mixes."""\n\n').replace(
    " * ", "*"
)


def imported(folder, name, source):
    (folder / f"{name}.py").write_text(source)
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(source, spec.origin, "exec", dont_inherit=True), vars(module))
    return module.Mine()


def in_a_cell(source, with_source=True):
    name, variables = f"<cell {hash(source)} {with_source}>", {"__name__": "__main__"}
    if with_source:
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec", dont_inherit=True), variables)
    return variables["Mine"]()


@pytest.mark.parametrize("with_source", [True, False])
def test_every_edit_of_a_cell_changes_the_digest_and_a_comment_does_not(with_source):
    sources = [SOURCE, *(SOURCE.replace(*edit) for edit in EDITS)]
    digests = [code_digest(in_a_cell(source, with_source)) for source in sources]
    assert len(set(digests)) == len(sources)
    assert code_digest(in_a_cell(RESTYLED, with_source)) == digests[0]


def test_the_digest_is_the_same_in_any_file_and_under_any_version_of_python_and_jax(tmp_path):
    """`.ci/wheel` runs this on another Python and the newest JAX. Run folders hold such digests."""
    modules = imported(tmp_path, "first", SOURCE), imported(tmp_path, "moved", RESTYLED), in_a_cell(SOURCE)
    assert {code_digest(module) for module in modules} == {"136a687754976404"}


def test_the_digest_is_of_the_code_that_runs_and_not_of_a_file_edited_since(tmp_path):
    running = imported(tmp_path, "mine", SOURCE)
    (tmp_path / "mine.py").write_text(edited := SOURCE.replace(*EDITS[0]))
    assert code_digest(running) != code_digest(imported(tmp_path, "edited", edited))


IDIOMS = {
    "wrapped class": "@nn.remat\nclass used(nn.Module):\n    def __call__(self, x): return X * x",
    "class of settings": "class used:\n    scale = X",
    "instance of one": "class Settings:\n    scale = X\nused = Settings()",
    "enum": "import enum\nclass used(enum.Enum):\n    A = X",
    "named tuple": "import typing\nclass used(typing.NamedTuple):\n    a: int = X",
    "slots": "class Held:\n    __slots__ = 'a',\nused = Held()\nused.a = X",
    "jitted partial": "import functools\nused = jax.jit(functools.partial(lambda x, k: x * k, k=X))",
    "initialiser": "used = nn.initializers.constant(jax.numpy.array(X))",
    "wrapped environment": "import jaxmarl_envs\nused = [jaxmarl_envs.make('3m', step_mul=X)]",
    "wrapped game": "import jaxmarl_envs\nused = jaxmarl_envs.make('matrix', payoff=[X, 0])",
}
USER = "import jax, flax.linen as nn\n{}\nclass Mine:\n    def __call__(self):\n        return used"


@pytest.mark.parametrize("idiom", IDIOMS)
def test_the_digest_follows_common_idioms(idiom):
    one, again, two = (code_digest(in_a_cell(USER.format(IDIOMS[idiom].replace("X", x)))) for x in "112")
    assert one == again != two


def test_running_the_code_does_not_change_its_digest(tmp_path, monkeypatch):
    (tmp_path / "late_import.py").write_text("def scale():\n    return 1")
    monkeypatch.syspath_prepend(tmp_path)
    mine = in_a_cell("""
import functools, jax
from os import environ
traced = []
class Mine:
    @functools.cached_property
    def table(self):
        return environ.get("HOME")
    def __call__(self):
        from late_import import scale
        jax.jit(traced.append)(1.0)
        return scale(), self.table
""")
    before = code_digest(mine)
    mine(), monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert code_digest(mine) == before
    monkeypatch.setattr(sys.modules["late_import"], "scale", lambda: 2)
    assert code_digest(mine) != before


def cells(folder, metric=WIN_RATE):
    study = study_of(read_curves([folder], notes := []), metric, [], None, notes)
    assert not [note for note in notes if "left out" in note]
    return {(cell.map, cell.method.name): len(cell.curves) for cell in study.cells.values()}


@pytest.mark.slow
def test_an_edited_mixer_is_another_run_and_a_moved_one_is_not(tmp_path, capsys):
    settings = {"map": "matrix", **TINY, "t_max": 8}
    out, edited = tmp_path / "runs", imported(tmp_path, "edited", SOURCE.replace(*EDITS[0]))
    jaxmarl.train(**settings, mixer=imported(tmp_path, "first", SOURCE), out=out / "matrix_vdn")
    before, moved = contents(out), imported(tmp_path, "moved", RESTYLED)
    with pytest.raises(jaxmarl.InputError, match="the mixer differs"):
        jaxmarl.train(resume=out / "matrix_vdn", mixer=edited)
    assert main(["-m", *arguments(**settings, mixer="edited.Mine", out=out)]) == 2
    assert "the mixer differs" in capsys.readouterr().err and contents(out) == before
    with pytest.warns(UserWarning, match="mixer's code differs"):
        jaxmarl.load(out / "matrix_vdn", mixer=edited)

    assert jaxmarl.train(resume=out / "matrix_vdn", mixer=moved, t_max=12).final("t_env") == {0: 12}
    jaxmarl.train(**settings, mixer=in_a_cell(SOURCE), seed=1, out=out / "again")
    jaxmarl.train(**settings, mixer=edited, out=out / "edited")
    assert sorted(cells(out).values()) == [1, 2]
    assert all(name.startswith("Mine (code=") for _, name in cells(out))


def recorded(folder, **settings):
    """A run folder with one row, made without training."""
    config = resolve(settings | {"out": folder})
    with RunFolder.create(config, env := config.make_env(), identity_record(config, [env]), None) as run:
        run.append([{"seed": config.seed, "t_env": 0, WIN_RATE: 0.5}])
    return run


def test_another_task_is_another_row(tmp_path):
    army = "[{unit: marine, count: 3, at: [9, 16]}]"
    for name, limit in (("a", "9"), ("b", "9  # the same"), ("c", "10")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "3m.yaml").write_text(f"allies: {army}\nenemies: {army}\nepisode_limit: {limit}")
    runs = [
        {"map": "3m", "env_args.step_mul": 8},
        {"map": jaxmarl_envs.make("3m")},
        {"map": jaxmarl_envs.make("3m", reward_sparse=True)},
        {"map": "3m", "env_args.reward_sparse": True},
        {"map": "3m", "env_args.step_mul": 2, "algo": "vdn"},
        {"map": "3m", "algo": "coma"},
        {"map": tmp_path / "a" / "3m.yaml"},
        {"map": jaxmarl_envs.make(tmp_path / "b" / "3m.yaml")},
        {"map": tmp_path / "c" / "3m.yaml"},
    ]
    for seed, settings in enumerate(runs):
        recorded(tmp_path / "runs" / str(seed), seed=seed, **settings)
    same, other = (file_digest(tmp_path / name / "3m.yaml")[:6] for name in "ac")
    assert cells(tmp_path / "runs") == {
        ("3m (built in)", "qmix"): 2,
        ("3m (built in)", "coma"): 1,
        ("3m (built in, reward_sparse=true)", "qmix"): 2,
        ("3m (built in, step_mul=2)", "vdn"): 1,
        (f"3m ({same})", "qmix"): 2,
        (f"3m ({other})", "qmix"): 1,
    }


@pytest.mark.parametrize(
    ("backend", "arguments"),
    [
        ("sim", [{}, {"capability_config": {"start_positions": None}}]),
        ("host", [{}, {"goal": None}, {"goal": "null"}, {"goal": {}}, {"goal": (1,)}, {"goal": [1]}]),
        (
            "host",
            [
                {},
                *({key: 8} for key in ("debug", "opponent", "key", "step_mul", "replay_dir", "heuristic_ai")),
            ],
        ),
    ],
)
def test_every_argument_makes_another_task_unless_smac_says_that_it_is_harmless(backend, arguments, tmp_path):
    for seed, env_args in enumerate(arguments):
        run = recorded(tmp_path / str(seed), map="terran_2_vs_2" if backend == "sim" else "matrix", seed=seed)
        if backend == "host":
            run.write_provenance(resolve({}), {"map": "own:make", "backend": "host", "identity": {}})
        run.write_config(resolve({"map": run.provenance()["map"], "env_args": env_args, "seed": seed}))
    assert len({name for name, _ in cells(tmp_path)}) == len(arguments)


def test_two_microrts_files_of_one_name_differ(tmp_path):
    from jaxmarl_envs.microrts.maps import engine_folder

    text = next(engine_folder().rglob("basesWorkers8x8.xml")).read_text()
    texts = text, text + "<!-- a remark -->", text.replace('resources="5"', 'resources="6"')
    digests = [(tmp_path / "m.xml").write_text(each) and file_digest(tmp_path / "m.xml") for each in texts]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda: jaxmarl_envs.make("3m", reward_sparse=True), lambda: jaxmarl_envs.make("3m")),
        (lambda: jaxmarl_envs.make("matrix"), lambda: jaxmarl_envs.make("matrix", payoff=[[1, 0], [0, 1]])),
        (Recall, lambda: Recall(poisoned=True)),
    ],
)
def test_another_environment_object_cannot_resume_a_run(first, second, tmp_path):
    (recorded(tmp_path, map=first()).path / "metrics.jsonl").unlink()

    def resume(env):
        require_resumable(RunFolder(tmp_path), configure({"resume": tmp_path, "map": env}), [env])

    resume(first())
    with pytest.raises(jaxmarl.InputError, match=r"cannot be resumed|map differs"):
        resume(second())


def test_an_edited_imported_environment_cannot_resume_a_run(tmp_path, monkeypatch):
    source = "from tests.envs.pool.toys import Cue\n\ndef make(seed):\n    return Cue(seed)\n"
    (tmp_path / "own_game.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    settings = {"map": "own_game:make", "progress": False}
    jaxmarl.train(**settings, algo="random", t_max=0, test_nepisode=1, batch_size_run=1, out=tmp_path / "run")
    (tmp_path / "own_game.py").write_text(source.replace("Cue(seed)", "Cue(seed, delay_s=0.001)"))
    with pytest.raises(jaxmarl.InputError, match="the map differs"):
        jaxmarl.train(**settings, resume=tmp_path / "run")


def test_env_args_are_stored_with_their_types(tmp_path):
    given = {"mixed": [3, "a", True, 2.5, None], "ragged": [[1], [2, 3]], "nested": {"a": [1, "b"]}}
    run = recorded(tmp_path, map="matrix")
    run.write_config(resolve({"map": "own_game:make", "env_args": given}))
    assert json.dumps(configure({"resume": tmp_path, "map": "own_game:make"}).env_args) == json.dumps(given)
    with pytest.raises(jaxmarl.InputError, match=r"env_args\.odd cannot be stored"):
        run.write_config(resolve({"map": "own_game:make", "env_args.odd": object()}))


def test_a_run_of_format_1_keeps_its_reading_of_a_leading_zero(tmp_path):
    folder = shutil.copytree(VERSION_1.with_name("runs_v1") / "qmix_scenario", tmp_path / "run")
    fields = yaml.safe_load((copy := folder / "map" / "skirmish.yaml").read_text()) | {"episode_limit": 777}
    copy.write_text(yaml.safe_dump(fields).replace("777", "020"))
    assert (jaxmarl.load(folder)._trained.env.spec.episode_limit, load_scenario(str(copy)).episode_limit) == (
        16,
        20,
    )


def test_only_pymarls_form_draws_a_seed():
    def seed(*words):
        return resolve(translate("qmix", "sc2", ["with", "backend=sim", *words]).settings).seed

    assert len({seed() for _ in range(3)}) == 3
    assert (seed("seed=0"), seed(f"checkpoint_path={VERSION_1}"), resolve({}).seed) == (0, 0, 0)
