import json
import struct

import pytest
from tensorboardX.proto.event_pb2 import Event
from wandb.proto.wandb_internal_pb2 import Record

import jaxmarl
from jaxmarl.storage.run_folder import RunFolder


def tensorboard_curve(folder, tag):
    data, points = next(folder.iterdir()).read_bytes(), []
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        points += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return points


def wandb_curve(path, key):
    """After a header of 7 bytes, each record has 7 of its own. Files this short split none."""
    data, points = path.read_bytes()[7:], []
    while data:
        (size,) = struct.unpack("<H", data[4:6])
        record, data = Record.FromString(data[7 : 7 + size]), data[7 + size :]
        row = {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        points += [(row["_step"], row[key])] if key in row else []
    return points


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for place in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{place}_DIR", str(tmp_path / "wandb"))


def test_each_seed_has_a_curve_of_its_own(tmp_path):
    out, settings = tmp_path / "run", {"seeds": 2, "t_max": 64, "test_interval": 32, "progress": False}
    result = jaxmarl.train("matrix", "random", out=out, tensorboard=True, wandb="tests", **settings)
    key = "test_return_mean"
    curves = [[(row["t_env"], row[key]) for row in result.metrics if row["seed"] == seed] for seed in (0, 1)]
    assert curves[0] != curves[1] and len(curves[0]) == 3
    assert [tensorboard_curve(out / "tensorboard" / f"seed_{seed}", key) for seed in (0, 1)] == curves
    assert sorted(wandb_curve(path, key) for path in out.glob("wandb/offline-*/*.wandb")) == sorted(curves)


def test_a_run_with_superseded_rows_is_set_aside_in_weights_and_biases(tmp_path):
    out = tmp_path / "run"
    first = jaxmarl.train(
        "matrix", "random", out=out, wandb="tests", t_max=32, test_interval=32, progress=False
    )
    (old,) = out.glob("wandb/offline-*/*.wandb")
    RunFolder(out).append([first.metrics[-1] | {"step": 64, "t_env": 64, "episode": -1}])  # as after a kill
    jaxmarl.train(resume=out, t_max=96, progress=False)
    files = list(out.glob("wandb/offline-*/*.wandb"))
    (new,) = (path for path in files if path.name != old.name)
    assert wandb_curve(new, "episode") == [(step, step) for step in (0, 32, 64, 96)]
    assert {path.name for path in files if b"superseded matrix" in path.read_bytes()} == {old.name}
