"""Runs a command, and holds its processes up at random, as a crowded machine would.

A test that passes only while every process is punctual fails here in a few runs, and not once in a hundred elsewhere.
"""

import argparse
import contextlib
import ctypes
import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path

TICK = 0.02
SHORTEST_STALL = 0.02
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000

_libc = ctypes.CDLL(None)
_libc.ptrace.argtypes = [ctypes.c_long] * 4


def threads_of(pid):
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def descendants(pid):
    """Less strace and what it runs, since a process can have only one tracer."""
    for thread in threads_of(pid):
        with contextlib.suppress(OSError):
            for child in map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split()):
                if Path(f"/proc/{child}/comm").read_text() != "strace\n":
                    yield child
                    yield from descendants(child)


def is_paused(pid):
    with contextlib.suppress(OSError):
        return b"\nState:\tT" in Path(f"/proc/{pid}/status").read_bytes()


class Stall:
    """By ptrace and not by SIGSTOP, which the tests use themselves."""

    def __init__(self, pid, seconds):
        self.ends_at = time.monotonic() + seconds
        self._threads = [thread for thread in threads_of(pid) if _libc.ptrace(PTRACE_SEIZE, thread, 0, 0) == 0]
        for thread in self._threads:
            _libc.ptrace(PTRACE_INTERRUPT, thread, 0, 0)

    def end(self):
        """False while a thread has yet to stop, since only a stopped one can be let go."""
        self._threads = [thread for thread in self._threads if not self._release(thread)]
        return not self._threads

    @staticmethod
    def _release(thread):
        try:
            changed, status = os.waitpid(thread, os.WNOHANG | WAIT_FOR_THREADS)
        except ChildProcessError:
            return True
        if not changed or not os.WIFSTOPPED(status):
            return bool(changed)
        signal_on_its_way = 0 if status >> 16 else os.WSTOPSIG(status)
        return _libc.ptrace(PTRACE_DETACH, thread, 0, signal_on_its_way) == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--longest", type=float, default=0.3, help="the longest stall, in seconds")
    parser.add_argument("--rate", type=float, default=2, help="stalls a second for each process")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()

    stalls = {}
    with subprocess.Popen(options.command) as command:
        while command.poll() is None:
            time.sleep(TICK)
            now = time.monotonic()
            for pid in descendants(command.pid):
                if pid not in stalls and random.random() < options.rate * TICK and not is_paused(pid):
                    seconds = math.exp(random.uniform(math.log(SHORTEST_STALL), math.log(options.longest)))
                    stalls[pid] = Stall(pid, seconds)
            stalls = {pid: stall for pid, stall in stalls.items() if now < stall.ends_at or not stall.end()}
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
