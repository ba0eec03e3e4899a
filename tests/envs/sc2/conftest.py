import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs.sc2.installation import find_game, read_map
from tests.envs.sc2.physics import Physics


@pytest.fixture(scope="session")
def physics(tmp_path_factory):
    return Physics(tmp_path_factory.mktemp("physics"))


@pytest.fixture
def stand_in(physics, tmp_path, monkeypatch):
    physics.install(tmp_path / "StarCraft II")
    monkeypatch.setenv("SC2PATH", str(tmp_path / "StarCraft II"))
    return physics


@pytest.fixture(params=["stand_in", pytest.param("real", marks=pytest.mark.real_sc2)])
def map_name(request):
    """A map that the game in `SC2PATH` has. That is the stand-in, and then the real one."""
    if request.param == "stand_in":
        return str(request.getfixturevalue("stand_in").map)
    try:
        find_game(), read_map("3m", None)
    except InputError as error:
        pytest.skip(str(error))
    return "3m"
