"""A change of size, by `larder resize` and by a restart."""

import os

import pytest

from cli.support import address, load, numbered
from harness import wait_until
from larderd.support import Workers, cached, fill, hit, mounted
from resolver.support import dnsperf, perf_result, unused_address


def by_command(lab, server, size):
    lab.cli("resize", f"{size}M")
    assert lab.stats()["arena_bytes"] == size << 20
    return server


def by_restart(lab, server, size):
    server.kill()
    server = lab.larderd(size=f"{size}M")
    assert lab.stats()["arena_bytes"] == size << 20
    return server


each_way = pytest.mark.parametrize("resize", [by_command, by_restart])


@each_way
def test_growing_a_full_arena_by_the_least_step_keeps_everything(lab, resize):
    server = lab.larderd()
    fill(lab, 150_000)
    before = cached(lab, 150_000)
    assert before < 150_000
    resize(lab, server, 10)
    assert cached(lab, 150_000) == before
    lab.cli("verify")


def test_expired_entries_that_are_left_behind_do_not_count_as_evicted(lab):
    lab.larderd()
    load(lab, numbered(address("000000.example.", ttl=3600), 30) + numbered(address("000000.test.", ttl=2), 20))
    wait_until(lambda: lab.cli("get", "000019.test", check=False).returncode == 1, "the short TTLs to run out")
    lab.cli("resize", "10M")
    stats = lab.stats()
    assert (stats["entries"], stats["expirations"], stats["evictions"]) == (30, stats["inserts"] - 30, 0)


@each_way
def test_shrinking_keeps_the_hottest(lab, resize):
    server = lab.larderd(size="24M")
    fill(lab, 200_000)
    hit(lab, 150_000)  # These are more entries than will fit.
    for _ in range(12):
        hit(lab, 5000, first=70_000)
    resize(lab, server, 8)
    assert cached(lab, 5000, first=70_000) >= 4990
    assert cached(lab, 150_000) > 85_000
    assert cached(lab, 50_000, first=150_000) == 0
    lab.cli("verify")


@each_way
def test_clients_at_work_lose_nothing_and_let_go_of_the_old_arena(lab, resize):
    server = lab.larderd()
    workers = Workers(lab, 30_000)
    for size in 16, 8, 12, 8:
        workers.wait_for_writes()
        server = resize(lab, server, size)
    workers.wait_for_reads()
    for process in server, *workers.processes:
        wait_until(lambda: "arena (deleted)" not in open(f"/proc/{process.pid}/maps").read(), "the old arena to go")
    workers.finish()


def test_no_query_fails(lab):
    server = lab.larderd()
    load(lab, numbered(address("000000.example.", ttl=3600), 5000))
    resolver = lab.resolver(unused_address(), workers=2)
    perf = dnsperf(lab, resolver, [f"{number:06}.example" for number in range(5000)], "-l", 300, "-Q", 10_000)
    for resize, size in (by_command, 16), (by_command, 8), (by_restart, 12), (by_restart, 8), (by_command, 10):
        hits = lab.stats()["hits"]
        wait_until(lambda: lab.stats()["hits"] > hits + 100, "more hits")
        server = resize(lab, server, size)
    perf.signal(2)
    assert list(perf_result(perf)) == ["NOERROR"]
    assert lab.stats()["misses"] == 0


def test_without_room_for_both_arenas_the_old_one_serves_on(lab):
    with mounted(lab.cache_dir, "tmpfs", "size=20M"):
        server = lab.larderd()
        fill(lab, 1000)
        result = lab.cli("resize", "16M", check=False)
        assert result.returncode == 2 and "has 12 MiB free" in result.stderr
        server.kill()
        assert "keeping the old size" in lab.larderd(size="16M").log
        assert cached(lab, 1000) == 1000
        assert sorted(os.listdir(lab.cache_dir)) == ["arena", "control", "lock"]
