"""What the tests of crashes, damage and bad clients share. Their entries are numbered, and a reader can check each."""

import contextlib
import ctypes
import os
import re
import struct
from pathlib import Path

import pytest

from harness import BUILD, binary, run, unavailable

CLIENT = BUILD / "tests/bin/checking_client"
SOAK_FACTOR = int(os.environ.get("LARDER_SOAK_FACTOR", 1))
soak_only = pytest.mark.skipif(SOAK_FACTOR == 1, reason="./dev soak runs it")


def fill(lab, count, first=0):
    lab.run(CLIENT, "fill", first, count)


def cached(lab, count, first=0):
    """Returns how many of those entries a reader finds. A wrong value fails the test."""
    return int(lab.run(CLIENT, "count", first, count).stdout)


def hit(lab, count, first=0):
    """Like cached(), but the lookups count as hits, which protects the entries from eviction."""
    return int(lab.run(CLIENT, "hit", first, count).stdout)


class Workers:
    """Processes that rewrite and read entries, and exit at the first answer that is wrong, old or lost."""

    def __init__(self, lab, entries, count=2, has_room=True):
        self._progress_file = lab.path / "progress"
        self._progress_file.write_bytes(bytes(8 * (count + entries)))
        self.processes = [lab.start(CLIENT, "work", self._progress_file, index, count, int(has_room))
                          for index in range(count)]

    def lookups(self, index):
        with self._progress_file.open("rb") as progress:
            return struct.unpack("Q", os.pread(progress.fileno(), 8, 8 * index))[0]

    def stored(self):
        """Returns the number of inserts that the server has acknowledged."""
        return sum(memoryview(self._progress_file.read_bytes()).cast("Q")[len(self.processes):])

    def wait_for_reads(self, but=()):
        for index, process in enumerate(self.processes):
            if process not in but:
                before = self.lookups(index)
                process.wait_until(lambda: self.lookups(index) > before, "to go on reading")

    def wait_for_writes(self):
        before = self.stored()
        self.processes[0].wait_until(lambda: self.stored() > before + 500, "to go on storing")

    def finish(self):
        self.wait_for_writes()
        self.wait_for_reads()
        for process in self.processes:
            assert process.terminate() == 0, process.log


def reboot(lab, server):
    """Does to the cache what a power cut does, and starts larderd again."""
    server.kill()
    (lab.cache_dir / "arena").unlink()
    return server.restart()


def refusal(lab, *flags, prefix=()):
    """Returns the one line with which larderd refuses to start."""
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
    """Provides a file system that only this process and its children see."""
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
