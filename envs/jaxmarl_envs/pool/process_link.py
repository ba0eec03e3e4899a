"""A worker on this machine."""

import contextlib
import os
import pickle
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from typing import Any

# Not `multiprocessing`, whose children import the user's main script, and with it JAX.
_START = """import sys; sys.path[:] = sys.argv[4:]
from jaxmarl_envs.pool.worker import serve; serve(*map(int, sys.argv[1:3]), sys.argv[3])"""
_STALL_S = 10  # in the middle of a message


class ProcessLink:
    """The worker leads a process group, which holds its games. The group dies with this process.

    Its temporary files, such as the folder that pysc2 makes for a game, go into one folder that goes with it.
    """

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", _STALL_S, 0))
        self._lifeline, watched = socket.socketpair()
        self._folder = tempfile.mkdtemp(prefix="jaxmarl-")
        with theirs, watched:
            descriptors = theirs.fileno(), watched.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, descriptors), self._folder, *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                process_group=0,
                # A user's game must not take the GPU's memory.
                env={**os.environ, "JAX_PLATFORMS": "cpu", "TMPDIR": self._folder},
            )
        self.replies = Connection(ours.detach())

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # a dead or stuck worker shows when its reply is due
            self.replies.send_bytes(pickle.dumps(message))

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        self.replies.close()
        self._lifeline.close()
