"""The side that faces upstreams: merging, forgeries, retries, failover, zones, failures and loops."""

import itertools
import socket
import threading
import time

import dns.edns
import dns.flags
import dns.message
import pytest

from harness import free_port, make_query, rdata, require, wait_until
from resolver.support import (EXTENDED_ERROR, WWW, Client, address, errors, own_network, rcode, refusal, silence,
                              start, unused_address)


def names(count, zone="example.com."):
    return [f"n{i}.{zone}" for i in range(count)]


def wait_until_avoided(resolver, upstream):
    """Sends rounds of queries until one avoids the upstream. A delay at the other upstream can spoil a round."""
    zones = (f"round{number}.example.com." for number in itertools.count())

    def is_avoided():
        before = upstream.count()
        assert all(rdata(resolver.ask(name)) for name in names(100, next(zones)))
        return upstream.count() - before < 15
    wait_until(is_avoided, f"{upstream.address} to be avoided")


def test_it_resolves_without_larderd_and_caches_once_that_starts(lab):
    upstream = lab.upstream()
    resolver = lab.resolver(upstream)
    assert [rdata(resolver.ask(WWW)) for _ in range(2)] == [["192.0.2.1"]] * 2
    assert upstream.count() == 2 and "not caching" in resolver.log
    lab.larderd()
    resolver.wait_for_log("connected to the cache")
    resolver.ask(WWW)
    wait_until(lambda: lab.stats()["entries"] == 1)
    resolver.ask(WWW)
    assert upstream.count() == 3


def test_equal_misses_share_one_upstream_query(lab):
    upstream = lab.upstream(silence)
    resolver = start(lab, upstream)
    spellings = {1: WWW, 2: WWW.upper(), 3: WWW.title()}
    with Client(resolver) as client:
        for number, name in spellings.items():
            client.send(name, id=number, want_dnssec=number == 2)
        wait_until(lambda: resolver.metric("misses_total") == 3 and upstream.requests)
        upstream.requests[0].send(address(1)(upstream.requests[0]))
        replies = [client.receive() for _ in spellings]
    assert {reply.id: reply.question[0].name.to_text() for reply in replies if rdata(reply)} == spellings


def test_ids_and_source_ports_are_random(lab):
    upstream = lab.upstream()
    resolver = lab.resolver(upstream)
    for name in names(100):
        resolver.ask(name, id=1)
    for values in [r.query.id for r in upstream.requests], [r.source[1] for r in upstream.requests]:
        steps = {b - a for a, b in zip(values, values[1:])}
        assert len(set(values)) > 90 and len(steps) > 90 and max(values) - min(values) > 10000


def test_a_response_from_another_source_or_for_another_query_is_ignored(lab):
    def forge_then_answer(request):
        wrong_id = address(66)(request)
        wrong_id.id ^= 1
        not_a_response = address(66)(request)
        not_a_response.flags &= ~dns.flags.QR
        others = [dns.message.make_response(make_query(*question, id=request.query.id))
                  for question in (["other.example.com"], [WWW, "AAAA"])]
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as elsewhere:
            elsewhere.sendto(address(66)(request).to_wire(), request.source)
        return [b"", wrong_id, not_a_response, *others, address(66)(request).to_wire()[:-14], address(1)(request)]
    assert rdata(lab.resolver(lab.upstream(forge_then_answer)).ask(WWW)) == ["192.0.2.1"]


def test_a_malformed_response_is_never_cached(lab):
    lab.larderd()
    upstream = lab.upstream(lambda request: address(1)(request).to_wire()[:-14])
    reply = lab.resolver(upstream).ask(WWW, use_edns=0)
    assert (rcode(reply), errors(reply), upstream.count(), lab.stats()["entries"]) == ("SERVFAIL", [24], 3, 0)


def test_records_that_do_not_belong_to_the_question_are_dropped(lab):
    lab.larderd()
    planted = "bank.example.net. 300 A 203.0.113.66"
    upstream = lab.upstream(lambda r: r.respond(f"{r.name} 300 A 192.0.2.1", planted, additional=[planted]))
    resolver = lab.resolver(upstream)
    for name in WWW, WWW:
        reply = resolver.ask(name)
        assert (rdata(reply), reply.additional) == (["192.0.2.1"], [])
    assert lab.cli("get", "bank.example.net", check=False).returncode == 1


def test_a_lost_query_is_sent_again_and_a_late_response_still_counts(lab):
    def answer_the_first_try(_):
        if len(upstream.requests) == 2:
            upstream.requests[0].send(address(1)(upstream.requests[0]))
    upstream = lab.upstream(answer_the_first_try)
    assert rdata(lab.resolver(upstream).ask(WWW)) == ["192.0.2.1"]


def test_silence_gives_servfail_after_three_tries_and_only_unanswered_probes_mark_an_upstream_down(lab):
    upstream = lab.upstream(silence)
    resolver = start(lab, upstream)
    with Client(resolver) as client:
        for name in names(3):
            client.send(name, use_edns=0)
        replies = [client.receive() for _ in range(3)]
    assert [(rcode(reply), errors(reply)) for reply in replies] == [("SERVFAIL", [22])] * 3
    assert upstream.count() == 9 and upstream.probes and "is down" not in resolver.log

    upstream.probe_handler = silence
    resolver.ask(WWW)
    resolver.wait_for_log(f"upstream {upstream.address} is down: no response")
    upstream.probe_handler = lambda request: request.respond(rcode="REFUSED")
    wait_until(lambda: resolver.metric("upstream_up", upstream=upstream.address) == 1, "a probe to find it up")


def test_a_referral_is_no_answer_while_another_upstream_may_have_one(lab):
    def refer(request):
        response = request.respond(authority=[". 300 NS a.root.example."])
        response.flags &= ~(dns.flags.RA | dns.flags.AA)
        return response
    lame = lab.upstream(refer)
    resolver = lab.resolver(lame, "--upstream", lab.upstream().address)
    for name in names(2000):
        assert rdata(resolver.ask(name)) == ["192.0.2.1"]
        if lame.count():
            break
    assert lame.count()
    assert lab.resolver(lame).ask(WWW).authority[0][0].to_text() == "a.root.example."


@pytest.mark.parametrize("reject", [
    lambda wire: wire[:2] + b"\x81\x01" + bytes(8), lambda wire: wire[:2] + b"\x81\x01" + wire[4:],
], ids=["bare", "turned-round"])
def test_an_upstream_without_edns_is_asked_without(lab, reject):
    def old_server(request):
        return address(1)(request) if request.query.edns < 0 else reject(request.wire)
    lab.larderd()
    upstream = lab.upstream(old_server)
    resolver = lab.resolver(upstream)
    assert [rdata(resolver.ask(WWW, want_dnssec=True)) for _ in range(2)] == [["192.0.2.1"]] * 2
    assert upstream.count() == 2


@pytest.mark.parametrize("tcp", [False, True])
def test_bytes_after_a_whole_query_or_response_are_ignored(lab, tcp):
    upstream = lab.upstream(lambda request: address(1)(request).to_wire() + b"\xff" * 24)
    resolver = lab.resolver(("tcp://" if tcp else "") + upstream.address)
    reply = resolver.ask_raw(make_query(WWW).to_wire() + bytes(24), tcp=tcp)
    assert rdata(dns.message.from_wire(reply)) == ["192.0.2.1"]


def test_one_link_local_address_on_two_interfaces_is_two_upstreams_even_if_they_appear_late(lab):
    with own_network():
        resolver = start(lab, "fe80::1%wan0", settings='[forward]\ncorp = "fe80::1%vpn0"\nlan = "tcp://fe80::1%vpn0"')
        assert errors(resolver.ask("early.corp", use_edns=0)) == [23]
        lab.run(require("ip"), "link", "add", "wan0", "type", "veth", "peer", "name", "vpn0")
        for last, interface in enumerate(["wan0", "vpn0"], 1):
            lab.run(require("ip"), "link", "set", interface, "up")
            lab.run(require("ip"), "address", "add", "fe80::1/64", "dev", interface, "nodad")
            lab.upstream(address(last), host=f"fe80::1%{interface}", port=53)
        replies = [rdata(resolver.ask(name)) for name in (WWW, "www.corp", "www.lan")]
        assert replies == [["192.0.2.1"], ["192.0.2.2"], ["192.0.2.2"]]


def test_a_tcp_upstream_is_asked_over_one_connection(lab):
    upstream = lab.upstream()
    resolver = lab.resolver(f"tcp://{upstream.address}")
    assert all(rdata(resolver.ask(name)) for name in names(5))
    assert upstream.count(tcp=True) == 5 and len({request.source for request in upstream.requests}) == 1


def test_the_faster_upstream_gets_most_queries(lab):
    slow = lab.upstream(lambda request: threading.Timer(0.1, request.send, [address(1)(request)]).start())
    wait_until_avoided(lab.resolver(lab.upstream(), "--upstream", slow.address), slow)


@pytest.mark.parametrize("handler", [
    silence, lambda r: r.respond(rcode="SERVFAIL"), lambda r: r.respond(rcode="REFUSED"),
], ids=["silent", "servfail", "refused"])
def test_a_bad_upstream_fails_no_query_and_is_soon_avoided(lab, handler):
    bad = lab.upstream(handler)
    wait_until_avoided(lab.resolver(lab.upstream(), "--upstream", bad.address), bad)
    wait_until(bad.count, "it to have been tried")


def test_an_upstream_that_is_down_is_left_alone_until_it_returns(lab):
    port = free_port()
    gone = f"127.0.0.1:{port}"
    resolver = start(lab, lab.upstream(), "--upstream", gone)
    assert all(rdata(resolver.ask(name)) for name in names(50))
    assert resolver.metric("upstream_up", upstream=gone) == 0
    assert resolver.metric("upstream_queries_total", upstream=gone) < 8
    assert resolver.log.count(f"upstream {gone} is down") == 1
    lab.upstream(port=port)
    wait_until(lambda: resolver.metric("upstream_up", upstream=gone) == 1)
    resolver.wait_for_log(f"upstream {gone} answers again")


def test_the_longest_zone_wins(lab):
    default, corp, lab_zone = (lab.upstream(address(i)) for i in (1, 2, 3))
    resolver = start(lab, default, settings=f'[forward]\n"Corp.Example." = "{corp.address}"\n'
                                            f'"lab.corp.example" = ["{lab_zone.address}"]')
    for name, last in {"corp.example": 2, "WWW.CORP.example": 2, "notcorp.example": 1, "example": 1,
                       "a.b.lab.corp.example": 3, "xlab.corp.example": 2, "lab\\.corp.example": 1}.items():
        assert rdata(resolver.ask(name)) == [f"192.0.2.{last}"], name
    resolver.ask("lab.corp.example", "DS")
    assert corp.count(rdtype="DS") == 1


def test_a_zone_never_falls_back_to_other_upstreams(lab):
    default = lab.upstream()
    reply = start(lab, default, settings=f'[forward]\ncorp = "{unused_address()}"').ask("www.corp", use_edns=0)
    assert (rcode(reply), errors(reply), default.count()) == ("SERVFAIL", [23], 0)


def test_a_name_that_no_upstream_serves_is_refused(lab):
    resolver = start(lab, None, settings=f'[forward]\ncorp = "{lab.upstream().address}"')
    assert (rcode(resolver.ask("www.corp")), rcode(resolver.ask(WWW))) == ("NOERROR", "REFUSED")


def with_error(response, code, text):
    response.use_edns(0, options=[dns.edns.GenericOption(EXTENDED_ERROR, code.to_bytes(2, "big") + text)])
    return response


def test_a_failure_is_remembered_briefly_by_all_workers_with_its_reason(lab):
    lab.larderd()
    upstream = lab.upstream(lambda request: with_error(request.respond(rcode="SERVFAIL"), 6, b"bad signature"))
    resolver = lab.resolver(upstream, workers=4)
    assert errors(resolver.ask(WWW, use_edns=0)) == [6]
    started = time.monotonic()
    replies = [resolver.ask(WWW, use_edns=0) for _ in range(12)]
    assert upstream.count() <= 1 + int(time.monotonic() - started)
    assert {rcode(reply) for reply in replies} == {"SERVFAIL"} and errors(replies[0]) == [6, 13]
    assert b"bad signature" in replies[0].to_wire()
    upstream.handler = address(1)
    wait_until(lambda: rdata(resolver.ask(WWW)), "the failure to be forgotten")


def test_extended_errors_are_stored_with_the_answer(lab):
    lab.larderd()
    upstream = lab.upstream(lambda request: with_error(address(1)(request), 4, b"forged by policy"))
    resolver = lab.resolver(upstream)
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
    reply = resolver.ask(WWW, use_edns=0)
    assert (errors(reply), b"forged by policy" in reply.to_wire(), upstream.count()) == ([4], True, 1)


def test_tags_keep_resolvers_apart_in_one_arena(lab):
    lab.larderd()
    inside = lab.resolver(lab.upstream(address(1)), "--tag", "inside")
    outside = lab.resolver(lab.upstream(address(2)))
    also_inside = lab.resolver(unused_address(), "--tag", "inside")
    replies = [rdata(resolver.ask(WWW)) for resolver in (inside, outside, inside, also_inside)]
    assert replies == [["192.0.2.1"], ["192.0.2.2"], ["192.0.2.1"], ["192.0.2.1"]]


@pytest.mark.parametrize("listen", ["127.0.0.1", "0.0.0.0"])
def test_a_resolver_that_is_its_own_upstream_does_not_start(lab, listen):
    port = free_port()
    assert "forwarding loop" in refusal(lab, "--listen", f"{listen}:{port}", "--upstream", f"127.0.0.1:{port}")


def test_a_loop_through_another_server_is_noticed(lab):
    port = free_port()
    first = start(lab, f"127.0.0.1:{port}", workers=2)
    second = start(lab, first, port=port, workers=2)
    assert rcode(second.ask(WWW)) == "SERVFAIL"

    # Both send probes. The one whose probe comes back first breaks the loop, and the other may then see none.
    def noticed():
        return [(resolver, other) for resolver, other in ((first, second), (second, first))
                if f"forwarding loop: upstream {other.address} sends queries for '.' back here" in resolver.log]
    wait_until(noticed, "either to log the loop")
    resolver, other = noticed()[0]
    sent = resolver.metric("upstream_queries_total", upstream=other.address)
    assert b"forwarding loop" in resolver.ask("next.example.com", use_edns=0).to_wire()
    assert resolver.metric("upstream_queries_total", upstream=other.address) == sent < 30


def test_a_loop_for_one_zone_is_noticed_and_spares_the_rest(lab):
    port = free_port()
    router = start(lab, lab.upstream(), settings=f'[forward]\nlan = "127.0.0.1:{port}"')
    resolver = lab.resolver(router, port=port)
    with Client(resolver) as client:
        client.send("printer.lan")
        resolver.wait_for_log("forwarding loop: .* queries for 'printer.lan.' back here")
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
