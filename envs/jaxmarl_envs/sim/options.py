"""The simulator's own settings: whose unit data it uses, and who commands the enemy."""

import dataclasses
import re
from typing import Any

from jaxmarl_common.code_digest import Rule, code_digest
from jaxmarl_common.errors import InputError, imported, require, unknown_name
from jaxmarl_envs.sim.opponents import OPPONENTS, Opponent, name_of
from jaxmarl_envs.smac.units import DEFAULT_GAME_VERSION, GAME_VERSIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class SimOptions:
    """The `env_args` of the simulator that are not SMAC's flags."""

    game_version: str | None = None
    opponent: Any = "default"  # a name, a function or its import path, or a list of these

    def __post_init__(self) -> None:
        require(
            self.game_version is None or data_version(self.game_version),
            f"on the simulator, game_version is {' or '.join(GAME_VERSIONS)}, not {self.game_version}",
        )

    @property
    def data_version(self) -> str:
        return data_version(self.game_version) or DEFAULT_GAME_VERSION

    def opponents(self) -> tuple[Opponent, ...]:
        """Those from which each episode draws one. This imports the user's."""
        require(listed(self.opponent), "env_args.opponent is an empty list")
        return tuple(map(_opponent, listed(self.opponent)))


def data_version(game_version: object) -> str | None:
    """The key in `GAME_VERSIONS` of a version such as "4.6" or "4.6.2.69232", if it has one."""
    match = re.fullmatch(r"(\d+\.\d+)(\.\w+)*", str(game_version))
    return match[1] if match and match[1] in GAME_VERSIONS else None


def listed(opponent: object) -> list[Any]:
    return list(opponent) if isinstance(opponent, list | tuple) else [opponent]


def describe(opponents: tuple[Opponent, ...], rule: Rule = "2") -> str:
    """Their names. A user's own is followed by a digest of its code, so that two are never confused."""
    return " or ".join(
        sorted(
            name_of(each) + ("" if each in OPPONENTS.values() else f" {code_digest(each, rule)[:6]}")
            for each in opponents
        )
    )


def _opponent(given: object) -> Opponent:
    if isinstance(given, str):
        if given in OPPONENTS:
            return OPPONENTS[given]
        if not {".", ":"} & set(given):
            raise unknown_name("opponent", given, OPPONENTS)
        given = imported("env_args.opponent", given)
    if not callable(given):
        raise InputError(f"env_args.opponent must be a name, a function or a list of them, not {given!r}")
    return given
