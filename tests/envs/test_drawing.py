import numpy as np
import pytest
from PIL import Image, ImageDraw

import jaxmarl_envs
from jaxmarl_envs.smac.camera import follow
from jaxmarl_envs.smac.symbols import ALLY, ENEMY, draw_unit
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES


def marines(x, y, health=45.0, actions=(1, 1, 1)):
    kinds, health = np.full(6, KIND["marine"]), np.broadcast_to(health, 6)
    return UnitTable(kinds, np.array(x), np.array(y), health, np.zeros(6), np.zeros(3), np.array(actions), 0)


def pixels(image, colour):
    return (np.asarray(image) == colour).all(-1).sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_camera_holds_every_living_unit(seed):
    rng = np.random.default_rng(seed)
    places, alive = (
        16 + rng.normal(size=(30, 2, 6)).cumsum(0),
        rng.integers(1, 30, 6) > np.arange(30)[:, None],
    )
    views = follow([marines(*at, health=45.0 * own) for at, own in zip(places, alive, strict=True)], 2)
    reach = abs(places - views[:, :2, None]) / (views[:, 2, None, None] * [[1], [0.5]])
    assert 0.5 < reach.max(1)[alive].max() < 1


@pytest.mark.parametrize("kind", UNIT_TYPES, ids=lambda kind: kind.name)
def test_a_unit_shows_its_health_within_its_own_radius(kind):
    filled = []
    for health in (0.01, 0.5, 1):
        image = Image.new("RGB", (100, 100))
        draw_unit(ImageDraw.Draw(image), kind.name, np.array([50, 50]), 30, ALLY, health, 1)
        assert np.hypot(*(np.argwhere(np.asarray(image).any(-1)) - 50).T).max() < 32
        filled.append(pixels(image, ALLY.full))
    assert filled[0] < filled[1] < filled[2]


def test_arrows_show_targets_and_without_any_given_the_agents_actions():
    env, table = jaxmarl_envs.make("3m"), marines([14.0] * 3 + [18.0] * 3, [14.0, 16, 18] * 2)
    idle, shot_at = (env.draw(table, np.array([-1] * 5 + [target])) for target in (-1, 2))
    assert pixels(shot_at, ENEMY.full) > pixels(idle, ENEMY.full) + 50
    assert env.draw(table) == idle
    firing = env.draw(table._replace(last_actions=np.array([7, 1, 1])))
    assert firing == env.draw(table, np.array([4, -1, -1, -1, -1, -1])) != idle
