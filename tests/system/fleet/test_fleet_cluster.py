"""Three hosts on a cluster of three primaries with replicas. The tests run in order, and the last kills a primary."""

import signal
from types import SimpleNamespace

import pytest

from fleet.support import LOG_KEY, Host, start_cluster
from harness import wait_until
from resolver.support import dnsperf, perf_result


@pytest.fixture(scope="module")
def fleet(module_lab):
    primaries, replicas = start_cluster(module_lab)
    nsd = module_lab.nsd({"example.": "* A 192.0.2.1"})
    # Each host is told of only one node, and the last host's node is a replica.
    hosts = [Host(module_lab, nsd, node) for node in (*primaries[:2], replicas[2])]
    return SimpleNamespace(lab=module_lab, primaries=primaries, replicas=replicas, nsd=nsd, hosts=hosts)


def ask_all(fleet, host, names):
    assert perf_result(dnsperf(fleet.lab, host.resolver, names, "-n", 1)) == {"NOERROR": len(names)}


def assert_shared(fleet, zone):
    """The first host fetches 300 names, the others need no upstream query, and a purge then reaches all three."""
    first, names, before = fleet.hosts[0], [f"n{number}.{zone}" for number in range(300)], fleet.nsd.count()
    stored, purges = first.metric("valkey_writes_total", result="stored"), first.metric("fleet_purges_total")
    ask_all(fleet, first, names)
    wait_until(lambda: first.metric("valkey_writes_total", result="stored") >= stored + 300, "the writes")
    asked = fleet.nsd.count()
    for host in fleet.hosts[1:]:
        ask_all(fleet, host, names)
    assert fleet.nsd.count() == asked >= before + 300
    assert all(any(zone.split(".")[0].encode() in key for key in node.answer_keys()) for node in fleet.primaries)

    assert " 300 in Valkey" in fleet.hosts[1].cli("purge", "--fleet", "--subtree", zone).stdout
    for host in fleet.hosts:
        host.wait_for_purges(purges + 1)
        assert host.cli("dump", "--subtree", zone, "--json").stdout == ""


def owner_of(fleet, slot):
    port = next(row[2][1] for row in fleet.primaries[0]("CLUSTER", "SLOTS") if row[0] <= slot <= row[1])
    return next(node for node in fleet.primaries if node.port == port)


def test_answers_spread_over_the_primaries_and_a_purge_finds_them_all(fleet):
    assert_shared(fleet, "first.example.")
    assert not any(b"errorstat_MOVED" in node("INFO", "errorstats") for node in fleet.primaries)


def test_a_slot_that_moves_is_followed_with_ask_and_then_moved(fleet):
    first, second, third = fleet.hosts
    first.share("moving.example.")
    source, key = next((node, key) for node in fleet.primaries for key in node.answer_keys() if b"moving" in key)
    target = next(node for node in fleet.primaries if node is not source)
    slot, before = source("CLUSTER", "KEYSLOT", key), fleet.nsd.count()

    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    source("MIGRATE", "127.0.0.1", target.port, key, 0, 30000)
    second.ask("moving.example.")
    assert b"errorstat_ASK" in source("INFO", "errorstats")

    for node in sorted(fleet.primaries, key=lambda node: node is not target):
        node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))
    third.ask("moving.example.")
    assert b"errorstat_MOVED" in source("INFO", "errorstats") and fleet.nsd.count() == before


def test_a_primary_killed_under_load_fails_no_query_and_its_replica_takes_over(fleet):
    victim = owner_of(fleet, fleet.primaries[0]("CLUSTER", "KEYSLOT", LOG_KEY))
    place = fleet.primaries.index(victim)
    heir = fleet.replicas[place]
    loads = [dnsperf(fleet.lab, host.resolver, [f"n{n}.load{number}.example." for n in range(60000)],
                     "-Q", 500, "-l", 120) for number, host in enumerate(fleet.hosts)]
    wait_until(lambda: len(heir.answer_keys()) > 100, "the load to begin")
    victim.process.kill()
    wait_until(lambda: heir("ROLE")[0] == b"master", "the failover")
    for host in fleet.hosts:
        host.wait_for_valkey()
    wait_until(lambda: b"cmdstat_mget" in heir("INFO", "commandstats"), "lookups to reach the new primary")
    for load in loads:
        load.signal(signal.SIGINT)
        load.wait()
        assert list(perf_result(load)) == ["NOERROR"], load.log
    assert all(host.metric("valkey_breaker_trips_total") >= 1 for host in fleet.hosts)

    fleet.primaries[place] = heir
    wait_until(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in fleet.primaries))
    assert all("moving.example." in host.names() for host in fleet.hosts)
    assert_shared(fleet, "second.example.")
