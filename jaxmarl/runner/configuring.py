"""A run's configuration, from what the user gives and from the folder that is resumed."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from typing import Any, Literal

from jaxmarl.config.algorithm_settings import choose
from jaxmarl.config.run_config import Config, resolve
from jaxmarl.config.yu_keys import with_yus_algorithm
from jaxmarl.runner.loading import with_rivals, with_short_opponent
from jaxmarl.runner.same_run import require_equal
from jaxmarl.runner.stored_config import merge_settings, with_stored_fields
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.stored_settings import without_file
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import imported


def configure(settings: Mapping[str, Any], idle: Literal["refuse", "note"] = "refuse") -> Config:
    """Like `resolve`, and prints its notes. With `resume`, what is not given comes from that folder."""
    settings = with_yus_algorithm(with_short_opponent(settings))
    if (path := settings.get("resume")) is None:
        config = resolve(with_rivals(settings), idle)
        for note in config.notes:
            print(f"note: {note}", file=sys.stderr)
        return config
    folder = RunFolder.open(path if isinstance(path, os.PathLike) else typed("resume", path, str))
    stored, code = folder.settings(), folder.code_settings()
    if "algo" in settings:
        require_equal(folder, "algo", *map(without_file, (stored["algo"], choose(settings["algo"]).name)))
    config = resolve(with_rivals(merge_settings(folder, stored, settings)))
    # An instance is taken as it is, so that other fields are refused. A class gets the stored ones.
    given = {key.removeprefix("algo."): value for key, value in settings.items()}
    modules = {key: imported(key, x) if isinstance(x := given.get(key), str) else x for key in code}
    classes = [key for key, module in modules.items() if isinstance(module, type)]
    return dataclasses.replace(config, algo=with_stored_fields(folder, config.algo, classes, given)[0])
