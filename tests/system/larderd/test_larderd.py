"""larderd's start: huge pages, and one line with the cause and the remedy for whatever it refuses."""

import os
import socket

import pytest

from harness import binary, unavailable

MIB = 1 << 20


def refusal(lab, *flags, code=1, wrapper=()):
    result = lab.run(*wrapper, binary("larderd"), *flags, check=False)
    assert result.returncode == code, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def kernel_collapses_shared_memory():
    version = tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2])
    try:
        with open("/sys/kernel/mm/transparent_hugepage/shmem_enabled") as setting:
            return version >= (6, 1) and "[deny]" not in setting.read()
    except FileNotFoundError:
        return False


@pytest.mark.skipif(not kernel_collapses_shared_memory(), reason="needs Linux 6.1 with transparent huge pages")
def test_plain_dev_shm_gives_huge_pages_that_readers_map_too(lab):
    server = lab.larderd("--hugepages", "require", size="16M")
    assert lab.stats()["hugepage_bytes"] == lab.stats()["arena_bytes"] == 16 * MIB
    server.kill()
    assert lab.stats()["hugepage_bytes"] == 16 * MIB


def test_without_huge_pages_it_says_why_and_require_fails(lab):
    # The setting is inherited, and makes the kernel refuse this process any transparent huge page.
    without = ["/usr/bin/python3", "-c",
               "import ctypes, os, sys; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"]
    assert "--hugepages require, but 0 B of" in refusal(lab, "--size", "8M", "--hugepages", "require", wrapper=without)
    assert os.listdir(lab.cache_dir) == ["lock"]

    server = lab.start(*without, binary("larderd"), "--size", "8M")
    server.wait_for_log("ready")
    assert "is on huge pages: the kernel" in server.log


@pytest.mark.parametrize("flags, words", [
    (["--size", "lots"], "512M, 1.5GiB or 2g"),
    (["--size", "1M"], "from 8M to 64G"),
    (["--size", "1T"], "from 8M to 64G"),
    (["--hugepages", "yes"], "auto, require or off"),
    (["--metrics", "9153"], "127.0.0.1:5353"),
    (["--group", "no-such-group"], "no group 'no-such-group'"),
    (["--sizes", "8M"], "larderd --help"),
])
def test_a_bad_flag_is_named(lab, flags, words):
    assert words in refusal(lab, *flags, code=2)


def test_a_second_server_names_the_first(lab):
    first = lab.larderd()
    assert f"(process {first.pid}) is already running" in refusal(lab, "--size", "16M")
    assert lab.stats()["arena_bytes"] == 8 * MIB


def test_a_metrics_port_in_use_is_named(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another port" in refusal(lab, "--metrics", f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize("spoil, words", [
    (lambda arena: arena[:3 * MIB], "is truncated"),
    (lambda arena: b"", "is truncated"),
    (lambda arena: b"someone else's file\n" * 1000, "is not a larder arena"),
    (lambda arena: arena[:8] + b"\2" + arena[9:], "format 2, newer"),
])
def test_an_arena_that_cannot_be_used_is_refused_and_left_alone(lab, spoil, words):
    lab.larderd().terminate()
    path = lab.cache_dir / "arena"
    spoiled = spoil(path.read_bytes())
    path.write_bytes(spoiled)
    assert words in refusal(lab)
    assert words in lab.cli("stats", check=False).stderr
    assert path.read_bytes() == spoiled


def test_a_small_dev_shm_gets_its_size_and_the_remedy(lab):
    small = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64M none /dev/shm && exec "$@"', "sh"]
    if lab.run(*small, "true", check=False).returncode != 0:
        unavailable("needs user namespaces")
    line = refusal(lab, wrapper=small)
    assert "arena of 256 MiB" in line and "64 MiB free" in line and "--shm-size" in line


def test_an_unsafe_directory_is_refused(lab):
    (lab.path / "link").symlink_to(lab.cache_dir)
    assert "is a symlink" in refusal(lab, "--dir", f"{lab.path}/link/")
    lab.cache_dir.chmod(0o777)
    assert "writable by others" in refusal(lab)


def test_files_have_their_modes_in_a_directory_of_any_depth(lab):
    deep = lab.cache_dir / ("d" * 100) / "cache"
    lab.larderd("--dir", deep)
    modes = {path.name: path.stat().st_mode & 0o777 for path in [deep, *deep.iterdir()]}
    assert modes == {"cache": 0o750, "arena": 0o640, "control": 0o660, "lock": 0o600}
    lab.cli("purge", "example.com", "--dir", deep)
