"""Runs that take seconds."""

import sys
from pathlib import Path

import jax
import numpy as np

ROOT = Path(__file__).parents[2]
RUN = [sys.executable, str(ROOT / "experiments" / "run.py")]
VERSION_1 = ROOT / "tests" / "data" / "run_folder_v1"
TINY = {"algo": "vdn", "rnn_hidden_dim": 4, "batch_size": 4, "buffer_size": 16, "test_nepisode": 2}


def arguments(**settings):
    return [f"{key}={value}" for key, value in settings.items()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def timeless(result):
    return [{key: value for key, value in row.items() if not key.endswith("_s")} for row in result.metrics]


def assert_same_run(one, other):
    assert timeless(one) == timeless(other)
    jax.tree.map(np.testing.assert_array_equal, one._trained.weights, other._trained.weights)
