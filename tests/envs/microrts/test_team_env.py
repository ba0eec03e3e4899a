"""The cooperative view, on the real engine."""

import os
import signal

import jax
import numpy as np
import pytest
from PIL import Image

import jaxmarl
from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.config.run_config import resolve
from jaxmarl.networks.entities import entities_of
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl_envs import InputError
from jaxmarl_envs.microrts.maps import engine_folder, load_map
from jaxmarl_envs.microrts.table import Columns
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.registry import build
from tests.trainers import pool_trainer

NO_OP, WAIT, UP, RIGHT, DOWN, LEFT = range(6)
HARVEST, RETURN, TRAIN_WORKER, ATTACK_CELL = 6, 10, 22, 38


def write_map(folder, *units, walls="0" * 16, stock=0):
    """A 4 x 4 map. A unit is its type, player, x, y, hit points and load."""
    keys = ("type", "player", "x", "y", "hitpoints", "resources")
    rows = [
        " ".join(f'{key}="{value}"' for key, value in zip(keys, (*unit, 0), strict=False)) for unit in units
    ]
    (path := folder / "my map.xml").write_text(
        f'<rts.PhysicalGameState width="4" height="4"><terrain>{walls}</terrain><players>'
        f'<rts.Player ID="0" resources="{stock}"/><rts.Player ID="1" resources="0"/></players>'
        f"<units>{''.join(f'<rts.units.Unit {row}/>' for row in rows)}</units></rts.PhysicalGameState>"
    )
    return str(path)


class Game:
    def __init__(self, name, seed=0, **options):
        self.env = build(name, None, {"opponent": "passiveAI"} | options)
        self.games = self.env.launcher.launch(0, 1, 0)
        self.follow, self.observe = jax.jit(self.env.follow), jax.jit(self.env.observe)
        self.reset(seed)

    def reset(self, seed):
        self.state = np.int32(-1)
        self.play(*[0] * self.env.spec.n_agents, seed=seed)

    def play(self, *actions, seed=STEP):
        request = np.array([(0, seed, (actions,))], request_type(self.games.description.command_type))
        record = self.games.play(request).copy()
        self.state, step = self.follow(self.state, {name: record[name][0] for name in record.dtype.names})
        self.step, self.view = jax.device_get((step, self.observe(step.snapshot)))
        self.units = Columns(*self.step.snapshot.units.T.tolist())
        return self.step

    def options(self, agent):
        return np.flatnonzero(self.view.avail_actions[agent]).tolist()


def test_a_melee_win_pays_20(tmp_path):
    units = ("Light", 0, 0, 0, 4), ("Heavy", 1, 1, 0, 4), ("Ranged", 1, 0, 1, 1)
    game = Game(write_map(tmp_path, *units), shuffle=False)
    assert game.options(0) == [WAIT, 6, 7]
    steps = [game.play(action) for action in (6, 7, 6)]
    assert [step.reward for step in steps] == pytest.approx([20 / 9, 30 / 9, 40 / 9 + 10])
    assert [step.snapshot.cycle for step in steps] == [5, 10, 15]
    assert [(step.terminated, step.won) for step in steps] == [(False, False)] * 2 + [(True, True)]


def test_the_lower_slot_gets_a_contested_cell_and_time_truncates(tmp_path):
    units = ("Light", 0, 0, 0, 4), ("Light", 0, 2, 0, 4), ("Heavy", 1, 3, 3, 4)
    game = Game(
        write_map(tmp_path, *units, walls="0000001000000000"), shuffle=False, cycle_limit=8, episode_limit=9
    )
    assert game.play(RIGHT, LEFT).snapshot.cycle == 4 and game.units.cycles_left[0] == 4
    assert (game.options(0), game.options(1)) == ([NO_OP], [WAIT, RIGHT])  # left is reserved, down is a wall
    step = game.play(NO_OP, WAIT)
    assert game.units.x[:2] == [1, 2] and step.truncated and not step.terminated


def test_harvesting_production_and_slots(tmp_path):
    units = ("Base", 0, 2, 0, 10), ("Worker", 0, 1, 0, 1), ("Resource", -1, 0, 0, 1, 2), ("Base", 1, 1, 1, 10)
    game = Game(write_map(tmp_path, *units, walls="0000000000000001"), slots=3)
    assert (game.options(0), game.options(1)) == ([NO_OP], [WAIT, HARVEST + 3, ATTACK_CELL + 19])
    assert game.view.alive.tolist() == [True, True, False] and game.view.is_first.all()
    assert game.play(NO_OP, HARVEST + 3, NO_OP).reward == 0
    before = game.view.obs[0]
    assert game.play(NO_OP, RETURN + 1, NO_OP).reward == 0.25
    assert (before[8], game.view.obs[0, 8]) == (0, pytest.approx(np.log(2) / 2))  # the stock
    walls = game.view.obs[0, 9:].reshape(7, 7, -1)[..., 0]
    assert np.argwhere(walls[3:, 1:5]).tolist() == [[3, 3]] and walls[:3].all()

    game.play(TRAIN_WORKER + 1, HARVEST + 3, NO_OP)
    game.play(NO_OP, RETURN + 1, NO_OP)
    while not game.view.alive[2]:
        step = game.play(NO_OP, WAIT, NO_OP)
    assert step.reward == 0.25 and game.view.is_first.tolist() == [False, False, True]
    assert step.snapshot.stock[0] == 1 and game.options(0) == [NO_OP]  # it has the money, but no slot


@pytest.mark.parametrize(
    ("name", "opponent"), [("melee8x8Mixed6", "randomBiasedAI"), ("basesWorkers8x8", "workerRushAI")]
)
def test_random_play_repeats_and_every_offered_action_is_carried_out(name, opponent, capfd):
    game = Game(f"microrts/{name}", opponent=opponent)

    def episode(seed):
        random, tables = np.random.default_rng(0), []
        game.reset(seed)
        while not (game.step.terminated or game.step.truncated):
            assert game.view.avail_actions.any(1).all() and game.view.avail_actions[:, 1].any()
            game.play(*(random.choice(game.options(i)) for i in range(game.env.spec.n_agents)))
            tables.append(game.step.snapshot.units.tobytes())
        return tables

    first, other = episode(1), episode(2)
    assert first == episode(1) and (first != other) == (opponent == "randomBiasedAI")
    assert not capfd.readouterr().err  # where the engine reports an order that it refuses


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</units>", "", "mismatched tag"),
        ('"Light"', '"Lite"', "nearest: Light"),
        ('x="1"', 'x="4"', "x of <rts.units.Unit> must be a whole number from 0 to 3"),
        ('x="1"', 'x="0"', "on a wall or another unit"),
        ("<terrain>0", "<terrain>", "4 x 4 digits"),
        ('player="1"', 'player="0"', "units of both players"),
    ],
)
def test_a_bad_map_is_named(tmp_path, old, new, message):
    write_map(tmp_path, ("Light", 0, 0, 0, 4), ("Heavy", 1, 1, 0, 4))
    (path := tmp_path / "my map.xml").write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        build(str(path), None, {})


def test_maps_are_read_as_people_save_them(tmp_path):
    text = (engine_folder() / "maps/8x8/melee8x8Mixed6.xml").read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "a.XML").write_text(text.replace("00000000", "00000000\n"), encoding, newline="\r\n")
        assert load_map(tmp_path / "a.XML").units == load_map("microrts/melee8x8Mixed6").units
    for name, options, message in [
        ("microrts/melee8x8mixed", {}, "nearest: microrts/melee8x8Mixed"),
        ("microrts/bases8x8", {"opponent": "rush"}, "unknown opponent"),
        ("absent.xml", {}, "No such file"),
    ]:
        with pytest.raises(InputError, match=message):
            build(name, None, options)


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_episodes():
    pool = {"games": 4, "workers": 2, "strict": False}
    config = resolve({"map": "microrts/melee8x8light4", "algo": "random", "batch_size_run": 1, "pool": pool})
    env = config.make_env()
    with open_pool(env, config.pool, 4, [0]) as pool:
        program = Program(Loop(env, config.algo, 4), [0])
        trainer = pool_trainer(program, pool, False)
        trainer.advance(1)
        trainer.source._request(np.array([True]))
        os.kill(pool._workers[0].link._process.pid, signal.SIGKILL)
        while not pool.restarts:
            tests = trainer.test()
    assert tests["count"][0] == 4 and tests["cycles"][0] > 4 * 200
    assert (
        trainer.source.counts(0)["restarts"] == 1 and 1 <= trainer.source.counts(0)["dropped_episodes"] <= 2
    )


@pytest.mark.slow
def test_a_users_map_trains_and_renders(tmp_path):
    units = ("Base", 0, 0, 0, 10), ("Worker", 0, 1, 0, 1), ("Worker", 1, 3, 3, 1)
    settings = {
        "env_args": {"slots": 3, "cycle_limit": 120},
        "rnn_hidden_dim": 8,
        "batch_size": 2,
        "batch_size_run": 2,
    }
    settings |= {"t_max": 200, "test_nepisode": 2, "out": tmp_path / "run", "progress": False}
    result = jaxmarl.train(write_map(tmp_path, *units, stock=2), "ippo", save_replay=True, **settings)
    assert result.metrics[-1]["updates"] > 1 and result.metrics[-1]["allies_mean"] > 2
    assert Image.open(tmp_path / "run" / "replay.gif").n_frames > 3
    (tmp_path / "my map.xml").unlink()
    loaded = jaxmarl.load(tmp_path / "run")
    assert "microrts/my map (against randomBiasedAI" in repr(loaded)
    loaded.policy().watch().save(tmp_path / "episode.gif")
    assert Image.open(tmp_path / "episode.gif").n_frames > 3


def test_a_melee_has_a_row_for_each_fighter():
    game = Game("microrts/melee8x8Mixed6")
    seen = entities_of(game.env.spec, game.view.obs, np.zeros(1), np.zeros(1))
    assert (seen.allies.shape[1:], seen.enemies.shape[1:]) == ((6, 12), (6, 12))
    itself = seen.allies[np.arange(6), np.arange(6)]
    assert itself[:, :3].tolist() == [[1, 0, 0]] * 6  # in sight, and at no distance
    np.testing.assert_array_equal(itself[:, 3:], seen.own[:, 2:11])
