"""The arguments of SMACv2's own class as ours, which name a standard scenario and then change it."""

from collections.abc import Mapping
from typing import Any

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.smac.capability_config import KEY, is_capability_key, with_changes

CLASS_DEFAULTS = {"use_unit_ranges": False, "obs_own_pos": False}  # the standard scenarios have both


def with_smacv2s_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The whole `arguments` of the original, with its defaults where a standard scenario has others."""
    config = arguments[KEY]
    require(isinstance(config, Mapping), f"{KEY} must be a mapping, not {config!r}")
    for key in ("n_units", "team_gen"):
        require(key in config, f"{KEY}.{key} is missing")
    unset: dict[str, Any] = {"start_positions": None, "team_gen": {"exception_unit_types": []}}
    return CLASS_DEFAULTS | dict(arguments) | {KEY: with_changes(unset, config)}


def named_scenario(
    race: str, arguments: Mapping[str, Any], sizes: tuple[int, int] | None
) -> tuple[str, dict[str, Any]]:
    """A name such as `zerg_5_vs_5`, and the `arguments` without the sizes.

    Sizes that are not given are `sizes`. Without those, there are as many enemies as agents.
    """
    config = with_changes({KEY: {}}, {k: x for k, x in arguments.items() if is_capability_key(k)})[KEY]
    require(isinstance(config, dict), f"env_args.{KEY} must be a mapping, not {config!r}")
    n = _size(config, "n_units") or (sizes[0] if sizes else None)
    m = _size(config, "n_enemies") or (sizes[1] if sizes else n)
    for fields in (config, *(x for x in config.values() if isinstance(x, dict))):
        for key, size in (("n_units", n), ("n_enemies", m)):
            if fields.get(key) == size:  # one that differs has no effect, and gets a note for that
                del fields[key]
    config = {key: value for key, value in config.items() if value != {}}
    others = {key: value for key, value in arguments.items() if not is_capability_key(key)}
    return f"{race}_{n}_vs_{m}", others | ({KEY: config} if config else {})


def _size(config: Mapping[str, Any], key: str) -> int | None:
    """The layout of 2022 has the number of enemies under `start_positions`. Today's overwrites that one."""
    if key in config:
        places = {key: config[key]}
    else:
        places = {
            f"{name}.{key}": x[key] for name, x in config.items() if isinstance(x, Mapping) and key in x
        }
    sizes = {place: typed(f"env_args.{KEY}.{place}", value, int) for place, value in places.items()}
    require(len(set(sizes.values())) <= 1, f"env_args.{KEY} has several sizes for one side: {sizes}")
    require(min(sizes.values(), default=1) >= 1, f"env_args.{KEY} needs at least one unit on each side")
    return next(iter(sizes.values()), None)
