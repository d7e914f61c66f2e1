"""A cluster that announces anything but IP addresses. As in production, its nodes have one port and differ in address.

The host names exist nowhere, and the tests' network has no name server."""

import pytest

from fleet.support import Host, Valkey, form_cluster
from harness import wait_until
from resolver.support import own_network

IPS = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
BUS_PORT = 16379


@pytest.fixture(scope="module")
def cluster(module_lab):
    with own_network(*IPS):
        nodes = [Valkey(module_lab, "--cluster-enabled", "yes", "--cluster-announce-ip", ip, "--protected-mode", "no",
                        "--cluster-node-timeout", 3000, ip=ip, port=6379) for ip in IPS]
        form_cluster(nodes, [BUS_PORT] * len(nodes))
        yield nodes


def announce(nodes, endpoint):
    """Makes every node announce this kind of endpoint, and waits until all have learned of it."""
    expected = []
    for number, node in enumerate(nodes):
        name = f"valkey{number}.invalid" if endpoint == "name" else ""
        node("CONFIG", "SET", "cluster-announce-hostname", name,
             "cluster-preferred-endpoint-type", "unknown-endpoint" if endpoint == "none" else "hostname")
        expected.append({"name": name.encode(), "?": b"?", "none": None}[endpoint])
    wait_until(lambda: all({row[2][0] for row in node("CLUSTER", "SLOTS")} == set(expected) for node in nodes))


def has_replied_with(node, code):
    return f"errorstat_{code}:".encode() in node("INFO", "errorstats")


@pytest.mark.parametrize("endpoint", ["?", "none", "name"])
def test_slots_and_redirections_are_followed_by_ip_address(lab, cluster, endpoint):
    announce(cluster, endpoint)
    upstream = lab.upstream()
    first, during, after = (Host(lab, upstream, node) for node in cluster)
    names = [f"n{number}.example." for number in range(12)]
    for name in names:
        first.share(name)
    assert all(node.answer_keys() for node in cluster)

    source, target = cluster[:2]
    key = source.answer_keys()[0]
    slot = source("CLUSTER", "KEYSLOT", key)
    (name,) = (name for name in names if b"%c%s" % (name.index("."), name.split(".")[0].encode()) in key)
    source("CONFIG", "RESETSTAT")
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    source("MIGRATE", target.ip, target.port, key, 0, 30000)
    during.ask(name)
    assert has_replied_with(source, "ASK") and during.lookups("hit") == 1

    for node in target, source, cluster[2]:
        node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))
    after.ask(name)
    assert has_replied_with(source, "MOVED") and after.lookups("hit") == 1

    assert f" {len(names)} in Valkey" in first.cli("purge", "--fleet", "--all").stdout
    wait_until(lambda: after.names() == [], "the purge to reach another host")
