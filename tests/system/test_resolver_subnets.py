"""Client subnets (RFC 7871)."""

import dns.edns
import pytest

from harness import free_port, make_query, rdata, wait_until
from resolver_support import SOA, WWW, Client, address, own_network, rcode, silence, start


def option(subnet):
    network, length = subnet.split("/")
    return dns.edns.ECSOption(network, int(length))


def subnet_of(message):
    """(subnet, scope), or None."""
    found = [o for o in message.options if o.otype == dns.edns.ECS]
    return (f"{found[0].address}/{found[0].srclen}", found[0].scopelen) if found else None


def scoped(scope):
    """A handler whose TXT answer names the subnet that it was sent."""
    def handler(request):
        sent = subnet_of(request.query)
        response = request.respond(f'{request.name} 300 TXT "{sent[0] if sent else "none"}"')
        if sent:
            echo = option(sent[0])
            response.use_edns(0, options=[dns.edns.ECSOption(echo.address, echo.srclen, scope if echo.srclen else 0)])
        return response
    return handler


def ask(resolver, subnet=None, **options):
    return resolver.ask(WWW, "TXT", use_edns=0, options=[option(subnet)] if subnet else [], **options)


def fetched_for(resolver, subnet=None, **options):
    return rdata(ask(resolver, subnet, **options))[0].strip('"')


@pytest.fixture
def given(lab):
    lab.larderd()

    def start_with(handler):
        upstream = lab.upstream(handler)
        return start(lab, upstream, "--ecs"), upstream
    return start_with


def test_without_the_flag_no_subnet_goes_upstream_or_comes_back(lab):
    reply = ask(lab.resolver(lab.upstream(scoped(24))), "198.51.100.0/24")
    assert (rdata(reply), subnet_of(reply)) == (['"none"'], None)


def test_a_subnet_is_cut_on_its_way_up_and_echoed_whole(given):
    resolver, upstream = given(scoped(24))
    for _ in "miss", "hit":
        reply = ask(resolver, "198.51.100.77/32")
        assert (rdata(reply), subnet_of(reply)) == (['"198.51.100.0/24"'], ("198.51.100.77/32", 24))
    assert fetched_for(resolver, "2001:db8:1:2ff::/64") == "2001:db8:1:200::/56"
    assert upstream.count() == 2


def test_a_client_that_sends_none_is_known_by_its_address_if_that_is_public(lab):
    with own_network("198.51.100.77", "10.1.2.3", "2001:db8:1:2ff::9"):
        port = free_port()
        resolver = lab.resolver(lab.upstream(scoped(24)), "--ecs", "--allow", "0.0.0.0/0", "--allow", "::/0",
                                "--listen", f"[::]:{port}", host="0.0.0.0", port=port)
        assert fetched_for(resolver, host="198.51.100.77") == "198.51.100.0/24"
        assert fetched_for(resolver, host="2001:db8:1:2ff::9") == "2001:db8:1:200::/56"
        assert fetched_for(resolver, host="10.1.2.3") == fetched_for(resolver, host="127.0.0.1") == "none"
        assert fetched_for(resolver, "0.0.0.0/0", host="198.51.100.77") == "0.0.0.0/0"
        assert subnet_of(ask(resolver, host="198.51.100.77")) is None


def test_an_answer_serves_its_whole_scope_and_nothing_outside(given):
    resolver, upstream = given(scoped(16))
    assert fetched_for(resolver, "198.51.100.0/24") == fetched_for(resolver, "198.51.7.0/24") == "198.51.100.0/24"
    assert subnet_of(ask(resolver, "198.51.7.0/24")) == ("198.51.7.0/24", 16)
    for outside in "198.50.100.0/24", "198.0.0.0/8", "c633::/16":
        assert fetched_for(resolver, outside) == outside
    assert fetched_for(resolver) == "none"
    assert upstream.count() == 5


def test_the_longest_scope_wins(given):
    resolver, upstream = given(scoped(24))
    ask(resolver, "198.51.100.0/24")
    upstream.handler = scoped(16)
    ask(resolver, "198.51.7.0/24")
    assert [fetched_for(resolver, f"198.51.{n}.0/24") for n in (100, 8)] == ["198.51.100.0/24", "198.51.7.0/24"]


def test_a_scope_longer_than_the_source_serves_that_source_alone(given):
    resolver, upstream = given(scoped(24))
    assert [subnet_of(ask(resolver, "198.51.0.0/16")) for _ in range(2)] == [("198.51.0.0/16", 32)] * 2
    assert fetched_for(resolver, "198.51.0.0/16") == fetched_for(resolver, "198.51.0.0/16") == "198.51.0.0/16"
    assert fetched_for(resolver, "198.51.0.0/24") == "198.51.0.0/24"
    assert upstream.count() == 2


@pytest.mark.parametrize("handler", [scoped(0), lambda request: request.respond(f'{WWW} 300 TXT "no option"')])
def test_scope_zero_or_no_option_serves_all(given, handler):
    resolver, upstream = given(handler)
    assert len({fetched_for(resolver, subnet) for subnet in ("198.51.100.0/24", "2001:db8::/32", None)}) == 1
    assert upstream.count() == 1


def test_source_zero_gets_no_subnets_answer_and_gives_its_own_to_none(given):
    resolver, _ = given(scoped(24))
    ask(resolver, "198.51.100.0/24")
    assert fetched_for(resolver, "0.0.0.0/0") == "0.0.0.0/0"
    assert subnet_of(ask(resolver, "0.0.0.0/0")) == ("0.0.0.0/0", 0)
    assert fetched_for(resolver, "203.0.113.0/24") == "203.0.113.0/24"


def test_misses_of_different_subnets_are_not_merged(given):
    resolver, upstream = given(silence)
    subnets = ["198.51.100.0/24", "203.0.113.0/24"]
    with Client(resolver) as client:
        for subnet in subnets:
            client.send(WWW, "TXT", options=[option(subnet)])
        wait_until(lambda: {subnet_of(request.query)[0] for request in upstream.requests} == set(subnets))
        for request in list(upstream.requests):
            request.send(scoped(24)(request))
        for reply in client.receive(), client.receive():
            assert rdata(reply) == [f'"{subnet_of(reply)[0]}"']


def test_a_response_for_another_subnet_is_dropped(given):
    def forge_then_answer(request):
        forged = request.respond(f'{WWW} 300 TXT "forged"')
        forged.use_edns(0, options=[dns.edns.ECSOption("203.0.113.0", 24, 24)])
        return [forged, scoped(24)(request)]
    resolver, _ = given(forge_then_answer)
    assert fetched_for(resolver, "198.51.100.0/24") == "198.51.100.0/24"


def test_a_refused_subnet_is_left_out_on_the_next_try(given):
    resolver, _ = given(lambda r: r.respond(rcode="REFUSED") if subnet_of(r.query) else scoped(0)(r))
    assert fetched_for(resolver, "198.51.100.0/24") == "none"


def test_the_answer_for_a_refused_subnet_serves_that_subnet_alone(given):
    refused = ("203.0.113.0/24", 0)
    resolver, upstream = given(lambda r: r.respond(rcode="REFUSED") if subnet_of(r.query) == refused else scoped(24)(r))
    assert [fetched_for(resolver, "203.0.113.0/24") for _ in range(2)] == ["none"] * 2
    assert fetched_for(resolver, "198.51.100.0/24") == "198.51.100.0/24"
    assert upstream.count() == 3


def test_a_denial_with_scope_zero_serves_all(given):
    def deny(request):
        response = request.respond(rcode="NXDOMAIN", authority=[SOA])
        response.use_edns(0, options=scoped(0)(request).options)
        return response
    resolver, upstream = given(deny)
    assert [rcode(ask(resolver, subnet)) for subnet in ("198.51.100.0/24", "203.0.113.0/24")] == ["NXDOMAIN"] * 2
    assert upstream.count() == 1


@pytest.mark.parametrize("data", [
    b"\0\3\0\0", b"\0\1\x18\0\xc6\x33", b"\0\1\x17\0\xc6\x33\x65", b"\0\1\x21\0" + bytes(5),
], ids=["family", "short", "stray-bits", "long"])
def test_a_malformed_subnet_gets_formerr(given, data):
    resolver, upstream = given(address(1))
    reply = resolver.ask_raw(make_query(WWW, options=[dns.edns.GenericOption(dns.edns.ECS, data)]).to_wire())
    assert (reply[3] & 0x0f, upstream.count()) == (1, 0)


def test_the_variants_of_one_name_are_capped(given, lab):
    resolver, _ = given(scoped(24))
    for third in range(150):
        assert fetched_for(resolver, f"198.51.{third}.0/24") == f"198.51.{third}.0/24"
    assert wait_until(lambda: (entries := lab.stats()["entries"]) > 100 and entries) == 101  # With the list of scopes.
