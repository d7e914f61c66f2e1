"""Whatever happens to the files of the cache directory, an arena has one writer, and that writer can be reached."""

import contextlib
import fcntl
import os

import pytest

from cli.support import address, load, questions
from harness import rdata, wait_until
from larderd.support import refusal


def remove(path):
    path.unlink()


def replace(path):
    path.with_name("other").touch()
    path.with_name("other").rename(path)


@contextlib.contextmanager
def every_lock_of_a_reader(lab):
    with contextlib.ExitStack() as stack:
        for path in lab.cache_dir, lab.cache_dir / "arena":
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            fcntl.lockf(descriptor, fcntl.LOCK_SH)
        yield


def check_second_server_is_refused(lab, server, spoil):
    server.pause()  # Otherwise it would soon put its files back.
    for name in "lock", "control":
        spoil(lab.cache_dir / name)
    assert "another larderd is already running" in refusal(lab)
    server.resume()
    server.wait_for_log("control' was removed or replaced; made it again")
    load(lab, [address("after.example.")])
    assert "after.example. A" in questions(lab)
    assert f"(process {server.pid}) is already running" in refusal(lab)


@pytest.mark.parametrize("spoil", [remove, replace])
def test_a_second_server_is_refused_without_the_lock_file(lab, spoil):
    check_second_server_is_refused(lab, lab.larderd(), spoil)


def test_that_holds_for_the_arena_that_a_resize_made(lab):
    server = lab.larderd()
    lab.cli("resize", "10M")
    check_second_server_is_refused(lab, server, remove)


def test_a_reader_can_neither_hold_up_a_restart_nor_let_a_second_server_in(lab):
    server = lab.larderd()
    server.kill()
    with every_lock_of_a_reader(lab):
        check_second_server_is_refused(lab, server.start(), remove)


def test_the_server_holds_a_write_lock_on_the_arena_for_file_systems_without_leases(lab):
    lab.larderd()
    with open(lab.cache_dir / "arena", "rb") as arena, pytest.raises(BlockingIOError):
        fcntl.lockf(arena, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_a_link_to_the_arena_in_another_directory_gets_no_second_writer(lab):
    lab.larderd()
    other = lab.new_cache_dir()
    os.link(lab.cache_dir / "arena", other / "arena")
    assert "has a writer" in refusal(lab, "--dir", other)


def test_a_server_whose_arena_is_removed_takes_it_from_its_readers_and_stops(lab):
    server = lab.larderd()
    load(lab, [address("www.example.", "192.0.2.66")])
    resolver = lab.resolver(lab.upstream())
    assert rdata(resolver.ask("www.example.")) == ["192.0.2.66"]
    (lab.cache_dir / "arena").unlink()
    assert server.wait() == 1 and "was removed or replaced" in server.log
    assert rdata(resolver.ask("www.example.")) == ["192.0.2.1"]


def test_a_server_whose_whole_directory_is_replaced_leaves_its_successor_alone(lab):
    first = lab.larderd("--snapshot", lab.path / "snapshot")
    load(lab, [address("old.example.")])
    first.pause()
    for path in lab.cache_dir.iterdir():
        path.unlink()
    lab.larderd()
    first.resume()
    assert first.wait() == 1
    assert not (lab.path / "snapshot").exists()
    wait_until(lambda: lab.stats()["server"], "the second server to answer")
    load(lab, [address("new.example.")])
    assert questions(lab) == ["new.example. A"]
