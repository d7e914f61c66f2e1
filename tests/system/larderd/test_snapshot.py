"""Snapshots, by the larder command and by larderd."""

import os
import time

import pytest

from cli.support import address, load, objects
from harness import binary, require, wait_until
from larderd.support import Workers, cached, fill, hit, mounted, overwrite, reboot, refusal

ENTRIES = 20_000


@pytest.fixture
def file(lab):
    return lab.path / "snapshot"


def test_a_snapshot_restores_into_an_arena_of_another_size_with_its_ttls_aged(lab, file):
    server = lab.larderd(size="16M")
    fill(lab, ENTRIES)
    load(lab, [address("long.example.", ttl=300), address("short.example.", ttl=2)])
    lab.cli("snapshot", file)
    server.kill()
    (lab.cache_dir / "arena").unlink()
    time.sleep(2)

    lab.larderd(size="8M")
    assert objects(lab, "restore", file)[0]["entries"] == ENTRIES + 1
    assert cached(lab, ENTRIES) == ENTRIES
    assert 200 < objects(lab, "get", "long.example")[0]["answer"][0]["ttl"] <= 298
    assert lab.cli("get", "short.example", check=False).returncode == 1


def test_sigterm_writes_the_snapshot_and_a_smaller_arena_takes_its_hot_entries(lab, file):
    server = lab.larderd("--snapshot", file, size="24M")
    fill(lab, 200_000)
    hit(lab, ENTRIES)
    assert server.terminate() == 0
    (lab.cache_dir / "arena").unlink()
    lab.larderd("--snapshot", file, size="8M")
    assert cached(lab, ENTRIES) == ENTRIES
    assert 60_000 < cached(lab, 200_000) < 150_000


def test_it_is_written_at_intervals_while_hits_and_inserts_go_on(lab, file):
    server = lab.larderd("--snapshot", file, "--snapshot-interval", "1s")
    fill(lab, ENTRIES, first=ENTRIES)
    workers = Workers(lab, ENTRIES, count=1)
    filled_at = time.time()
    wait_until(lambda: file.exists() and file.stat().st_mtime > filled_at + 1, "a snapshot that began after the fill")
    workers.finish()
    reboot(lab, server)
    assert cached(lab, ENTRIES, first=ENTRIES) == ENTRIES and cached(lab, ENTRIES) > 0


def test_an_arena_that_survived_wins_over_the_snapshot(lab, file):
    server = lab.larderd("--snapshot", file)
    load(lab, [address("www.example.", "192.0.2.1")])
    server.terminate()
    server.start()
    load(lab, [address("www.example.", "192.0.2.2")])
    assert "restored" not in server.restart().log
    assert "192.0.2.2" in lab.cli("get", "www.example").stdout


@pytest.mark.parametrize("spoil, words, least", [
    (lambda file: os.truncate(file, file.stat().st_size // 2), "cut short", ENTRIES // 2 - 1000),
    (lambda file: overwrite(file, 500_000, bytes(100)), f"of {ENTRIES} entries are lost", ENTRIES - 1000),
    (lambda file: overwrite(file, 0, bytes(4096)), "spare copy", ENTRIES - 1000),
    (lambda file: os.truncate(file, 0), "all of it is lost", 0),
], ids=["cut", "damaged", "headless", "empty"])
def test_a_spoilt_file_gives_its_good_blocks_and_says_what_was_lost(lab, file, spoil, words, least):
    server = lab.larderd("--snapshot", file)
    fill(lab, ENTRIES)
    server.terminate()
    spoil(file)
    assert words in reboot(lab, server).log
    assert least <= cached(lab, ENTRIES) < ENTRIES
    result = lab.cli("restore", file, check=False)
    assert result.returncode == 1 and words in result.stderr


@pytest.mark.parametrize("position, words", [(8, "format 2, newer"), (0, "not a larder snapshot")])
def test_a_newer_or_foreign_file_is_refused_and_left_untouched(lab, file, position, words):
    server = lab.larderd("--snapshot", file)
    server.terminate()
    os.truncate(file, 100)
    overwrite(file, position, b"\2")
    before = file.read_bytes()
    assert words in refusal(lab, "--snapshot", file)
    assert file.read_bytes() == before


def test_a_full_disk_keeps_the_previous_snapshot(lab):
    with mounted(lab.path / "disk", "tmpfs", "size=1M") as disk:
        file = disk / "snapshot"
        server = lab.larderd("--snapshot", file, "--snapshot-interval", "1s")
        fill(lab, 1000)
        lab.cli("snapshot", file)
        fill(lab, ENTRIES)
        server.wait_for_log("snapshot failed: .*No space left")
        previous = file.read_bytes()
        result = lab.cli("snapshot", file, check=False)
        assert result.returncode == 2 and "left as it was: No space left" in result.stderr
        assert server.terminate() == 1
        assert file.read_bytes() == previous and os.listdir(disk) == ["snapshot"]
        assert "lost" not in reboot(lab, server).log
        assert cached(lab, 1000) == 1000


def test_a_writer_that_is_killed_leaves_the_previous_snapshot_whole(lab, file):
    lab.larderd()
    fill(lab, ENTRIES)
    lab.cli("snapshot", file)
    previous = file.read_bytes()
    for call in "write:when=5", "fsync":
        result = lab.run(require("strace"), "-o", "/dev/null", "-e", f"inject={call}:signal=KILL", binary("larder"),
                         "snapshot", file, check=False)
        assert result.returncode == -9
        assert file.read_bytes() == previous
