"""Upgrading larderd and rolling it back, while clients of both versions stay attached."""

import pytest

from cachedb import support as cachedb_support
from cli.support import address, load, objects
from harness import rdata
from harness.peers import start_cachedb
from releases.support import (KINDS, TTL, WWW, check_healthy, compile_against, entries, library_of, start_example,
                              store_types_and_tags, wait_for_names)


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_attached_clients_go_on_storing_and_nothing_is_lost(lab, old, release, stop):
    larderd = old.larderd()
    upstream = lab.upstream(lambda request: request.respond(f"{request.name} {TTL} A 192.0.2.1"))
    example = release.source / "client/example/resolver.c"
    resolvers = [
        old.resolver(upstream), lab.resolver(upstream),
        start_example(lab, compile_against(release, example, lab.path / "static", static=True), upstream),
        start_example(lab, compile_against(release, example, lab.path / "dynamic"), upstream, library_of(lab))]
    cachedbs = [cachedb_support.Client(start_cachedb(side)) for side in (old, lab)]
    names, keys = [], []

    def store_through_each(label):
        for number, resolver in enumerate(resolvers):
            names.append(f"{label}.resolver{number}.example.")
            assert rdata(resolver.ask(names[-1])) == ["192.0.2.1"]
        for number, cachedb in enumerate(cachedbs):
            keys.append(f"{label}.cachedb{number}.example.")
            assert cachedb("SET", cachedb_support.key(keys[-1]), cachedb_support.value(keys[-1][:-1], ttl=TTL)) == "+OK"

    def check_each_has_all():
        for resolver in resolvers:
            assert all(rdata(resolver.ask(name)) == ["192.0.2.1"] for name in names)
        for cachedb in cachedbs:
            assert all(cachedb("GET", cachedb_support.key(key)) for key in keys)
        assert upstream.count() == asked

    store_through_each("first")
    wait_for_names(old, names + keys)
    for step, side in enumerate([lab, old, lab]):
        getattr(larderd, stop)()
        asked = upstream.count()
        check_each_has_all()
        store_through_each(f"queued{step}")  # These wait in the rings for the next server.
        larderd = side.larderd()
        wait_for_names(side, names + keys)
        store_through_each(f"live{step}")
        wait_for_names(side, names + keys)
        asked = upstream.count()
        check_each_has_all()
        for reader in old, lab:
            assert [entry.name for entry in entries(reader)] == sorted(names + keys)
            assert len(reader.stats()["clients"]) == len(resolvers) + len(cachedbs)
        check_healthy(side)


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("stop, resizes", [("terminate", False), ("kill", False), ("terminate", True)])
def test_entries_stored_during_a_rollback_are_all_shown_and_purged(lab, old, kinds, stop, resizes):
    """The old larderd does not update what the new one has recorded about the entries, so that must not be trusted."""
    larderd = lab.larderd()
    load(lab, [address("first.example.org.", ttl=TTL), address("second.example.org.", ttl=TTL)])
    assert objects(lab, "purge", "first.example.org.")[0]["entries"] == 1
    getattr(larderd, stop)()

    larderd = old.larderd()
    count = 1 + sum(store(old) for store in KINDS[kinds])
    count += store_types_and_tags(old, "other.example.")
    if resizes:
        old.cli("resize", "16M")
    stored = entries(old)
    assert len(stored) == count

    def check_get():
        assert entries(lab, "get", WWW) == [entry for entry in stored if entry.name == WWW]

    def check_purge(name):
        left = [entry for entry in stored if entry.name != name]
        assert objects(lab, "purge", name)[0]["entries"] == len(stored) - len(left) > 1
        assert entries(old) == left
        return left

    check_get()
    stored = check_purge("other.example.")
    check_healthy(old)
    getattr(larderd, stop)()
    check_get()
    lab.larderd(size=None)
    check_get()
    check_purge(WWW)
    check_healthy(lab)
