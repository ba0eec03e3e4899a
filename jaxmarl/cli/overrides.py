"""`key=value` arguments, in Hydra's grammar."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from jaxmarl_envs.errors import InputError, require

# These are taken as typed, since a path or a label may hold anything, and version 4.10 is not 4.1.
TEXT_KEYS: tuple[str, ...] = ("map", "out", "name", "checkpoint_path", "resume", "wandb", "pool.ray_address")
TEXT_KEYS += tuple(f"env_args.{key}" for key in ("game_version", "map_file", "replay_dir", "replay_prefix"))


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """A later value for a key replaces an earlier one."""
    choices = parse_choices(arguments, grid_keys=())
    for key, values in choices.items():
        require(len(values) == 1, f"{key} has several values, and a run takes one; add --multirun")
    return {key: values[0] for key, values in choices.items()}


def parse_choices(arguments: Sequence[str], grid_keys: Sequence[str] = ("map",)) -> dict[str, list[Any]]:
    """The values of each key. Of the keys that hold text, commas part only the `grid_keys`."""
    parser, choices = OverridesParser.create(), dict[str, list[Any]]()
    for argument in arguments:
        key, _, text = argument.lstrip("+").partition("=")
        require(key and text, f"{argument!r} is not of the form key=value")
        if key in TEXT_KEYS:
            choices[key] = [None] if text == "null" else list(text.split(",") if key in grid_keys else [text])
            continue
        try:
            override = parser.parse_override(f"{key}={text}")
            texts = override.sweep_string_iterator() if override.is_sweep_override() else [text]
            choices[key] = [parser.parse_override(f"{key}={each}").value() for each in texts]
        except HydraException:
            raise InputError(f"cannot read the value in {argument!r}") from None
    return choices
