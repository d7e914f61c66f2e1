"""larderd's control socket."""

import contextlib
import select
import socket
import struct

from bench.lab.environment import wait_until
from bench.lab.process import is_paused

ATTACH, WAKE, STATUS, PURGE = 1, 2, 3, 4


def request(command):
    return struct.pack("<HHIQ", 1, command, 0, 0)


def let_larderd_catch_up(cache_dir):
    """Waits until larderd has read what its clients have queued. Returns False at once if it is absent or paused."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as control:
        with contextlib.suppress(FileNotFoundError, ConnectionError, BlockingIOError):
            control.connect(f"{cache_dir}/control")
            (pid,) = struct.unpack("i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
            for _ in range(2):  # larderd reads every ring between two requests.
                control.send(request(STATUS))
                wait_until(lambda: is_paused(pid) or select.select([control], [], [], 0.1)[0], "larderd to reply")
                control.recv(1)  # This raises BlockingIOError if larderd is paused.
            return True
    return False
