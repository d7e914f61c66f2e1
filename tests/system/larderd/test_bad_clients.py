"""Clients that misbehave harm no one else. Each test runs beside a good client, which checks every answer it gets."""

import contextlib
import os
import random
import shutil
import struct

import pytest

from cli.support import address, load
from harness import binary, unavailable, wait_until
from harness.control import ATTACH, PURGE, STATUS, WAKE, request
from larderd.raw_client import RING_BYTES, RawClient
from larderd.support import CLIENT, Workers, cached, descriptors, fill, rings

ENTRIES = 5000
NOBODY = 65534


@pytest.fixture
def server(lab):
    server = lab.larderd("--max-clients", 4)
    idle_descriptors = descriptors(server)
    server.bystander = Workers(lab, ENTRIES, count=1)
    server.bystander.wait_for_writes()
    yield server
    server.bystander.finish()
    wait_until(lambda: (rings(server), descriptors(server)) == (0, idle_descriptors), "every ring and socket to go")
    lab.cli("verify")


def test_noise_in_a_ring_ends_that_ring_alone(lab, server):
    noise = random.Random(1).randbytes
    for trial in range(20):
        with RawClient(lab).attach() as client:
            if trial % 2 == 0:
                client.ring[:] = noise(RING_BYTES)
            else:
                client.publish(struct.pack("<BBH", 3, 0, 4) + noise(60), head=64)
            assert "noise" in client.last_error()
    assert lab.stats()["entries"] <= ENTRIES


def test_a_client_that_dies_or_stalls_in_mid_message_has_stored_nothing(lab, server):
    half_a_message = struct.pack("<BBHIQ", 3, 0, 100, 0, 0) + bytes(range(200))
    with RawClient(lab).attach() as stalled, RawClient(lab).attach() as dying:
        for client in stalled, dying:
            client.publish(half_a_message, head=0)
        wait_until(lambda: rings(server) == 3, "both to attach")
        dying.socket.close()
        wait_until(lambda: rings(server) == 2, "the dead one's ring to go")
        server.bystander.wait_for_writes()
    assert lab.stats()["refused_clients"] == 0


def test_a_stopped_client_holds_up_no_reuse_of_memory(lab, server):
    server.bystander.finish()
    sleeper = server.bystander.processes[0].start()
    server.bystander.wait_for_reads()
    sleeper.pause()
    for _ in range(5):
        fill(lab, 40_000, first=ENTRIES)
    stats = lab.stats()
    entry_bytes = sum(stats["bytes"][part] for part in ("names", "record_data", "headers")) / stats["entries"]
    assert stats["inserts"] * entry_bytes > stats["arena_bytes"] and stats["evictions"] == 0
    sleeper.resume()


def test_a_ring_that_is_never_empty_gets_only_its_turn(lab, server):
    with RawClient(lab).attach() as client:
        client.publish(struct.pack("<BBHIQ", 2, 31, 1, 1 << 20, 7) * (32 << 10), head=0)
        before = server.bystander.stored()
        laps = 0
        while laps < 20 or server.bystander.stored() < before + 2000:
            (tail,) = struct.unpack_from("<I", client.ring, 256)
            client.ring[:4] = struct.pack("<I", (tail + (512 << 10)) % 2**32)
            client.socket.send(request(WAKE))
            laps = tail >> 19
    assert lab.stats()["refused_clients"] == 0


def test_a_client_that_asks_and_never_reads_is_hung_up_on(lab, server):
    with RawClient(lab) as client, pytest.raises(ConnectionError):
        while True:
            client.socket.send(request(STATUS))


@pytest.mark.parametrize("misdeed, words", [
    (lambda client: client.attach(seals=0), "not a sealed memfd"),
    (lambda client: client.attach(size=4096, copies=50), "not a sealed memfd"),
    (lambda client: client.attach().attach(), "one ring"),
    (lambda client: client.socket.send(request(ATTACH)), "one ring"),
    (lambda client: client.socket.send(b"GET / HTTP/1.0\r\n\r\n"), "cannot read this request"),
    (lambda client: client.socket.send(request(PURGE) + bytes(100_000)), "cannot read this request"),
], ids=["unsealed", "short", "second ring", "no ring", "another protocol", "too long"])
def test_a_bad_request_is_refused_with_its_reason(lab, server, misdeed, words):
    with RawClient(lab) as client:
        misdeed(client)
        assert words in client.last_error()


def test_rings_and_connections_are_limited(lab, server):
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(RawClient(lab).attach())
        wait_until(lambda: rings(server) == 4, "all to attach")
        assert "raise --max-clients" in stack.enter_context(RawClient(lab).attach()).last_error()
        assert len(lab.stats()["clients"]) == 4
        lab.cli("purge", "example", "--subtree")
        idlers = [stack.enter_context(RawClient(lab)) for _ in range(70)]
        assert "too many connections" in idlers[-1].last_error()
        server.bystander.wait_for_writes()


def test_one_process_cannot_take_every_connection(lab):
    lab.larderd()
    with contextlib.ExitStack() as stack:
        handles = [stack.enter_context(RawClient(lab)) for _ in range(257)]
        assert "one process may have 256" in handles[-1].last_error()
        fill(lab, 1)


def test_a_forked_child_and_its_parent_both_store_through_one_handle(lab, server):
    lab.run(CLIENT, "fork", ENTRIES, 20_000)
    assert cached(lab, 40_000, first=ENTRIES) == 40_000
    assert lab.stats()["refused_clients"] == 0


@pytest.fixture
def as_nobody(lab):
    """Runs a program as a user with no rights but those of the given groups."""
    if os.geteuid() != 0:
        unavailable("only root can become another user")
    lab.path.chmod(0o755)
    for program in binary("larder"), CLIENT:
        shutil.copy(program, lab.path)
    return lambda program, *arguments, groups=(): lab.run(
        lab.path / program, *arguments, user=NOBODY, group=NOBODY, extra_groups=list(groups), check=False)


@pytest.mark.parametrize("directory_mode", [0o750, 0o755], ids=oct)
def test_a_user_without_permission_can_neither_read_nor_insert(lab, as_nobody, directory_mode):
    lab.cache_dir.chmod(directory_mode)
    lab.larderd()
    load(lab, [address("secret.example.")])
    for command in ["get", "secret.example"], ["dump"], ["load", lab.path / "input"], ["purge", "secret.example"]:
        result = as_nobody("larder", *command)
        assert result.returncode == 2 and result.stdout == "" and "Permission denied" in result.stderr
    assert as_nobody("checking_client", "fill", 0, 1).returncode == 1
    assert lab.stats()["entries"] == 1


def test_the_group_may_read_and_insert_but_not_purge_resize_or_write_the_arena(lab, as_nobody):
    group = 4242
    lab.larderd("--group", group)
    load(lab, [address("www.example.")])
    assert as_nobody("larder", "get", "www.example", groups=[group]).returncode == 0
    assert as_nobody("checking_client", "fill", 0, 10, groups=[group]).returncode == 0
    for command in ["purge", "www.example"], ["resize", "16M"]:
        assert "only root and user 0" in as_nobody("larder", *command, groups=[group]).stderr
    for name in "arena", "lock", "another":
        assert "Permission denied" in as_nobody("/bin/touch", lab.cache_dir / name, groups=[group]).stderr
    assert lab.stats()["entries"] == 11
