"""`key=value` arguments, in Hydra's grammar."""

import itertools
import os
import re
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from jaxmarl.config.run_config import WORDS_FOR_NOTHING
from jaxmarl_common.conversion import read_float
from jaxmarl_common.errors import InputError, require

# These are taken as typed, since a path or a label may hold anything, and version 4.10 is not 4.1.
TEXT_KEYS: tuple[str, ...] = ("map", "out", "name", "checkpoint_path", "resume", "wandb", "pool.ray_address")
TEXT_KEYS += ("map_name", "experiment_name", "dataset", "test_maps", "opponent")
TEXT_KEYS += tuple(f"env_args.{key}" for key in ("game_version", "map_file", "replay_dir", "replay_prefix"))
_LIST_KEYS = ("map", "test_maps", "dataset", "opponent")  # they take lists such as [3m,5m] too
_GRID_KEYS = (*_LIST_KEYS, "map_name", "checkpoint_path", "env_args.game_version", "env_args.map_file")
_MOST_CHOICES, _DEEPEST = 10_000, 20


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """A later value for a key replaces an earlier one."""
    choices = parse_choices(arguments, grid_keys=("env_args.game_version",))
    for key, values in choices.items():
        is_number = all(type(value) is int for value in values) and all(
            99 < value < 1000 for value in values[1:]
        )
        advice = "write one number without commas, or add --multirun" if is_number else "add --multirun"
        require(len(values) == 1, f"{key} has several values, and a run takes one; {advice}")
    return {key: values[0] for key, values in choices.items()}


def parse_choices(arguments: Sequence[str], grid_keys: Sequence[str] = _GRID_KEYS) -> dict[str, list[Any]]:
    """The values of each key. Of the keys that hold text, commas part only the `grid_keys`."""
    parser, choices = OverridesParser.create(), dict[str, list[Any]]()
    for argument in arguments:
        key, _, text = argument.lstrip("+").partition("=")
        require(key and text, f"{argument!r} is not of the form key=value")
        choices.pop(key, None)  # so that the keys are in the order of their last values
        if key in TEXT_KEYS:
            is_grid = key in grid_keys and not os.path.exists(text)
            parts = re.split(r",(?![^\[]*\])", text) if is_grid else [text]  # not within a list
            choices[key] = [text_or_list(key, each) for each in parts]
            continue
        require_readable(key, text)
        try:
            override = parser.parse_override(f"{key}={text}")
            texts = override.sweep_string_iterator() if override.is_sweep_override() else [text]
            texts = list(itertools.islice(texts, _MOST_CHOICES + 1))
            fitting = texts if len(texts) <= _MOST_CHOICES else []
            values = [parser.parse_override(f"{key}={each}").value() for each in fitting]
        except Exception:  # besides its own errors, Hydra lets out those of `int` and the like
            raise InputError(f"cannot read the value in {argument!r}") from None
        require(values, f"{key} must have from 1 to {_MOST_CHOICES:,} values")
        choices[key] = as_typed(values, text)
    return choices


def text_or_list(key: str, text: str) -> str | list[str] | None:
    if key in _LIST_KEYS and re.fullmatch(r"\[.*\]", text) and not os.path.exists(text):
        return [name for each in text[1:-1].split(",") if (name := each.strip(" '\""))]
    return text_or_nothing(key, text)


def text_or_nothing(key: str, text: str) -> str | None:
    """People switch a setting off with words such as `false`. A label, though, may be "none" or "off"."""
    is_nothing = (
        text in ("null", "None", "false", "False") if key == "name" else text.lower() in WORDS_FOR_NOTHING
    )
    if key in ("env_args.replay_dir", "env_args.replay_prefix"):
        return "" if is_nothing else text
    require(key == "name" or text.lower() != "true", f"{key} takes a name or a path, not {text}")
    return None if is_nothing else text


def require_readable(key: str, text: str) -> None:
    if re.fullmatch(r"[-+]?\d+(,\d+)*,0\d+(,\d+)*", text):
        meant = text.replace(",", "." if text.startswith("0,") else "")
        raise InputError(f"{key}={text}: a number takes no commas; did you mean {key}={meant}?")
    depths = itertools.accumulate((char in "[{(") - (char in "]})") for char in text)
    require(max(depths, default=0) <= _DEEPEST, f"the value of {key} is nested too deeply")


def as_typed(value: Any, text: str) -> Any:
    """Marks numbers that were typed like 50.000, so that a whole-number setting can name the doubt."""
    if isinstance(value, list):
        return [as_typed(item, text) for item in value]
    if isinstance(value, dict):
        return {key: as_typed(item, text) for key, item in value.items()}
    spellings = re.findall(r"(?<![\w.])\d+\.\d{3}(?![\w.])", text) if isinstance(value, float) else []
    return next((read_float(each) for each in spellings if float(each) == value), value)
