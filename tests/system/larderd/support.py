"""What the tests of crashes, damage and bad clients share. A specimen is an entry whose value proves itself whole."""

import contextlib
import ctypes
import os
import re
import struct
from pathlib import Path

import pytest

from harness import BUILD, binary, run, unavailable

CLIENT = BUILD / "tests/bin/specimen_client"
SOAK_FACTOR = int(os.environ.get("LARDER_SOAK_FACTOR", 1))
soak_only = pytest.mark.skipif(SOAK_FACTOR == 1, reason="./dev soak runs it")


def fill(lab, count, first=0):
    lab.run(CLIENT, "fill", first, count)


def cached(lab, count, first=0):
    """How many of those specimens a reader finds. A wrong answer fails the test."""
    return int(lab.run(CLIENT, "count", first, count).stdout)


def hit(lab, count, first=0):
    """The same, and the hits count."""
    return int(lab.run(CLIENT, "hit", first, count).stdout)


class Workers:
    """Processes that rewrite and read specimens, and exit at the first answer that is wrong, old or lost."""

    def __init__(self, lab, specimens, seats=2, has_room=True):
        self._ledger = lab.path / "ledger"
        self._ledger.write_bytes(bytes(8 * (seats + specimens)))
        self.processes = [lab.start(CLIENT, "work", self._ledger, seat, seats, int(has_room)) for seat in range(seats)]

    def lookups(self, seat):
        with self._ledger.open("rb") as ledger:
            return struct.unpack("Q", os.pread(ledger.fileno(), 8, 8 * seat))[0]

    def stored(self):
        """The number of inserts that the server has acknowledged."""
        return sum(memoryview(self._ledger.read_bytes()).cast("Q")[len(self.processes):])

    def see_read(self, but=()):
        for seat, process in enumerate(self.processes):
            if process not in but:
                before = self.lookups(seat)
                process.wait_until(lambda: self.lookups(seat) > before, "to go on reading")

    def see_write(self):
        before = self.stored()
        self.processes[0].wait_until(lambda: self.stored() > before + 500, "to go on storing")

    def finish(self):
        self.see_write()
        self.see_read()
        for process in self.processes:
            assert process.terminate() == 0, process.log


def reboot(lab, server):
    """What a power cut does to the cache."""
    server.kill()
    (lab.cache_dir / "arena").unlink()
    return server.restart()


def refusal(lab, *flags, prefix=()):
    """The one line with which larderd refuses to start."""
    result = lab.run(*prefix, binary("larderd"), *flags, check=False)
    assert result.returncode == 1 and result.stderr.count("\n") == 1, result
    return result.stderr


def overwrite(path, position, data):
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(data)


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def rings(process):
    return Path(f"/proc/{process.pid}/maps").read_text().count("larder-ring")


def private_kib(process):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def cpu_seconds(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


@contextlib.contextmanager
def mounted(path, kind, options):
    """A file system that only this process and its children see."""
    new_mounts = 0x20000
    if ctypes.CDLL(None, use_errno=True).unshare(new_mounts) != 0:
        unavailable(f"cannot make a mount namespace: {os.strerror(ctypes.get_errno())}")
    run("mount", "--make-rprivate", "/")
    Path(path).mkdir(exist_ok=True)
    run("mount", "-t", kind, "-o", f"mode=750,{options}", "none", path)
    try:
        yield Path(path)
    finally:
        run("umount", "--lazy", path)
