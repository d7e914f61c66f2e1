#!/usr/bin/python3
"""Runs a command, and holds its threads up at random, as a crowded machine would.

A test that passes only while every thread is punctual fails here in a few runs, and not once in a hundred elsewhere.
"""

import argparse
import contextlib
import ctypes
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


def threads_below(pid):
    """Yields the threads under `pid`, except paused ones and strace's: a thread can have only one tracer."""
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            status = (task / "status").read_bytes()
            if status.startswith(b"Name:\tstrace\n"):
                return
            if b"\nState:\tT" not in status:
                yield int(task.name)
            for child in (task / "children").read_text().split():
                yield from threads_below(child)


def hold(thread):
    """Stops a thread with ptrace, since the tests use SIGSTOP themselves."""
    return _libc.ptrace(PTRACE_SEIZE, thread, 0, 0) == 0 and _libc.ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0


def release(thread):
    """Lets a held thread go. Returns False if it has not stopped yet, since only a stopped one can be detached."""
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
    parser.add_argument("--longest", type=float, default=0.5, help="the longest stall, in seconds [0.5]")
    parser.add_argument("--rate", type=float, default=4, help="stalls a second for each thread [4]")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command, such as: ./dev test -L system")

    os.environ["LSAN_OPTIONS"] = "detect_leaks=0"  # LeakSanitizer needs ptrace for itself.
    held_until = {}
    with subprocess.Popen(options.command) as command:
        while command.poll() is None:
            time.sleep(TICK)
            now = time.monotonic()
            for thread in set(threads_below(command.pid)) - {command.pid, *held_until}:
                if random.random() < options.rate * TICK and hold(thread):
                    held_until[thread] = now + SHORTEST_STALL * (options.longest / SHORTEST_STALL) ** random.random()
            held_until = {thread: end for thread, end in held_until.items() if now < end or not release(thread)}
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
