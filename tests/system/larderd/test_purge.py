"""A purged answer stays purged."""

import os

import pytest

from cli.support import address, load, numbered, questions
from harness import binary, rdata, require, wait_until
from larderd.support import fill, mounted, overwrite, reboot
from resolver.support import Client, silence

NAMES = ["bad.example.", "www.bad.example.", "notbad.example.", "example."]
OUTSIDE = ["example. A", "notbad.example. A"]


@pytest.fixture
def snapshotting(lab):
    """Provides a server whose snapshot has all of NAMES."""
    server = lab.larderd("--snapshot", lab.path / "snapshot")
    load(lab, [address(name) for name in NAMES])
    server.terminate()
    return server.start()


def test_a_purge_in_any_case_outlasts_a_crash_a_resize_and_the_snapshot(lab, snapshotting):
    lab.cli("purge", "BAD.Example")
    reboot(lab, snapshotting)
    assert questions(lab) == OUTSIDE + ["www.bad.example. A"]
    lab.cli("purge", "bAd.examplE.", "--subtree")
    snapshotting.restart()
    assert questions(lab) == OUTSIDE
    lab.cli("resize", "10M")
    assert questions(lab) == OUTSIDE
    for _ in range(2):
        reboot(lab, snapshotting)
        assert questions(lab) == OUTSIDE


def test_a_purge_by_a_filter_outlasts_the_snapshot(lab, snapshotting):
    lab.cli("purge", "--type", "A")
    reboot(lab, snapshotting)
    assert questions(lab) == []


def test_an_answer_stored_after_the_purge_is_kept_by_the_next_snapshot(lab, snapshotting):
    lab.cli("purge", "bad.example", "--subtree")
    load(lab, [address("bad.example.", "192.0.2.2")])
    snapshotting.terminate()
    assert not (lab.path / "snapshot.purges").exists()
    reboot(lab, snapshotting)
    assert "192.0.2.2" in lab.cli("get", "bad.example").stdout


def test_a_damaged_purge_log_brings_nothing_back_until_the_operator_restores(lab, snapshotting):
    lab.cli("purge", "bad.example", "--subtree")
    overwrite(lab.path / "snapshot.purges", 16, b"?")
    assert "larder restore" in reboot(lab, snapshotting).log
    assert questions(lab) == []
    lab.cli("restore", lab.path / "snapshot")
    assert len(questions(lab)) == len(NAMES)


def test_a_purge_that_cannot_reach_the_disk_says_so(lab):
    with mounted(lab.path / "disk", "tmpfs", "size=16k") as disk:
        lab.larderd("--snapshot", disk / "snapshot")
        load(lab, [address("bad.example.")])
        (disk / "ballast").write_bytes(bytes(16 << 10))
        result = lab.cli("purge", "bad.example", check=False)
        assert result.returncode == 2 and "the snapshot may bring them back" in result.stderr
        assert questions(lab) == []


def test_a_purge_that_waits_for_the_disk_holds_up_no_insert(lab, snapshotting):
    snapshotting.kill()
    server = lab.start(require("strace"), "-f", "-o", "/dev/null", "-e", "inject=/^rename:delay_enter=600s",
                       binary("larderd"), "--snapshot", lab.path / "snapshot")
    server.wait_for_log("ready")
    purge = lab.start(binary("larder"), "purge", "example", "--subtree")
    wait_until(lambda: list(lab.path.glob("snapshot.purges.draft*")), "the purge log to be written")
    load(lab, [address("good.example.")])
    assert questions(lab) == ["good.example. A"] and purge.running
    server.kill()


def test_a_snapshot_that_was_being_written_during_the_purge_brings_nothing_back(lab, snapshotting):
    snapshotting.kill()
    file = lab.path / "snapshot"
    old_file = file.stat().st_ino
    # Delay each thread's first rename. The snapshot is renamed once it has read every entry, so the purge comes too
    # late for it.
    server = lab.start(require("strace"), "-f", "-o", "/dev/null", "-e", "inject=/^rename:delay_enter=1s:when=1",
                       binary("larderd"), "--snapshot", file, "--snapshot-interval", "2s")
    wait_until(lambda: list(lab.path.glob("snapshot.draft*")), "the snapshot to be written")
    lab.cli("purge", "bad.example", "--subtree")
    wait_until(lambda: file.stat().st_ino != old_file, "the snapshot to take its name")
    lab.stats()
    server.kill()
    reboot(lab, snapshotting)
    assert questions(lab) == OUTSIDE


@pytest.mark.parametrize("then", [lambda lab, server: None, lambda lab, server: server.restart(),
                                  lambda lab, server: lab.cli("resize", "10M")], ids=["alone", "crash", "resize"])
def test_an_answer_in_flight_is_delivered_and_not_stored(lab, then):
    server = lab.larderd()
    upstream = lab.upstream(lambda request: silence(request) if "bad" in str(request.name) else
                            request.respond(f"{request.name} 300 A 192.0.2.1"))
    resolver = lab.resolver(upstream)
    with Client(resolver) as client:
        client.send("www.bad.example.")
        wait_until(lambda: upstream.requests, "the query to go upstream")
        lab.cli("purge", "BAD.example", "--subtree")
        then(lab, server)
        for request in list(upstream.requests):
            request.send(request.respond("www.bad.example. 300 A 192.0.2.66"))
        assert rdata(client.receive()) == ["192.0.2.66"]
    wait_until(lambda: lab.stats()["refused_inserts"] == 1, "the insert to be refused")
    resolver.ask("good.example.")
    wait_until(lambda: questions(lab) == ["good.example. A"], "the later answer alone to be cached")


def test_a_query_after_a_purge_gets_neither_an_answer_nor_a_failure_from_before(lab):
    lab.larderd()
    upstream = lab.upstream(lambda r: r.respond(rcode="SERVFAIL") if "broken" in str(r.name) else None)
    resolver = lab.resolver(upstream)
    assert rdata(resolver.ask("broken.example.")) == []
    with Client(resolver) as client:
        client.send("slow.example.")
        wait_until(lambda: upstream.count("slow.example."), "the query to go upstream")
        held = upstream.requests[-1]
        upstream.handler = lambda request: (None if request.query.id == held.query.id else
                                            request.respond(f"{request.name} 300 A 192.0.2.2"))
        lab.cli("purge", "example", "--subtree")
        client.send("slow.example.", id=7)
        held.send(held.respond("slow.example. 300 A 192.0.2.66"))
        assert [rdata(reply) for reply in (client.receive(), client.receive()) if reply.id == 7] == [["192.0.2.2"]]
    assert rdata(resolver.ask("broken.example.")) == ["192.0.2.2"]


def test_a_purge_during_a_resize_holds_in_the_new_arena(lab):
    server = lab.larderd(size="24M")
    fill(lab, 150_000)
    load(lab, numbered(address("000000.bad.example."), 1000))
    server.kill()
    # Only a resize calls ftruncate, so this delays nothing else.
    server = lab.start(require("strace"), "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=ftruncate",
                       "-e", "inject=ftruncate:delay_exit=4s", binary("larderd"))
    server.wait_for_log("ready")
    resize = lab.start(binary("larder"), "resize", "32M")
    wait_until(lambda: "arena.new" in os.listdir(lab.cache_dir), "the resize to start")
    purge = lab.start(binary("larder"), "purge", "bad.example", "--subtree")
    wait_until(lambda: lab.stats()["purged"] == 1000, "the entries to go")
    assert resize.running
    assert purge.wait() == resize.wait() == 0
    assert (lab.stats()["entries"], lab.stats()["arena_bytes"]) == (150_000, 32 << 20)
    server.kill()
