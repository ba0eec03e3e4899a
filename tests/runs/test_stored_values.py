"""Whatever a run folder stores comes back as it was, or is asked for again."""

import dataclasses
import enum
import functools
import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import jaxmarl
from jaxmarl.algorithms import VDN
from jaxmarl.runner.configuring import configure
from jaxmarl.runner.resume import require_resumable
from jaxmarl.runner.same_run import require_same_settings
from jaxmarl.storage.config_migrations import migrated
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.values import NotStored, decoded, encoded
from tests.runs.small import TINY, VERSION_1
from tests.runs.test_identity import cells, recorded


class Mode(enum.IntEnum):
    SUM = 1


class Pair(NamedTuple):
    low: float
    high: float


VALUES = [
    (1, (2, [3, (4,)])), {1: "a", (2, 3): None}, {"$tuple": [1]}, {"a": ()}, {3, 1}, range(1, 7, 2),
    float("inf"), float("nan"), np.float32(0.1), np.int8([[1], [2]]), jnp.float16([0.5]), np.dtype("int16"),
    jnp.bfloat16, nn.tanh, nn.relu, functools.partial(nn.leaky_relu, negative_slope=0.3), Mode.SUM,
    Path("a/b"), Pair(1.0, 2), nn.Dropout(0.25), "010", "null",
]  # fmt: skip


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_comes_back_through_yaml(value):
    back = decoded(yaml.safe_load(yaml.safe_dump(encoded(value))), "tests")
    assert (type(back), repr(back)) == (type(value), repr(value))


@pytest.mark.parametrize(
    "stored",
    [
        encoded(lambda x: x),
        {"$name": ["shutil", "rmtree"]},
        {"$name": [__name__, "shutil.rmtree"]},
        {"$name": ["tests.not_imported", "Mine"]},
        {"$record": [{"$name": [__name__, "test_a_value_comes_back_through_yaml"]}, {"value": 1}]},
    ],
)
def test_a_folder_can_name_only_what_is_loaded_and_trusted(stored):
    assert isinstance(decoded(stored, "tests"), NotStored)


def with_arguments(folder, **env_args):
    run = recorded(folder, map="matrix")
    (run.path / "run.json").write_text(
        json.dumps({"format_version": 3, "first_format_version": 3, "backend": "host"})
    )
    run.write_config(configure({"map": "own:make", "env_args": env_args}))
    return run


def test_a_tuple_stays_a_tuple_and_is_not_resumed_as_a_list(tmp_path):
    run, again = with_arguments(tmp_path, goal=(1, 1), mode=Mode.SUM), {"resume": tmp_path, "map": "own:make"}
    with pytest.raises(jaxmarl.InputError, match=r"needs env_args\.mode="):
        configure(again)
    config = configure(again := again | {"env_args.mode": Mode.SUM})
    assert config.env_args["goal"] == (1, 1)
    require_same_settings(run, config)
    for change in ({"goal": [1, 1]}, {"extra": None}, {"replay_dir": "a"}):
        with pytest.raises(jaxmarl.InputError, match=f"was run with env_args.{next(iter(change))}="):
            require_same_settings(run, configure(again | {"env_args": change}))


def test_a_list_of_format_2_may_be_given_again_as_a_tuple(tmp_path):
    run, again = with_arguments(tmp_path, goal=[1, 1]), {"resume": tmp_path, "map": "own:make"}
    (run.path / "run.json").write_text(
        json.dumps({"format_version": 2, "first_format_version": 2, "backend": "host"})
    )
    with pytest.warns(match="does not record whether env_args.goal"):
        configure(again)
    require_same_settings(run, configure(again | {"env_args.goal": (1, 1)}))


class Holder(nn.Module):
    hidden_dim: int = 1
    activation: Any = nn.relu
    limit: float = 1.0
    table: Any = None
    sizes: Any = dataclasses.field(default_factory=lambda: (1,))

    @nn.compact
    def __call__(self, hidden, inputs, n_actions):
        return hidden, self.activation(nn.Dense(n_actions)(inputs))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Nested(VDN):
    shape: Any = ((1, 2), [3])


def test_a_modules_fields_come_back_when_a_run_is_loaded_or_resumed(tmp_path, recwarn):
    agent = Holder(activation=nn.tanh, limit=float("inf"), table=np.arange(2.0), sizes=(2, (3,)))
    settings = {"algo": Nested, "batch_size": 2, "t_max": 0, "test_nepisode": 1, "progress": False}
    jaxmarl.train("matrix", agent=agent, out=tmp_path, **settings)
    loaded = jaxmarl.load(tmp_path, agent=Holder())._trained.config.algo
    resumed = configure({"resume": tmp_path, "algo": Nested, "agent": Holder})
    assert (
        repr(loaded.agent) == repr(resumed.algo.agent) == repr(agent) and resumed.algo.shape == Nested.shape
    )
    assert not [each for each in recwarn if "differs" in str(each.message)]
    require_resumable(RunFolder(tmp_path), resumed, resumed.make_envs())
    with pytest.raises(jaxmarl.InputError, match=r"was run with algo\.agent\."):
        jaxmarl.train(resume=tmp_path, algo=Nested, agent=Holder())


def test_a_field_that_cannot_be_stored_is_asked_for(tmp_path):
    agent = Holder(activation=lambda x: -x)
    jaxmarl.train(
        "matrix", "vdn", agent=agent, batch_size=2, t_max=0, test_nepisode=1, out=tmp_path, progress=False
    )
    with pytest.raises(jaxmarl.InputError, match=r"needs agent\.activation="):
        jaxmarl.load(tmp_path, agent=Holder)
    assert jaxmarl.load(tmp_path, agent=agent)._trained.config.algo.agent.activation(1) == -1


def test_the_text_of_a_module_in_format_2_becomes_its_fields():
    text = "my.Mine(act=<function tanh>, word='a, b=(', sizes=(1, 2),"
    text += " inner=Dense(\n features = 4, x=1\n), reg=0.5)"
    algo = migrated({"algo": {"mixer": text, "matmul_precision": "float32"}}, {})["algo"]
    fields = {key: decoded(value) for key, value in algo.items() if "." in key}
    assert algo["mixer"] == "my.Mine"
    assert [key for key, value in fields.items() if isinstance(value, NotStored)] == [
        "mixer.act",
        "mixer.inner",
    ]
    assert (fields["mixer.word"], fields["mixer.sizes"], fields["mixer.reg"]) == ("a, b=(", (1, 2), 0.5)


def test_a_run_whose_fields_are_the_text_of_format_2_resumes_and_is_pooled_with_a_new_one(tmp_path):
    agent = Holder(activation=nn.tanh, table={"act": nn.relu, "size": 1})
    old, _ = (recorded(tmp_path / str(seed), map="matrix", agent=agent, seed=seed) for seed in (0, 1))
    stored = yaml.safe_load((old.path / "config.yaml").read_text())
    stored["algo"] = {key: value for key, value in stored["algo"].items() if "." not in key}
    stored["algo"]["agent"] += "(activation=<function tanh>, table={'act': <relu>, 'size': 1}, sizes=(1,))"
    (old.path / "config.yaml").write_text(yaml.safe_dump(stored))
    require_same_settings(old, configure({"resume": old.path, "agent": agent}))
    assert list(cells(tmp_path).values()) == [2]


def test_a_stored_run_with_a_setting_that_has_no_effect_opens_and_resumes(tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "run")
    stored = yaml.safe_load((folder / "config.yaml").read_text())
    stored["algo"] |= {"optim_alpha": 0.5, "per_alpha": 0.1}
    (folder / "config.yaml").write_text(yaml.safe_dump(stored))
    assert jaxmarl.load(folder).seeds == [3, 4]
    config = configure({"resume": folder, "per_alpha": 0.1})
    require_same_settings(RunFolder(folder), config)
    with pytest.raises(jaxmarl.InputError, match="no effect"):
        configure(TINY | {"per_alpha": 0.1})
