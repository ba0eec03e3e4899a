"""`key=value` arguments, in Hydra's grammar."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from jaxmarl_envs.errors import InputError, require

# These are taken as typed, since a path or a label may hold anything, and version 4.10 is not 4.1.
TEXT_KEYS: tuple[str, ...] = ("map", "out", "name", "checkpoint_path", "pool.ray_address")
TEXT_KEYS += tuple(f"env_args.{key}" for key in ("game_version", "map_file", "replay_dir", "replay_prefix"))


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """A later value for a key replaces an earlier one."""
    parser, settings = OverridesParser.create(), dict[str, Any]()
    for argument in arguments:
        key, _, text = argument.lstrip("+").partition("=")
        require(key and text, f"{argument!r} is not of the form key=value")
        if key in TEXT_KEYS:
            settings[key] = None if text == "null" else text
            continue
        try:
            override = parser.parse_override(f"{key}={text}")
        except HydraException:
            raise InputError(f"cannot read the value in {argument!r}") from None
        require(not override.is_sweep_override(), f"{argument!r} has several values, and a run takes one")
        settings[key] = override.value()
    return settings
