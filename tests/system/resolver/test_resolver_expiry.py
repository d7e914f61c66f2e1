"""What happens around an answer's expiry: TTL limits, stale answers and prefetch.

The tests that use `start_either` or `stale` run on the library's example too.
"""

import time

import pytest

from harness import rdata, wait_until
from resolver.support import SOA, WWW, address, errors, rcode, silence, start

STALE = (["192.0.2.1"], 30, [3])


def summary(reply):
    return rdata(reply), reply.answer and reply.answer[0].ttl, errors(reply)


@pytest.fixture(scope="module")
def expired(module_lab, start_either):
    """Provides a resolver with serve-stale, its upstream, and names that have expired in its cache: one for each
    test."""
    larderd = module_lab.larderd()
    module_lab.cli("purge", "--all")
    upstream = module_lab.upstream(address(1, ttl=1))
    resolver = start_either(module_lab, upstream, stale=3600)
    names = [f"n{i}.example.com." for i in range(20)]
    for name in names:
        resolver.ask(name)
    time.sleep(1.1)
    yield resolver, upstream, names
    resolver.close()
    larderd.close()


@pytest.fixture
def stale(expired):
    resolver, upstream, names = expired
    return resolver, upstream, names.pop()


def test_the_upstream_is_tried_before_a_stale_answer(stale):
    resolver, upstream, name = stale
    upstream.handler = address(2)
    assert summary(resolver.ask(name, use_edns=0)) == (["192.0.2.2"], 300, [])


@pytest.mark.parametrize("failure", ["SERVFAIL", "REFUSED"])
def test_a_failure_gives_the_stale_answer(stale, failure):
    resolver, upstream, name = stale
    upstream.handler = lambda request: request.respond(rcode=failure)
    assert summary(resolver.ask(name, use_edns=0)) == STALE


def test_stale_answers_are_counted_over_both_transports(lab):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=1))
    resolver = start(lab, upstream, "--serve-stale", "1h")
    resolver.ask(WWW)
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    time.sleep(1.1)
    assert [summary(resolver.ask(WWW, use_edns=0, tcp=tcp)) for tcp in (False, True)] == [STALE] * 2
    assert resolver.metric("stale_answers_total") == 2


def test_a_client_without_stale_answers_keeps_the_copy_that_another_wants(lab, start_either):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=1))
    patient, strict = start_either(lab, upstream, stale=3600), start_either(lab, upstream)
    wait_until(lambda: "past expiry" in lab.diagnosis("stale")["finding"], "the window")
    strict.ask(WWW)
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    time.sleep(1.1)
    assert (rcode(strict.ask(WWW)), summary(patient.ask(WWW, use_edns=0))) == ("SERVFAIL", STALE)


def test_a_slow_upstream_gives_the_stale_answer_and_still_refreshes_it(stale):
    resolver, upstream, name = stale
    upstream.handler = silence
    started = time.monotonic()
    assert summary(resolver.ask(name, use_edns=0)) == STALE
    assert time.monotonic() - started >= 1.75
    assert summary(resolver.ask(name, use_edns=0)) == STALE
    upstream.handler = address(2)
    upstream.requests[-1].send(address(2)(upstream.requests[-1]))
    wait_until(lambda: rdata(resolver.ask(name)) == ["192.0.2.2"], "the fresh answer")


@pytest.mark.parametrize("fresh", [
    address(2, ttl=0), lambda r: r.respond(rcode="NXDOMAIN"), lambda r: r.respond(),
    lambda r: r.respond(rcode="NXDOMAIN", authority=[SOA.replace(" 300 ", " 0 ")]),
], ids=["ttl-0", "nxdomain", "nodata", "nxdomain-ttl-0"])
def test_a_fresh_answer_that_is_not_kept_still_ends_the_stale_one(stale, module_lab, fresh):
    resolver, upstream, name = stale
    entries = module_lab.stats()["entries"]
    upstream.handler = fresh
    assert "192.0.2.1" not in rdata(resolver.ask(name))
    wait_until(lambda: module_lab.stats()["entries"] == entries - 1, "the stale entry to go")
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    assert rcode(resolver.ask(name)) == "SERVFAIL"


def test_a_fresh_denial_replaces_the_stale_answer(stale):
    resolver, upstream, name = stale
    upstream.handler = lambda request: request.respond(rcode="NXDOMAIN", authority=[SOA])
    resolver.ask(name)
    upstream.handler = silence
    assert rcode(resolver.ask(name)) == "NXDOMAIN"


def test_nothing_is_stale_without_the_flag_past_its_time_or_after_ttl_zero(lab, start_either):
    lab.larderd()
    upstream = lab.upstream(lambda request: address(1, ttl=0 if "zero" in request.name else 1)(request))
    off, brief, long = (start_either(lab, upstream, tag=stale, stale=stale) for stale in (0, 1, 3600))
    cases = [(off, WWW), (brief, WWW), (long, "zero.example.com"), (long, WWW)]
    for resolver, name in cases:
        resolver.ask(name)
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    time.sleep(2.1)
    assert [rcode(resolver.ask(name)) for resolver, name in cases] == ["SERVFAIL"] * 3 + ["NOERROR"]


def test_ttls_have_a_floor_and_caps(lab):
    def by_name(request):
        ttl = request.name.split(".")[0]
        return address(1, ttl)(request) if ttl.isdigit() else request.respond(rcode="NXDOMAIN", authority=[SOA])
    resolver = start(lab, lab.upstream(by_name), settings='min_ttl = 60\nmax_ttl = "1h"\nmax_negative_ttl = 100')
    assert [resolver.ask(f"{ttl}.example.com").answer[0].ttl for ttl in (0, 5, 600, 86400)] == [0, 60, 600, 3600]
    assert resolver.ask(WWW).authority[0].ttl == 100


def test_a_hot_name_is_refreshed_once_before_it_expires_and_a_cold_one_is_not(lab, start_either):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=5))
    resolver = start_either(lab, upstream, workers=4)
    resolver.ask("cold.example.com")
    resolver.ask(WWW)
    upstream.handler = address(2)
    wait_until(lambda: {rdata(resolver.ask(WWW))[0] for _ in range(8)} == {"192.0.2.2"}, "the fresh answer")
    assert (upstream.count(WWW), upstream.count("cold.example.com"), lab.stats()["misses"]) == (2, 1, 2)


def test_a_hot_name_never_misses_and_one_worker_refreshes_it(lab):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=5))
    resolver = start(lab, upstream, workers=4)
    without = start(lab, upstream, "--tag", "off", settings="prefetch = false")
    resolver.ask("cold.example.com")
    resolver.ask(WWW)
    without.ask("other.example.com")

    def misses_without_prefetch():
        for _ in range(8):
            assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
        without.ask("other.example.com")
        return without.metric("misses_total")
    wait_until(lambda: misses_without_prefetch() == 2, "the name that came last to expire")
    assert (rdata(resolver.ask(WWW)), resolver.metric("misses_total")) == (["192.0.2.1"], 2)
    wait_until(lambda: upstream.count(WWW) - 1 == resolver.metric("prefetches_total") in (1, 2), "one query each")
    assert (upstream.count("cold.example.com"), without.metric("prefetches_total")) == (1, 0)
