"""larder purge --fleet: every host loses the answers, whatever happens meanwhile, and none comes back."""

import contextlib
import json
import os
import pwd
import signal
from pathlib import Path

import pytest

from bench.lab.process import is_paused
from cachedb import support as cachedb_support
from cli.support import one_line_error
from fleet.support import LOG_KEY, Host, TcpProxy, Valkey
from harness import ROOT, rdata, require, unavailable, wait_until
from harness.control import let_larderd_catch_up
from harness.peers import start_cachedb
from resolver.support import WWW, Client, address, silence, unused_address

OTHER = "www.example.net."
OLD, NEW = "192.0.2.1", "192.0.2.2"


@pytest.fixture
def valkey(lab):
    return Valkey(lab)


@pytest.fixture
def upstream(lab):
    return lab.upstream()


def warm(upstream, hosts, *names):
    """Every host gets the old address for the names, and the upstream then moves on to the new."""
    for name in names:
        hosts[0].share(name)
        assert [host.address_of(name) for host in hosts] == [OLD] * len(hosts)
    wait_until(lambda: all(host.names() == sorted(names) for host in hosts), "every cache to have the names")
    upstream.handler = address(2)


def test_a_name_or_a_subtree_leaves_valkey_and_every_host(lab, valkey, upstream):
    hosts = [Host(lab, upstream, valkey, workers=2) for _ in range(3)]
    names = ["example.com.", WWW, "a.b.example.com.", "*.example.com.", "notexample.com.", OTHER]
    warm(upstream, hosts, *names)

    def purge(*arguments):
        return json.loads(hosts[0].cli("purge", "--fleet", "--json", *arguments).stdout)
    report = purge("example.com", "--subtree", "--dry-run")
    assert sorted(entry["name"] for entry in report.pop("list")) == sorted(names[:4])
    assert report == {"entries": 4, "valkey_entries": 4, "dry_run": True}
    steps = [(["*.Example.com"], 1, [*names[:3], *names[4:]]), (["example.com"], 1, [*names[1:3], *names[4:]]),
             (["example.com", "--subtree"], 2, names[4:]), (["--all"], 2, [])]
    for number, (arguments, count, left) in enumerate(steps):
        assert purge(*arguments) == {"entries": count, "valkey_entries": count, "dry_run": False}
        assert len(valkey.answer_keys()) == len(left)
        for host in hosts:
            host.wait_for_purges(number + 1)
            assert host.names() == sorted(left)
    hosts[1].share(WWW)
    assert [host.address_of(WWW) for host in hosts] == [NEW] * 3 and upstream.count(WWW) == 2


def test_a_list_leaves_every_host_and_one_that_is_too_long_purges_nothing(lab, valkey, upstream):
    hosts = [Host(lab, upstream, valkey) for _ in range(2)]
    warm(upstream, hosts, WWW, OTHER, "kept.example.")
    too_long = "".join(f"n{number}.example\n" for number in range(2000)) + WWW
    assert "2000" in one_line_error(hosts[0].cli("purge", "--fleet", "--from", "-", input=too_long, check=False))
    assert len(hosts[0].names()) == 3 and valkey("ZRANGE", LOG_KEY, 0, -1) == []

    hosts[0].cli("purge", "--fleet", "--from", "-", input=f"{WWW}\n{OTHER}\n")
    for host in hosts:
        host.wait_for_purges(2)
        assert host.names() == ["kept.example."]
    assert [line.split()[1] for line in valkey("ZRANGE", LOG_KEY, 0, -1)] == [b"name", b"name"]


def test_a_purged_value_that_is_still_in_valkey_serves_nobody(lab, valkey, upstream):
    first = Host(lab, upstream, valkey)
    warm(upstream, [first], WWW, OTHER)
    values = valkey.values()
    first.cli("purge", "--fleet", "example.com", "--subtree")
    valkey.put_back(values)
    newcomer = Host(lab, upstream, valkey)
    assert (newcomer.address_of(WWW), newcomer.address_of(OTHER), newcomer.lookups("purged")) == (NEW, OLD, 1)


def test_an_answer_in_flight_does_not_undo_a_purge(lab, valkey, upstream):
    slow, other = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    upstream.handler = silence
    with Client(slow.resolver) as client:
        client.send(WWW)
        wait_until(lambda: upstream.requests, "the miss")
        valkey("ZADD", LOG_KEY, 0, f"{1:016x} name {1:016x} {WWW}")
        for host in slow, other:
            host.wait_for_purges(1)
        upstream.requests[-1].send(address(1)(upstream.requests[-1]))
        assert rdata(client.receive()) == [OLD]
    wait_until(valkey.answer_keys, "the late write")
    upstream.handler = address(2)
    assert (other.address_of(WWW), other.lookups("purged"), slow.address_of(WWW)) == (NEW, 1, NEW)


def test_a_host_that_was_cut_off_catches_up_though_valkey_lost_the_purge(lab, valkey, upstream):
    with TcpProxy(valkey) as proxy:
        near, far = Host(lab, upstream, valkey), Host(lab, upstream, proxy)
        warm(upstream, [near, far], WWW, OTHER)
        proxy.cut()
        near.cli("purge", "--fleet", WWW)
        near.wait_for_purges(1)
        valkey.restart()
        wait_until(lambda: near.metric("fleet_log_repairs_total") == 1, "the log to be repaired")
        assert far.address_of(WWW) == OLD
        proxy.reconnect()
        far.wait_for_purges(1)
        assert far.names() == near.names() == [OTHER] and far.address_of(WWW) == NEW


def test_a_restarted_resolver_applies_the_purges_that_it_missed_and_no_others(lab, valkey, upstream):
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    first.cli("purge", "--fleet", "--all")
    for host in first, second:
        host.wait_for_purges(1)
    names = [f"n{number}.example.com." for number in range(6)]
    warm(upstream, [first, second], OTHER, *names)
    second.resolver.kill()
    first.cli("purge", "--fleet", names[0])
    for number, name in enumerate(names[1:]):
        valkey("ZADD", LOG_KEY, 0, f"{number:016x} subtree {number:016x} {name}")
    assert len(second.names()) == 7
    second.resolver.restart()
    second.wait_for_purges(6)
    assert second.names() == [OTHER]


def test_a_purge_waits_for_larderd_and_outlives_the_worker_that_follows(lab, valkey, upstream):
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    warm(upstream, [first, second], WWW, OTHER)
    second.larderd.kill()
    second.cli("purge", "--fleet", WWW)
    wait_until(lambda: second.metric("fleet_pending_purges") == 1)
    second.resolver.wait_for_log("cannot apply the fleet's purges")
    second.resolver.signal(signal.SIGHUP)
    second.resolver.wait_for_log("reloaded")
    second.larderd.restart()
    wait_until(lambda: second.names() == [OTHER] and second.metric("fleet_pending_purges") == 0)


def sockets_of(pid):
    links = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))
    return {link for link in links if link.startswith("socket:")}


def pause_larderd_within_a_purge(host, valkey, line):
    """A purge gives up on a larderd that does not answer its first request, but waits for ever for the later ones.
    So larderd is let run once, for that first request, while the worker is paused."""
    (worker,) = host.resolver.workers()
    host.larderd.pause()
    idle_sockets = sockets_of(worker)
    valkey("ZADD", LOG_KEY, 0, line)

    def pause_worker_if_connected():
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: is_paused(worker), "the worker to stop")
        return sockets_of(worker) - idle_sockets or os.kill(worker, signal.SIGCONT)
    wait_until(pause_worker_if_connected, "the purge to connect to larderd")
    host.larderd.resume()
    assert let_larderd_catch_up(host.cache_dir)
    host.larderd.pause()
    os.kill(worker, signal.SIGCONT)


def test_a_stopped_larderd_keeps_no_host_off_valkey_and_loses_no_purge(lab, valkey, upstream):
    host, later = Host(lab, upstream, valkey), "later.example."
    warm(upstream, [host], WWW, OTHER, later)
    pause_larderd_within_a_purge(host, valkey, f"{1:016x} subtree {1:016x} example.com.")

    # The polls are 0.2 s apart, so these outlast the lease that the host had when larderd stopped.
    polls = valkey.calls("zrange")
    wait_until(lambda: valkey.calls("zrange") > polls + 11, "the host to go on reading the log")
    host.wait_for_valkey()
    host.share("new.example.")

    # More purges arrive. Then the log is trimmed of the first two, before this host has applied them.
    names = [later, *(f"n{number}.example." for number in range(4094))]
    lines = [f"{serial:016x} name {serial:016x} {name}" for serial, name in enumerate(names, 2)]
    valkey("ZADD", LOG_KEY, *(word for line in lines for word in (0, line)))
    wait_until(lambda: host.metric("fleet_pending_purges") == 4096, "the purges to be queued")
    lab.cli("purge", "new.example.", "--fleet", "--valkey", valkey.address)
    wait_until(lambda: valkey("ZCARD", LOG_KEY) == 2050, "the log to be trimmed")
    assert (host.metric("fleet_purges_total"), host.metric("fleet_pending_purges")) == (0, 4097)

    host.larderd.resume()
    host.wait_for_purges(4097)
    assert (host.names(), host.metric("fleet_pending_purges")) == ([OTHER], 0)
    note = host.cache_dir / f"fleet-purges-{host.resolver.address}"
    wait_until(lambda: note.read_bytes().splitlines() == valkey("ZRANGE", LOG_KEY, 0, -1), "the purges to be noted")


def test_too_many_purges_to_queue_for_larderd_empty_the_arena(lab, valkey, upstream):
    host, count = Host(lab, upstream, valkey), 65_537
    warm(upstream, [host], OTHER)
    host.larderd.kill()
    valkey("ZADD", LOG_KEY, *(word for n in range(count) for word in (0, f"{n:016x} name {n:016x} n{n}.example.")))
    wait_until(lambda: host.metric("fleet_pending_purges") == count, "the purges to be queued")
    assert host.names() == [OTHER]
    host.larderd.restart()
    host.wait_for_purges(count)
    assert (host.names(), host.metric("fleet_pending_purges")) == ([], 0)


def test_a_lookup_from_before_a_reload_is_not_taken(lab, valkey, upstream):
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    warm(upstream, [first], WWW)
    valkey.process.pause()
    with Client(second.resolver) as client:
        client.send(WWW)
        wait_until(lambda: second.metric("misses_total") == 1)
        second.resolver.signal(signal.SIGHUP)
        wait_until(lambda: second.metric("reloads_total", result="applied") == 1)
        valkey.process.resume()
        assert rdata(client.receive()) == [NEW]


def test_an_evicted_or_rolled_back_log_is_repaired_and_empties_nothing(lab, valkey, upstream):
    host = Host(lab, upstream, valkey)
    host.cli("purge", "--fleet", "--all")
    host.cli("purge", "--fleet", WWW)
    host.wait_for_purges(2)
    warm(upstream, [host], WWW)
    log = valkey("ZRANGE", LOG_KEY, 0, -1)
    for loss in ("DEL", LOG_KEY), ("ZPOPMAX", LOG_KEY), ("ZPOPMIN", LOG_KEY):
        valkey(*loss)
        wait_until(lambda: valkey("ZRANGE", LOG_KEY, 0, -1) == log, "the log to be repaired")
    assert host.names() == [WWW] and Host(lab, upstream, valkey).address_of(WWW) == OLD


def test_a_long_log_is_trimmed_and_only_a_host_that_missed_that_part_starts_afresh(lab, valkey, upstream):
    present, absent = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    warm(upstream, [present, absent], OTHER)
    absent.resolver.kill()
    valkey("ZADD", LOG_KEY, *(word for n in range(4096) for word in (0, f"{n:016x} name {n:016x} n{n}.example.")))
    present.wait_for_purges(4096)
    present.cli("purge", "--fleet", WWW)
    present.wait_for_purges(4097)
    wait_until(lambda: valkey("ZCARD", LOG_KEY) == 2050, "the log to be trimmed")
    absent.resolver.restart()
    wait_until(lambda: absent.names() == [], "the absent host to empty its cache")
    assert present.names() == [OTHER]


def test_a_resolver_that_may_not_purge_says_so_at_its_start(lab, valkey, upstream):
    if os.geteuid() != 0:
        unavailable("only root can start a resolver as another user")
    lab.larderd("--group", pwd.getpwnam("nobody").pw_gid)
    resolver = lab.resolver(upstream, "--valkey", valkey.address, "--user", "nobody")
    resolver.wait_for_log("cannot apply the fleet's purges: .*root")


def test_unbounds_entries_for_the_name_go_too(lab, valkey, upstream):
    host = Host(lab, upstream, valkey, cache_dir=lab.cache_dir)
    unbound = cachedb_support.Client(start_cachedb(lab))
    for name in WWW, OTHER:
        unbound("SET", cachedb_support.key(name), cachedb_support.value(name[:-1]))
    wait_until(lambda: host.names() == [WWW, OTHER])
    valkey("ZADD", LOG_KEY, 0, f"{1:016x} subtree {1:016x} example.com.")
    host.wait_for_purges(1)
    assert host.names() == [OTHER]


def test_a_purge_gets_into_a_full_valkey(lab, valkey, upstream):
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    warm(upstream, [first, second], WWW)
    valkey("CONFIG", "SET", "maxmemory", 1)
    first.cli("purge", "--fleet", WWW)
    second.wait_for_purges(1)
    assert second.address_of(WWW) == NEW


def test_a_purge_without_fleet_says_that_it_will_not_last(lab, valkey, upstream):
    host = Host(lab, upstream, valkey)
    warm(upstream, [host], WWW)
    wait_until((host.cache_dir / "fleet").exists)
    remark = host.cli("purge", WWW).stderr
    assert valkey.address in remark and "add --fleet" in remark
    assert host.address_of(WWW) == OLD


def test_a_machine_with_no_cache_can_purge_the_fleet(lab, valkey, upstream):
    host = Host(lab, upstream, valkey)
    warm(upstream, [host], WWW)
    result = lab.cli("purge", WWW, "--fleet", "--valkey", f"redis://{valkey.address}/0")
    assert result.stdout == "purged 0 entries here and 1 in Valkey; the other hosts follow\n"
    assert result.stderr.count("\n") == 1 and "--mentions" in result.stderr
    host.wait_for_purges(1)
    assert host.larderd.log.count("purge by") == host.larderd.log.count(f": for the fleet, {WWW}\n") == 1
    assert host.names() == []


@pytest.mark.parametrize("flags, remedy", [
    (["--fleet"], "give --valkey"),
    (["--fleet", "--type", "A"], "by name alone"),
    (["--valkey", unused_address()], "--fleet"),
    (["--fleet", "--valkey", unused_address()], "cannot reach Valkey"),
], ids=["no address", "a filter", "no --fleet", "no server"])
def test_a_purge_that_cannot_reach_the_fleet_says_why(lab, flags, remedy):
    assert remedy in one_line_error(lab.cli("purge", WWW, *flags, check=False))


def test_an_address_is_purged_from_the_fleet_by_the_command_that_the_error_gives(lab, valkey, upstream):
    require("jq")
    hosts = [Host(lab, upstream, valkey) for _ in range(2)]
    warm(upstream, hosts, WWW, OTHER)
    command = hosts[0].cli("purge", OLD, "--fleet", check=False).stderr.split("did you mean: ")[1]
    assert command.replace(OLD, "192.0.2.66") in (ROOT / "docs/incidents.md").read_text().replace("sudo ", "")
    path = f"{lab.binary('larder').parent}:{os.environ['PATH']}"
    lab.run("bash", "-o", "pipefail", "-c", command, env={**hosts[0].env, "PATH": path})
    wait_until(lambda: hosts[1].names() == [], "the other host to follow")
