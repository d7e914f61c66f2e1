"""larder-cachedb behind a real Unbound."""

import json
import time

import dns.rcode
import pytest

from cli.support import address, load
from harness import free_port, rdata, wait_until
from harness.peers import start_cachedb, start_unbound
from plugins.cases import *  # noqa: F401,F403 (the tests and fixtures that all plug-ins share)
from plugins.cases import is_stored, wait_until_stored


@pytest.fixture
def start(lab):
    def start(upstream, listen=None, **settings):
        cachedb = start_cachedb(lab, listen)
        unbound = start_unbound(lab, upstream, cachedb.listen, **settings)
        unbound.cachedb = cachedb
        unbound.validates = True
        return unbound
    return start


def test_dump_get_and_purge_find_its_entries_by_name(lab, start):
    lab.larderd()
    upstream = lab.upstream()
    unbound = start(upstream)
    names = ["WwW.example.net", "a.b.example.net", "www.example.com"]
    for name in names:
        unbound.ask(name)
        wait_until_stored(lab, name)
    dumped = [json.loads(line) for line in lab.cli("dump", "--format", "json").stdout.splitlines()]
    assert sorted((entry["name"].lower(), entry["type"]) for entry in dumped) == sorted(
        (f"{name.lower()}.", "A") for name in names)
    assert "192.0.2.1" in lab.cli("get", "www.example.net").stdout

    lab.cli("purge", "example.net", "--subtree")
    assert [is_stored(lab, name) for name in names] == [False, False, True]
    unbound.restart()
    for name in names:
        unbound.ask(name)
    assert [upstream.count(name) for name in names] == [2, 2, 1]


def test_a_bogus_answer_reaches_no_client_of_unbound_or_of_larder_resolver(lab, start, zones):
    lab.larderd()
    unbound = start(zones, anchor=zones.anchor)
    assert unbound.ask("forged.example.org").rcode() == dns.rcode.SERVFAIL
    unbound.ask("forged.example.org", cd=True)
    wait_until_stored(lab, "forged.example.org")
    unbound.restart()
    assert unbound.ask("forged.example.org").rcode() == dns.rcode.SERVFAIL

    # Unbound's entries must not reach other resolvers by way of a dump and a load either.
    load(lab, [address("ordinary.example.net.")])
    assert load(lab, lab.cli("dump", "--format", "wire", text=False).stdout).report["stored"] == 1
    resolver = lab.resolver(lab.upstream())
    for cd in False, True:
        assert rdata(resolver.ask("forged.example.org", cd=cd)) == ["192.0.2.1"]


@pytest.mark.parametrize("expiry", ["no", "yes"])
def test_its_own_flush_removes_an_entry_over_tcp_with_a_password_and_a_database(lab, start, expiry):
    lab.larderd()
    unbound = start(lab.upstream(), f"127.0.0.1:{free_port()}",
                    cachedb=f'redis-server-password: "x" redis-logical-db: 3 redis-expire-records: {expiry}')
    unbound.ask("www.example.net")
    wait_until_stored(lab, "www.example.net")
    unbound.control("flush", "+c", "www.example.net")
    wait_until(lambda: not is_stored(lab, "www.example.net"), "the entry to go")
    assert "error" not in unbound.log


def test_serve_expired_works_across_a_restart(lab, start):
    lab.larderd()
    upstream = lab.upstream(lambda request: request.respond(f"{request.name} 2 A 192.0.2.1"))
    unbound = start(upstream, cachedb="redis-expire-records: yes",
                    server='serve-expired: yes serve-expired-client-timeout: 0 module-config: "cachedb iterator"')
    unbound.ask("www.example.net")
    upstream.handler = lambda request: None
    time.sleep(3)
    unbound.restart()
    assert rdata(unbound.ask("www.example.net")) == ["192.0.2.1"]


def test_it_resolves_without_larder_cachedb_and_reconnects(lab, start):
    lab.larderd()
    unbound = start(lab.upstream())
    unbound.cachedb.kill()
    assert rdata(unbound.ask("a.example.net")) == ["192.0.2.1"]
    unbound.cachedb.restart()
    names = (f"n{number}.example.net" for number in range(1000))
    wait_until(lambda: unbound.ask(name := next(names)) and is_stored(lab, name), "an answer to be stored")
