"""One version's programs against the other version's larderd, as they meet during an upgrade."""

import dns.edns
import dns.flags
import pytest

from cachedb import support as cachedb_support
from cli.support import objects
from harness import rdata, wait_until
from harness.peers import start_cachedb
from releases.support import KINDS, TTL, WWW, check_healthy, entries, fill, is_denial, wait_for_names
from resolver.support import Client, address, rcode, silence


def test_a_resolver_stores_hits_and_follows_a_resize(both_ways):
    clients, server = both_ways
    server.larderd()
    upstream = clients.upstream()
    resolver = clients.resolver(upstream, workers=2)
    for name, size in ("before.example.", "16M"), ("after.example.", "8M"):
        resolver.ask(name)
        wait_for_names(server, [name])
        server.cli("resize", size)
        assert rdata(resolver.ask(name)) == ["192.0.2.1"]
        assert upstream.count(name) == 1
    wait_until(lambda: server.stats()["hits"] >= 2, "larderd to count the hits")
    for side in both_ways:
        assert {client["pid"] for client in side.stats()["clients"]} == set(resolver.workers())
    check_healthy(server)


def test_a_resolver_serves_every_kind_of_entry_that_the_other_version_stored(both_ways):
    reader, writer = both_ways
    writer.larderd()
    fill(writer)
    upstream = reader.upstream(address(99))
    plain, tagged, scoped = (reader.resolver(upstream, *flags) for flags in ([], ["--tag", "blue"], ["--ecs"]))
    assert rdata(plain.ask(WWW)) == ["192.0.2.1"]
    assert TTL - 1000 < plain.ask(WWW).answer[0].ttl <= TTL
    assert rdata(plain.ask(WWW, cd=True)) == ["192.0.2.2"]
    assert rdata(tagged.ask(WWW)) == ["192.0.2.3"]
    assert rdata(scoped.ask(WWW, use_edns=0, options=[dns.edns.ECSOption("198.51.100.0", 24)])) == ["192.0.2.4"]
    assert rdata(plain.ask(WWW, "AAAA")) == ["2001:db8::1", "2001:db8::2"]
    assert len(rdata(plain.ask(WWW, "TXT", tcp=True))) == 20
    assert rdata(plain.ask("alias.example.")) == ["192.0.2.5", "host.example."]
    assert rcode(plain.ask("absent.example.")) == "NXDOMAIN"
    signed = plain.ask(WWW, "MX", want_dnssec=True)
    assert (len(signed.answer), len(signed.additional), bool(signed.flags & dns.flags.AD)) == (2, 1, True)
    assert upstream.count() == 0


@pytest.mark.parametrize("purger", [0, 1], ids=["the resolver's command", "the server's command"])
def test_an_answer_in_flight_does_not_undo_a_purge(both_ways, purger):
    clients, server = both_ways
    server.larderd()
    upstream = clients.upstream(silence)
    resolver = clients.resolver(upstream)
    with Client(resolver) as client:
        client.send(WWW)
        wait_until(lambda: upstream.requests, "the miss")
        upstream.handler = address(1)  # This answers a retry, which comes only if the purge is slow.
        both_ways[purger].cli("purge", WWW)
        upstream.requests[0].send(address(1)(upstream.requests[0]))
        assert rdata(client.receive()) == ["192.0.2.1"]
    resolver.ask("marker.example.")
    wait_for_names(server, ["marker.example."])
    assert [entry.name for entry in entries(server)] == ["marker.example."]


def test_cachedb_stores_and_removes_for_the_other_version_too(both_ways):
    clients, server = both_ways
    server.larderd()
    writer, reader = (cachedb_support.Client(start_cachedb(side)) for side in both_ways)
    key, value = cachedb_support.key("www"), cachedb_support.value("www.example")
    assert writer("SET", key, value) == "+OK"
    for client in writer, reader:
        assert cachedb_support.meaning(client.get(key))[:4] == cachedb_support.meaning(value)[:4]
    assert writer("EXPIRE", key, 0) == ":1"
    wait_until(lambda: reader("GET", key) is None, "the entry to go")
    check_healthy(server)


def test_the_command_loads_shows_resizes_saves_and_restores(both_ways):
    command, server = both_ways
    server.larderd()
    stored = fill(command)
    assert entries(server) == stored
    for side in both_ways:
        assert entries(side, "get", WWW) == [entry for entry in stored if entry.name == WWW]
    stats = command.stats()
    assert stats["server"] and stats["entries"] == server.stats()["entries"] >= len(stored)

    command.cli("resize", "16M")
    assert server.stats()["arena_bytes"] == 16 << 20
    assert entries(server) == stored
    command.cli("snapshot", command.path / "saved")
    server.cli("purge", "--all")
    assert entries(command) == []
    command.cli("restore", command.path / "saved")
    assert entries(server) == stored
    check_healthy(command)


# Each purge finds something that those before it have left.
PURGES = [
    ([WWW, "--type", "AAAA"], lambda entry: entry.name == WWW and entry.type == "AAAA"),
    (["--tag", "blue"], lambda entry: entry.tag == "blue"),
    (["example", "--subtree", "--denials"], is_denial),
    ([WWW], lambda entry: entry.name == WWW),
    (["example", "--subtree"], lambda entry: entry.name.endswith("example.")),
    (["--all"], lambda entry: True),
]


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("purger", [0, 1], ids=["the loader's command", "the server's command"])
def test_each_form_of_purge_removes_what_it_selects_for_good(both_ways, purger, kinds):
    loader, server = both_ways
    larderd = server.larderd("--snapshot", server.path / "snapshot")
    left = fill(loader, KINDS[kinds])
    assert larderd.terminate() == 0  # Now the snapshot has every entry.
    larderd.start()
    for arguments, selects in PURGES:
        before, left = left, [entry for entry in left if not selects(entry)]
        assert objects(both_ways[purger], "purge", *arguments)[0]["entries"] == len(before) - len(left) > 0, arguments
        assert entries(server) == left, arguments
        check_healthy(server)
        larderd.kill()
        (server.cache_dir / "arena").unlink()
        larderd.start()
        assert entries(server) == left, f"after {arguments}, from the snapshot"


def test_doctor_warns_of_an_old_client_while_another_wants_stale_answers(lab, old):
    lab.larderd()
    upstream = lab.upstream()
    old_resolver = old.resolver(upstream)
    old_resolver.ask("www.example.")
    assert lab.diagnosis("stale")["verdict"] == "ok"
    lab.resolver(upstream, "--serve-stale", "1h")
    wait_until(lambda: f"process {old_resolver.workers()[0]} " in lab.diagnosis("stale")["finding"], "the warning")
    assert lab.diagnosis("stale")["verdict"] == "warning"


@pytest.mark.parametrize("flags", [[WWW], ["--type", "A"]])
def test_larderd_logs_a_purge_by_the_older_command(lab, old, flags):
    server = lab.larderd()
    old.cli("purge", *flags)
    assert server.log.count("purge by user") == server.log.count("an older client") == 1
