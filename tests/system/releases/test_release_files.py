"""What one version stored, opened whole by the other: after an upgrade, and after a rollback."""

import shutil

import dns.edns
import pytest

from cli.support import load
from fleet.support import LOG_KEY, Host, Valkey
from harness import rdata, wait_until
from releases.support import KINDS, WWW, check_healthy, entries, fill
from resolver.support import address, rcode


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_an_arena(both_ways, stop):
    writer, reader = both_ways
    larderd = writer.larderd()
    stored = fill(writer)
    getattr(larderd, stop)()
    reader.cli("verify")
    assert entries(reader) == stored
    reader.larderd(size=None)
    assert entries(reader) == entries(writer) == stored
    assert reader.stats()["arena_bytes"] == 8 << 20
    check_healthy(reader)


@pytest.mark.parametrize("kinds", KINDS)
def test_the_snapshot_of_larderd_with_the_purges_since(both_ways, old, kinds):
    writer, reader = both_ways
    snapshot = writer.path / "snapshot"
    larderd = writer.larderd("--snapshot", snapshot)
    stored = fill(writer, KINDS[kinds])
    assert larderd.terminate() == 0
    larderd.start()
    writer.cli("purge", "000007.example.net.")
    writer.cli("purge", "alias.example.", "--subtree")
    larderd.kill()
    if writer is old and kinds == "types and tags":  # With Unbound's entries, the release writes no purge log.
        assert snapshot.with_suffix(".purges").exists()

    shutil.rmtree(writer.cache_dir)  # A reboot would do the same.
    reader.larderd("--snapshot", snapshot)
    left = [entry for entry in stored if entry.name not in ("000007.example.net.", "alias.example.")]
    assert entries(reader) == left and len(left) == len(stored) - 2
    check_healthy(reader)


def save_and_start_anew(writer, reader, *command):
    """Returns the entries of the writer's cache and the output of its command, and leaves the reader an empty one."""
    larderd = writer.larderd()
    stored = fill(writer)
    output = writer.cli(*command, text=False).stdout
    larderd.kill()
    shutil.rmtree(writer.cache_dir)
    reader.larderd()
    return stored, output


def test_the_snapshot_of_the_command(both_ways):
    writer, reader = both_ways
    stored, _ = save_and_start_anew(writer, reader, "snapshot", writer.path / "saved")
    reader.cli("restore", writer.path / "saved")
    assert entries(reader) == stored


@pytest.mark.parametrize("form", ["text", "json", "wire"])
def test_a_dump(both_ways, form):
    writer, reader = both_ways
    stored, dump = save_and_start_anew(writer, reader, "dump", "--format", form)
    report = load(reader, dump).report
    # No dump brings back Unbound's entries, and a wire dump has no place for a tag.
    expected = [entry for entry in stored if not entry.unbound and not (form == "wire" and entry.tag)]
    assert (report["stored"], report["unreadable"]) == (len(expected), 0)
    if form == "wire":  # A wire dump also lacks the flags that the query had.
        assert [entry._replace(marks=None) for entry in entries(reader)] == [
            entry._replace(marks=None) for entry in expected]
    else:
        assert entries(reader) == expected


def answer_by_type(request):
    if request.name.startswith("absent."):
        return request.respond(authority=["example. 300 SOA ns.example. admin.example. 1 2 3 4 300"], rcode="NXDOMAIN")
    data = {"A": "192.0.2.1", "TXT": '"some text"', "MX": "10 mail.example."}[request.rdtype]
    response = request.respond(f"{request.name} 300 {request.rdtype} {data}")
    if subnets := [option for option in request.query.options if option.otype == dns.edns.ECS]:
        response.use_edns(0, options=[dns.edns.ECSOption(subnets[0].address, subnets[0].srclen, subnets[0].srclen)])
    return response


@pytest.mark.parametrize("flags, options", [
    ([], {}), (["--tag", "blue"], {"cd": True}),
    (["--ecs"], {"use_edns": 0, "options": [dns.edns.ECSOption("198.51.100.0", 24)]})], ids=["plain", "tag", "subnet"])
def test_values_in_valkey(both_ways, flags, options):
    writer, reader = both_ways
    valkey, upstream = Valkey(writer), writer.upstream(answer_by_type)
    questions = [(WWW, "A"), (WWW, "TXT"), (WWW, "MX"), ("absent.example.", "A")]
    first = Host(writer, upstream, valkey, *flags)
    shared = [first.share(*question, **options) for question in questions]
    asked = upstream.count()
    second = Host(reader, upstream, valkey, *flags)
    for question, expected in zip(questions, shared):
        reply = second.ask(*question, **options)
        assert (rcode(reply), rdata(reply)) == (rcode(expected), rdata(expected)) != ("SERVFAIL", [])
    assert (upstream.count(), second.lookups("hit"), second.lookups("invalid")) == (asked, len(questions), 0)


def test_the_purge_log_in_valkey(both_ways):
    writer, reader = both_ways
    valkey, upstream = Valkey(writer), writer.upstream()
    hosts = [Host(side, upstream, valkey) for side in both_ways]
    purged, kept = [WWW, "a.sub.example."], [f"below.{WWW}", "example."]
    for name in purged + kept:
        hosts[0].share(name)
        assert hosts[1].address_of(name) == "192.0.2.1"
    values = valkey.values()
    upstream.handler = address(2)
    hosts[0].cli("purge", "--fleet", WWW)
    hosts[0].cli("purge", "--fleet", "sub.example.", "--subtree")
    assert valkey("ZCARD", LOG_KEY) == 2
    for host in hosts:
        host.wait_for_purges(2)
        assert host.names() == sorted(kept)

    # Both versions must derive the same purge versions from the log, so that only the purged values are ignored.
    valkey.put_back(values)
    newcomer = Host(reader, upstream, valkey)
    assert [newcomer.address_of(name) for name in kept] == ["192.0.2.1"] * 2
    assert rdata(newcomer.share(WWW)) == rdata(hosts[0].share(purged[1])) == ["192.0.2.2"]
    upstream.handler = address(3)
    assert hosts[0].address_of(WWW) == newcomer.address_of(purged[1]) == "192.0.2.2"


def test_the_notes_of_which_valkey_a_host_uses_and_which_purges_it_has_applied(both_ways):
    writer, reader = both_ways
    valkey, upstream = Valkey(writer), writer.upstream()
    host = Host(writer, upstream, valkey, cache_dir=writer.cache_dir)
    wait_until((writer.cache_dir / "fleet").exists, "the note of Valkey's address")
    reader.cli("purge", "--fleet", "--all")
    (line,) = valkey("ZRANGE", LOG_KEY, 0, -1)
    note = writer.cache_dir / f"fleet-purges-{host.resolver.address}"
    wait_until(lambda: note.exists() and line in note.read_bytes(), "the note of the purge")
    for name in WWW, "missed.example.":
        host.share(name)
    assert host.resolver.terminate() == host.larderd.terminate() == 0
    valkey("ZADD", LOG_KEY, 0, f"{2 ** 62:016x} name {1:016x} missed.example.")

    host = Host(reader, upstream, valkey, cache_dir=writer.cache_dir, port=host.resolver.port)
    host.wait_for_purges(1)
    assert host.names() == [WWW]
