"""What one host's miss gets from another host's answer."""

import struct
import time

import dns.edns
import dns.flags
import pytest

from fleet.support import Host, Valkey
from harness import rdata, wait_until
from resolver.support import SOA, WWW, address, errors, rcode, silence


@pytest.fixture
def valkey(lab):
    return Valkey(lab)


def with_expiry(value, seconds_from_now):
    return value[:1] + struct.pack("<q", int((time.time() + seconds_from_now) * 1000)) + value[9:]


def test_three_hosts_ask_upstream_once_and_hits_never_touch_valkey(lab, valkey):
    upstream = lab.upstream()
    first, *others = (Host(lab, upstream, valkey, workers=2) for _ in range(3))
    first.share(WWW)
    for host in others:
        assert host.address_of("WWW.Example.COM") == "192.0.2.1"
        wait_until(lambda: host.names() == [WWW])
    valkey("CONFIG", "RESETSTAT")
    for host in first, *others:
        assert host.address_of(WWW) == "192.0.2.1"
    assert upstream.count() == 1 and b"cmdstat_mget" not in valkey("INFO", "commandstats")
    assert [host.lookups("hit") for host in (first, *others)] == [0, 1, 1]


def test_aliases_denials_signatures_and_large_answers_arrive_whole(lab, valkey):
    signature = "RRSIG A 13 3 300 20400101000000 20200101000000 1 example.com. c2lnbmF0dXJl"

    def handler(request):
        if request.name.startswith("gone"):
            return request.respond(rcode="NXDOMAIN", authority=[SOA])
        if request.name.startswith("large"):
            return request.respond(*(f'{request.name} 300 TXT "{n:0200}"' for n in range(5)))
        reply = request.respond(f"{request.name} 600 CNAME {WWW}", f"{WWW} 300 A 192.0.2.1", f"{WWW} 300 {signature}")
        reply.flags |= dns.flags.AD
        return reply

    def summary(reply):
        return reply.rcode(), reply.flags, rdata(reply), reply.authority
    upstream = lab.upstream(handler)
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    for question in ("gone.example.com", "A"), ("large.example.com", "TXT"), ("{a}*[.example.com", "A"):
        expected = summary(first.share(*question, want_dnssec=True, tcp=True))
        assert summary(second.ask(*question, want_dnssec=True, tcp=True)) == expected
    assert expected[1] & dns.flags.AD and len(expected[2]) == 3
    assert upstream.count() == second.lookups("hit") == 3


def test_failures_and_answers_with_no_ttl_are_not_shared(lab, valkey):
    upstream = lab.upstream(lambda request: request.respond(rcode="SERVFAIL"))
    host = Host(lab, upstream, valkey)
    assert rcode(host.ask("broken.example.com")) == "SERVFAIL"
    upstream.handler = address(1, ttl=0)
    host.ask("fleeting.example.com")
    upstream.handler = address(1)
    host.share(WWW)
    assert len(valkey.answer_keys()) == 1


def test_the_key_and_the_value_have_the_documented_bytes(lab, valkey):
    before = time.time()
    Host(lab, lab.upstream(), valkey).share(WWW)
    (key, value), = valkey.values().items()
    assert key == b"larder:1:{f43f}\3com\7example\3www\x41"
    version, expiry, stamp = struct.unpack("<BqQ", value[:17])
    assert (version, stamp, value[17:]) == (1, 0, b"\x41\x0b\xc0\0\2\1")
    assert before + 299.99 <= expiry / 1000 <= time.time() + 300 and 0 < valkey("TTL", key) <= 300


def test_neither_rounding_a_floor_nor_a_slow_clock_extends_a_ttl(lab, valkey):
    upstream = lab.upstream()
    first = Host(lab, upstream, valkey)
    second = Host(lab, upstream, valkey, settings="min_ttl = 3600")

    def ttl_on_second(name, seconds_left):
        valkey("FLUSHALL")
        first.share(name)
        valkey.put_back({key: with_expiry(value, seconds_left) for key, value in valkey.values().items()})
        return second.ask(name).answer[0].ttl
    assert 70 <= ttl_on_second("aged.example.com", 100.99) <= 100
    assert second.ask("aged.example.com").answer[0].ttl <= 100
    assert ttl_on_second("skewed.example.com", 86400) == 300
    assert upstream.count() == 2
    ttl_on_second("ending.example.com", 0.99)
    assert upstream.count("ending.example.com") == 2


def test_tags_and_unchecked_answers_stay_apart(lab, valkey):
    upstream = lab.upstream(address(1))
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    tagged = Host(lab, upstream, valkey, "--tag", "guests")
    first.share(WWW, cd=True)
    upstream.handler = address(2)
    assert rdata(second.share(WWW)) == ["192.0.2.2"]
    upstream.handler = address(3)
    assert tagged.address_of(WWW) == "192.0.2.3"
    assert (rdata(second.ask(WWW, cd=True)), first.address_of(WWW)) == (["192.0.2.1"], "192.0.2.2")
    assert upstream.count() == 3


@pytest.mark.parametrize("scope, sent, served, not_served", [
    (16, "198.51.100.0/24", ["198.51.7.0/24", "198.51.0.0/16"], ["198.52.100.0/24", "198.50.0.0/15", None]),
    (0, "198.51.100.0/24", ["203.0.113.0/24", "2001:db8::/56", None], []),
    (24, "198.51.0.0/16", ["198.51.0.0/16"], ["198.51.0.0/24", "198.51.0.0/17"]),
    (48, "2001:db8:1:100::/56", ["2001:db8:1:200::/56"], ["2001:db8:2:100::/56"]),
    (0, None, [None], ["198.51.100.0/24"]),
])
def test_an_answer_serves_its_whole_scope_and_nothing_else(lab, valkey, scope, sent, served, not_served):
    def scoped(request):
        response = address(1)(request)
        echoes = [dns.edns.ECSOption(o.address, o.srclen, scope) for o in request.query.options if o.srclen]
        response.use_edns(0, options=echoes)
        return response

    def client(subnet):
        network, length = (subnet or "0.0.0.0/0").split("/")
        return {"use_edns": 0, "options": [dns.edns.ECSOption(network, int(length))]}
    upstream = lab.upstream(scoped)
    first, second = Host(lab, upstream, valkey, "--ecs"), Host(lab, upstream, valkey, "--ecs")
    scope_told = first.share(WWW, **client(sent)).options[0].scopelen
    upstream.handler = address(2, ttl=0)
    for subnet in not_served:
        assert rdata(second.ask(WWW, **client(subnet))) == ["192.0.2.2"], subnet
    for subnet in served:
        reply = second.ask(WWW, **client(subnet))
        assert (rdata(reply), reply.options[0].scopelen) == (["192.0.2.1"], scope_told), subnet
    for subnet in not_served:
        assert rdata(second.ask(WWW, **client(subnet))) == ["192.0.2.2"], subnet


def test_a_bad_value_is_a_miss_and_is_replaced(lab, valkey):
    upstream = lab.upstream()
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    damages = [lambda good: b"", lambda good: b"\2" + good[1:], lambda good: good[:-1], lambda good: good[:17],
               lambda good: good + b"\0", lambda good: good[:17] + b"\xff" * 70000,
               lambda good: good[:17] + b"\xc4\x0b\2",  # SERVFAIL
               lambda good: good[:17] + b"\x01" + good[18:]]  # This answer was fetched without DO.
    for number, damage in enumerate(damages):
        name = f"n{number}.example.com."
        valkey("FLUSHALL")
        first.share(name)
        (key, good), = valkey.values().items()
        valkey("SET", key, damage(good))
        assert rdata(second.share(name)) == ["192.0.2.1"]
        assert (upstream.count(name), second.lookups("invalid"), valkey("GET", key)[9:]) == (2, number + 1, good[9:])


def ask_until_a_prefetch(host):
    wait_until(lambda: [host.ask(WWW) for _ in range(4)] and host.metric("prefetches_total"), "a prefetch")


def test_a_prefetch_does_not_settle_for_the_answer_that_is_ending(lab, valkey):
    upstream = lab.upstream(address(1, ttl=5))
    host = Host(lab, upstream, valkey)
    host.share(WWW)
    ask_until_a_prefetch(host)
    wait_until(lambda: host.metric("valkey_writes_total", result="stored") >= 2, "the new answer to be shared")
    assert host.lookups("hit") == 0


def test_a_prefetch_takes_a_newer_answer_from_the_fleet(lab, valkey):
    upstream = lab.upstream()
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey, settings="max_ttl = 5")
    first.share(WWW)
    ask_until_a_prefetch(second)
    wait_until(lambda: second.lookups("hit") >= 2)
    assert upstream.count() == 1


def test_an_answer_from_the_fleet_is_served_stale_by_the_readers_own_rule(lab, valkey):
    upstream = lab.upstream()
    first = Host(lab, upstream, valkey)
    second = Host(lab, upstream, valkey, "--serve-stale", "3600", settings="max_ttl = 1")
    first.share(WWW)
    second.ask(WWW)
    time.sleep(1.1)
    upstream.handler = silence
    # Valkey's fresh answer wins over the local stale one.
    assert errors(second.ask(WWW, use_edns=0)) == [] and second.lookups("hit") == 2
    valkey("FLUSHALL")
    time.sleep(1.1)
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    reply = second.ask(WWW, use_edns=0)
    assert (rdata(reply), errors(reply), valkey.answer_keys()) == (["192.0.2.1"], [3], [])
