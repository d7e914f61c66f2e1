"""Clients and servers tell each other their versions and abilities, and files of other formats are named as such."""

import ctypes
import ctypes.util
import select
import struct

import pytest

from cli.support import address, load
from harness import binary, wait_until
from harness.control import ATTACH, STATUS
from larderd.raw_client import RawClient
from larderd.support import refusal

HEADER = struct.Struct("<HHIQ")
ERASE, LOG_PURGE = 9, 10


def announcement(major, minor, patch, abilities=0):
    return major << 56 | minor << 48 | patch << 32 | abilities


def our_version(lab):
    return lab.run(binary("larderd"), "--version").stdout.split()[1]


def test_stats_shows_the_version_of_the_server_and_of_each_client(lab):
    lab.larderd()
    lab.resolver(lab.upstream())
    with RawClient(lab).attach(), RawClient(lab).attach(packet=HEADER.pack(1, ATTACH, 0, announcement(7, 8, 300))):
        stats = wait_until(lambda: (stats := lab.stats()) and len(stats["clients"]) == 3 and stats, "all to attach")
        assert stats["server_version"] == our_version(lab)
        assert sorted(client["version"] for client in stats["clients"]) == ["0.1.0", our_version(lab), "7.8.300"]
        assert "7.8.300" in lab.cli("stats").stdout


def test_only_a_client_that_announces_itself_gets_anything_new(lab):
    lab.larderd()
    later = HEADER.pack(1, ATTACH, 0, announcement(9, 0, 0, abilities=0xffffffff))
    with RawClient(lab).attach() as silent, RawClient(lab).attach(packet=later) as announced:
        _, failed, _, number = HEADER.unpack(announced.socket.recv(4096))
        assert (failed, number) == (0, announcement(*map(int, our_version(lab).split(".")), abilities=15))
        wait_until(lambda: len(lab.stats()["clients"]) == 2, "both to attach")
        assert select.select([silent.socket], [], [], 0)[0] == []

        silent.socket.send(HEADER.pack(1, STATUS, 0, 0))
        reply = silent.socket.recv(4096)
        assert HEADER.unpack_from(reply) == (1, 0, 0, 0) and len(reply) == HEADER.size + 2 * 64


@pytest.mark.parametrize("command", [ERASE, LOG_PURGE])
def test_a_list_that_is_cut_short_is_refused_whole(lab, command):
    lab.larderd()
    load(lab, [address("example.")])
    with RawClient(lab) as client:
        client.socket.send(HEADER.pack(1, command, 0, 0) + b"\x09\x00\x07exampleA" + b"\x09\x00\x07ex")
        assert "malformed" in client.last_error()
    assert lab.stats()["entries"] == 1


def with_version(content, version, checked_bytes):
    """Returns the same file, with another format version and a checksum to match."""
    xxh3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    checked = content[:8] + struct.pack("<I", version) + content[12:checked_bytes]
    return checked + struct.pack("<Q", xxh3(checked, ctypes.c_size_t(len(checked)))) + content[len(checked) + 8:]


@pytest.mark.parametrize("version, word", [(0, "older"), (2, "newer")])
@pytest.mark.parametrize("name, checked_bytes", [("arena", 56), ("snapshot", 56), ("snapshot.purges", -8)])
def test_a_file_of_another_format_is_not_called_damaged_and_is_left_alone(lab, name, checked_bytes, version, word):
    server = lab.larderd("--snapshot", lab.path / "snapshot")
    server.terminate()
    server.start()
    lab.cli("purge", "example")
    server.kill()
    path = (lab.cache_dir if name == "arena" else lab.path) / name
    other = with_version(path.read_bytes(), version, checked_bytes)
    path.write_bytes(other)
    line = refusal(lab, "--snapshot", lab.path / "snapshot")
    assert f"format {version}, {word} than" in line and "damaged" not in line
    assert path.read_bytes() == other
