"""Finds the game and its maps, and says what is missing."""

import os
import sys
from pathlib import Path

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import is_on_smacv2s_map

_MAC = sys.platform == "darwin"
_EXECUTABLE = "SC2.app/Contents/MacOS/SC2" if _MAC else "SC2_x64"
_USUAL = ("/Applications/StarCraft II" if _MAC else "~/StarCraftII", "3rdparty/StarCraftII")  # then PyMARL's
_GET_GAME = "get it from https://github.com/Blizzard/s2client-proto#downloads and set SC2PATH to its folder"
_GET_MAPS = "unpack SMAC_Maps.zip from https://github.com/oxwhirl/{}/releases into the game's Maps folder"
_SMACV2_MAP = "32x32_flat"


def _folders() -> list[Path]:
    places = [os.environ["SC2PATH"]] if os.environ.get("SC2PATH") else _USUAL
    return [Path(place).expanduser().absolute() for place in places]


def find_game() -> Path:
    pattern = f"Versions/Base*/{_EXECUTABLE}"
    for folder in _folders():
        for executable in folder.glob(pattern):
            require(os.access(executable, os.X_OK), f"{executable} is not executable: run chmod +x on it")
            return folder
    places = " and ".join(map(str, _folders()))
    raise InputError(f"StarCraft II was not found: looked for {pattern} in {places}; {_GET_GAME}")


def game_map_of(scenario: Scenario) -> str:
    """The name of the map file on which the game plays a scenario."""
    return _SMACV2_MAP if is_on_smacv2s_map(scenario) else scenario.name


def read_map(name: str, map_file: str | None) -> bytes:
    paths = [folder / "Maps" / "SMAC_Maps" / f"{name}.SC2Map" for folder in _folders()]
    paths = paths if map_file is None else [Path(map_file).expanduser()]
    for path in paths:
        if path.is_file():
            return path.read_bytes()
    advice = _GET_MAPS.format("smacv2" if name == _SMACV2_MAP else "smac")
    raise InputError(
        f"the map file was not found: looked for {' and '.join(map(str, paths))};"
        f" {advice}, or name the file with env_args.map_file"
    )
