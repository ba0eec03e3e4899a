"""Stands in for StarCraft II's executable. It speaks the game's protocol, and `physics.py` moves its units.

It is as awkward as the game: lists change their order, each respawn has new tags, and units appear late.
Even seeds get the old pathing format. SIGUSR1 garbles an answer, each time in the next of `GARBAGE`'s ways.
On SMACv2's map it makes no units until it is asked to.
A game ends at loop 2^19. A file `first_loop` in its folder makes each game begin at that loop.
It writes each request to `requests` in its folder.
"""

import argparse
import base64
import hashlib
import itertools
import random
import re
import signal
import socket
from multiprocessing.connection import Client
from pathlib import Path

import numpy as np

from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

load_messages()
from s2clientprotocol import sc2api_pb2 as api  # noqa: E402

GARBAGE = ("bytes", "empty", "nan", "ended")
FIRST_OWN_TYPE = 1970
OWN_KINDS = [kind for name, kind in KIND.items() if name != "spine_crawler"]


def messages(connection):
    """The payloads of a websocket, whatever its frames claim to hold."""
    stream, header = connection.makefile("rb"), b""
    while not header.endswith(b"\r\n\r\n"):
        header += (line := stream.readline())
        if not line:
            return
    key = re.search(rb"(?i)Sec-WebSocket-Key: (\S+)", header)[1] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = base64.b64encode(hashlib.sha1(key).digest())
    connection.sendall(
        b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n"
        % accept
    )
    while (start := stream.read(2)) and start[0] & 15 != 8:
        size = start[1] & 127
        size = size if size < 126 else int.from_bytes(stream.read(2 if size == 126 else 8))
        mask, payload = (np.frombuffer(stream.read(count), np.uint8) for count in (4, size))
        yield (payload ^ np.resize(mask, size)).tobytes()


def summary(kind, request):
    """As SMACv2's recordings name a request."""
    if kind == "debug":
        command = request.debug[0].WhichOneof("command")
        return f"debug:{command}" + f"*{len(request.debug)}" * (command == "create_unit")
    return f"step:{request.count}" if kind == "step" else kind


class Game:
    def __init__(self, folder):
        self.folder, self.status, self.garbles = folder, api.launched, False
        self.physics = Client((folder / "physics").read_text())

    def ask(self, *question):
        self.physics.send(question)
        return self.physics.recv()

    def answer(self, request):
        kind = request.WhichOneof("request")
        with (self.folder / "requests").open("a") as log:
            print(summary(kind, getattr(request, kind)), file=log)
        response = api.Response(id=request.id)
        getattr(response, kind).SetInParent()
        getattr(self, kind)(getattr(request, kind), getattr(response, kind))
        response.status = self.status
        if self.garbles and kind == "observation" and self.listed():
            return self.garbled(response)
        return response.SerializeToString()

    def garbled(self, response):
        kind = next(kind for kind in GARBAGE if not (self.folder / f"garbled_{kind}").exists())
        (self.folder / f"garbled_{kind}").touch()
        self.garbles = False
        if kind == "empty":
            response.observation.observation.Clear()
        elif kind == "nan":
            for unit in response.observation.observation.raw_data.units:
                unit.pos.x = float("nan")
        elif kind == "ended":
            response.status = api.ended
        return self.random.randbytes(200) if kind == "bytes" else response.SerializeToString()

    def ping(self, _, response):
        response.game_version, response.base_build = "stand-in", 75689

    def create_game(self, request, _):
        assert not request.realtime and [p.type for p in request.player_setup] == [
            api.Participant,
            api.Computer,
        ]
        self.seed, self.random, self.status = (
            request.random_seed,
            random.Random(request.random_seed),
            api.init_game,
        )
        self.map = self.ask(
            "create", request.local_map.map_data, self.seed, request.player_setup[1].difficulty
        )

    def join_game(self, request, _):
        assert request.options.raw
        self.status, self.episodes = api.in_game, itertools.count()
        self.loop = int(file.read_text()) if (file := self.folder / "first_loop").exists() else 0
        self.units, self.to_create, self.fresh = [], [], True
        if "is_empty" not in self.map:
            self.respawn("spawn", self.seed + next(self.episodes))

    def respawn(self, *question):
        self.units, self.orders = self.ask(*question), {}
        self.tags = self.random.sample(range(2**32, 2**33), len(self.units))
        self.appears = [self.loop + self.random.randrange(5) for _ in self.tags]
        self.fresh = True

    def create(self):
        """The units appear at once. With a file `loses_a_unit` in the folder, one fails to, once."""
        self.respawn("place", *zip(*self.to_create, strict=True))
        self.appears, self.to_create = [self.loop] * len(self.tags), []
        if (marker := self.folder / "loses_a_unit").exists():
            marker.unlink()
            self.units[0]["health"] = 0

    def data(self, _, response):
        for type_id in range(FIRST_OWN_TYPE + len(OWN_KINDS)):
            response.units.add(unit_id=type_id)

    def game_info(self, _, response):
        start, walkable = response.start_raw, self.map["walkable"].T
        start.map_size.x = start.map_size.y = len(walkable)
        area = start.playable_area
        area.p0.x, area.p0.y, area.p1.x, area.p1.y = 2, 2, 30, 30
        start.pathing_grid.bits_per_pixel = 1 if self.seed % 2 else 8
        pixels = np.packbits(walkable) if self.seed % 2 else np.uint8(255) * ~walkable[::-1]
        start.pathing_grid.data = pixels.tobytes()
        start.terrain_height.data = (self.map["height"].T[::-1] * 255).astype(np.uint8).tobytes()

    def listed(self):
        return [i for i, unit in enumerate(self.units) if unit["health"] > 0 and self.appears[i] <= self.loop]

    def observation(self, _, response):
        response.observation.game_loop, listed = self.loop, self.listed()
        self.random.shuffle(listed)
        if self.fresh:  # the simulator has drawn the order of the enemy's slots already
            enemies = iter(sorted(i for i in listed if self.units[i]["owner"] == 2))
            listed = [next(enemies) if self.units[i]["owner"] == 2 else i for i in listed]
        response.observation.raw_data.units.add(tag=1, owner=16, unit_type=341, health=500)  # minerals
        for i in listed:
            fields = dict(self.units[i])
            kind, stock_type = fields.pop("kind"), fields.pop("stock_type")
            fields["unit_type"] = (
                FIRST_OWN_TYPE + OWN_KINDS.index(kind) if fields["owner"] == 1 else stock_type
            )
            response.observation.raw_data.units.add(tag=self.tags[i], **fields)

    def action(self, request, _):
        self.fresh = False
        for command in (action.action_raw.unit_command for action in request.actions):
            target = self.tags.index(command.target_unit_tag) if command.target_unit_tag else -1
            point = command.target_world_space_pos
            self.orders[self.tags.index(command.unit_tags[0])] = command.ability_id, target, point.x, point.y

    def step(self, request, _):
        self.loop += request.count
        if self.loop >= 2**19:
            self.status = api.ended
        if not self.fresh and self.listed():
            killed = [unit["health"] == 0 for unit in self.units]
            self.units, self.orders = self.ask("run", self.orders, request.count, killed), {}
        if self.to_create:
            self.create()
        elif "is_empty" not in self.map and not any(unit["health"] > 0 for unit in self.units):
            self.respawn("spawn", self.seed + next(self.episodes))

    def debug(self, request, _):
        for tag in request.debug[0].kill_unit.tag:
            self.units[self.tags.index(tag)]["health"] = 0
        for unit in (command.create_unit for command in request.debug if command.HasField("create_unit")):
            if unit.owner == 1:
                kind = OWN_KINDS[unit.unit_type - FIRST_OWN_TYPE]
            else:
                kind = [each.type_id for each in UNIT_TYPES].index(unit.unit_type)
            self.to_create += [(kind, unit.pos.x, unit.pos.y)] * unit.quantity

    def save_replay(self, _, response):
        response.data = b"replay of seed %d" % self.seed

    def quit(self, *_):
        raise SystemExit


def main():
    parser = argparse.ArgumentParser()
    for name in ("listen", "port", "dataDir", "tempDir", "dataVersion"):
        parser.add_argument(f"-{name}")
    options = parser.parse_args()
    game = Game(Path(options.dataDir))
    signal.signal(signal.SIGUSR1, lambda *_: setattr(game, "garbles", True))
    with socket.create_server((options.listen, int(options.port))) as server:
        while True:
            with server.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for payload in messages(connection):
                    reply = game.answer(api.Request.FromString(payload))
                    size = bytes([len(reply)]) if len(reply) < 126 else b"\x7e" + len(reply).to_bytes(2)
                    connection.sendall(b"\x82" + size + reply)
