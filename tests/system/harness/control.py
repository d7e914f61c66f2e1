"""larderd's control socket."""

import contextlib
import socket
import struct

from .environment import DEADLINE_SECONDS
from .process import is_paused

ATTACH, WAKE, STATUS, PURGE = 1, 2, 3, 4


def request(command):
    return struct.pack("<HHIQ", 1, command, 0, 0)


def let_larderd_catch_up(cache_dir):
    """Waits until it has read what its clients have just queued. False, at once, if it is absent or paused."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.settimeout(DEADLINE_SECONDS)
        with contextlib.suppress(FileNotFoundError, ConnectionError, BlockingIOError):
            control.connect(f"{cache_dir}/control")
            (pid,) = struct.unpack("i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
            if is_paused(pid):
                return False
            for _ in range(2):  # Every ring has a turn between two requests.
                control.send(request(STATUS))
                control.recv(1)
            return True
    return False
