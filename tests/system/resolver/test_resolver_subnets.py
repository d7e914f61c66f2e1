"""Client subnets (RFC 7871). The tests that use `given` run on the library's example too."""

import dns.edns
import pytest

from fleet.support import Host, Valkey
from harness import ask_raw, free_port, make_query, rdata, wait_until
from resolver.support import SOA, WWW, Client, address, has_table, own_network, rcode, silence, start


def option(subnet):
    network, length = subnet.split("/")
    return dns.edns.ECSOption(network, int(length))


def subnet_of(message):
    """Returns the message's subnet and scope, or None."""
    found = [o for o in message.options if o.otype == dns.edns.ECS]
    return (f"{found[0].address}/{found[0].srclen}", found[0].scopelen) if found else None


def scoped(scope):
    """Returns a handler whose TXT answer names the subnet that it was sent."""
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
def given(lab, start_either):
    lab.larderd()

    def start_with(handler):
        upstream = lab.upstream(handler)
        return start_either(lab, upstream, ecs=True), upstream
    return start_with


def test_without_the_flag_no_subnet_goes_upstream_or_comes_back(lab, start_either):
    reply = ask(start_either(lab, lab.upstream(scoped(24))), "198.51.100.0/24")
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


def test_a_subnet_that_is_not_public_does_not_go_upstream(given):
    resolver, upstream = given(scoped(24))
    for subnet in ("10.1.2.0/24", "172.16.0.0/12", "192.168.1.7/32", "100.64.0.0/24", "127.0.0.0/24", "169.254.1.0/24",
                   "224.0.0.0/24", "0.0.0.0/24", "fd00:1::/56", "fe80::/56", "ff02::/56", "::/56"):
        reply = ask(resolver, subnet)
        assert (rdata(reply), subnet_of(reply)) == (['"none"'], (subnet, int(subnet.split("/")[1])))
    assert upstream.count() == 1
    assert fetched_for(resolver, "172.32.0.0/24") == "172.32.0.0/24"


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


def without_option(request):
    return request.respond(f'{WWW} 300 TXT "no option"')


def denial_without_option(request):
    return request.respond(rcode="NXDOMAIN", authority=[SOA])


def without_edns(request):
    response = without_option(request)
    response.use_edns(False)
    return response


def formerr_for_a_subnet(request):
    return request.respond(rcode="FORMERR") if subnet_of(request.query) else without_option(request)


def formerr_for_edns(request):
    response = request.respond(rcode="FORMERR") if request.query.edns >= 0 else without_option(request)
    response.use_edns(False)
    return response


@pytest.mark.parametrize("handler, queries", [
    (scoped(0), 1), (without_option, 2), (denial_without_option, 2), (without_edns, 2), (formerr_for_a_subnet, 2)])
def test_scope_zero_or_an_upstream_without_subnets_serves_all(given, lab, handler, queries):
    resolver, upstream = given(handler)
    replies = [ask(resolver, subnet) for subnet in ("198.51.100.0/24", "2001:db8::/32", None)]
    assert {rcode(reply) for reply in replies} == {"NXDOMAIN" if handler is denial_without_option else "NOERROR"}
    assert len({str(rdata(reply)) for reply in replies}) == 1
    assert subnet_of(replies[0]) == ("198.51.100.0/24", 0)
    assert (upstream.count(), lab.stats()["entries"]) == (queries, 1)


def test_an_upstream_without_edns_serves_all(lab):
    lab.larderd()
    upstream = lab.upstream(formerr_for_edns)
    resolver = lab.resolver(upstream, "--ecs")
    assert {fetched_for(resolver, subnet) for subnet in ("198.51.100.0/24", "2001:db8::/32", None)} == {"no option"}
    assert (upstream.count(), lab.stats()["entries"]) == (3, 1)


def sent(upstream):
    """Returns the latest request for each subnet, with None for no subnet."""
    return {(subnet_of(request.query) or [None])[0]: request for request in list(upstream.requests)}


def ask_at_once(client, subnets):
    for subnet in subnets:
        client.send(WWW, "TXT", options=[option(subnet)])


@pytest.mark.parametrize("forge", [without_option, denial_without_option, without_edns,
                                   lambda request: request.respond(f'{WWW} 0 TXT "not to be kept"')])
def test_a_response_without_the_option_reaches_no_client_and_no_cache(given, forge):
    resolver, _ = given(lambda request: forge(request) if subnet_of(request.query) else scoped(0)(request))
    assert [fetched_for(resolver, subnet) for subnet in ("198.51.100.0/24", "203.0.113.0/24", None)] == ["none"] * 3


@pytest.mark.parametrize("reject", [without_option, formerr_for_a_subnet, lambda r: r.respond(rcode="REFUSED")])
@pytest.mark.parametrize("outcome", ["NOERROR", "SERVFAIL"])
def test_all_subnets_share_one_query_without_a_subnet_and_its_outcome(lab, reject, outcome):
    lab.larderd()
    upstream = lab.upstream(lambda request: reject(request) if subnet_of(request.query) else None)
    resolver = start(lab, upstream, "--ecs")
    subnets = [f"198.51.{third}.0/24" for third in range(20)]
    with Client(resolver) as client:
        ask_at_once(client, subnets)
        # 21 queries are pending: one for each subnet and one shared query without. Unshared, there would be 40.
        wait_until(lambda: set(sent(upstream)) == {*subnets, None} and resolver.metric("pending_misses") == 21)
        # Once the upstream and then the worker have answered a later query, every rejection has been sent and read.
        upstream_has_caught_up = ask_raw(upstream.port, make_query(WWW, options=[option(subnets[0])]).to_wire())
        assert upstream_has_caught_up and resolver.ask(WWW, "ANY") and resolver.ask(WWW, "ANY")
        request = sent(upstream)[None]
        request.send(scoped(0)(request) if outcome == "NOERROR" else request.respond(rcode=outcome))
        replies = [client.receive() for _ in subnets]
    assert {subnet_of(reply)[0] for reply in replies} == set(subnets)
    assert {rcode(reply) for reply in replies} == {outcome}
    assert sum(subnet_of(request.query) is None for request in upstream.requests) <= 3  # One query is tried 3 times.
    wait_until(lambda: resolver.metric("pending_misses") == 0)


def test_past_32_open_subnets_a_client_gets_the_answer_for_no_subnet_and_it_is_not_kept_for_it(given):
    resolver, upstream = given(lambda request: None if subnet_of(request.query) else scoped(0)(request))
    subnets = [f"198.51.{third}.0/24" for third in range(50)]
    with Client(resolver) as client:
        ask_at_once(client, subnets)
        over_the_cap = [client.receive() for _ in subnets[32:]]
        assert {subnet_of(reply) for reply in over_the_cap} == {(subnet, 24) for subnet in subnets[32:]}
        assert {rdata(reply)[0] for reply in over_the_cap} == {'"none"'}
        wait_until(lambda: set(sent(upstream)) == {*subnets[:32], None})
        upstream.handler = scoped(24)
        assert rdata(resolver.ask("other.example.", "TXT", options=[option(subnets[-1])])) == [f'"{subnets[-1]}"']
        for subnet in subnets[:32]:
            sent(upstream)[subnet].send(scoped(24)(sent(upstream)[subnet]))
            reply = client.receive()
            assert rdata(reply) == [f'"{subnet_of(reply)[0]}"']
    assert fetched_for(resolver, subnets[-1]) == subnets[-1]


def test_the_limit_counts_subnets_and_not_their_clients(given):
    resolver, upstream = given(silence)
    with Client(resolver) as client:
        resolver.wait_until(lambda: has_table(resolver), "to have the table of open misses")
        ask_at_once(client, ["198.51.100.0/24"] * 50)
        client.send("last.example.")
        wait_until(lambda: upstream.count("last.example."), "all the queries to be read")
        upstream.handler = scoped(24)
        for request in list(upstream.requests):
            request.send(scoped(24)(request))
        replies = [client.receive() for _ in range(51)]
    assert [rdata(reply) for reply in replies].count(['"198.51.100.0/24"']) == 50


def test_past_the_limit_an_answer_that_cannot_be_stored_still_reaches_every_client(given):
    resolver, _ = given(lambda request: None if subnet_of(request.query) else address(1, ttl=0)(request))
    with Client(resolver) as client:
        ask_at_once(client, [f"198.51.{third}.0/24" for third in range(50)])
        assert {rcode(client.receive()) for _ in range(18)} == {"NOERROR"}


@pytest.mark.parametrize("code", [1, 5], ids=["formerr", "refused"])
def test_an_error_with_no_question_has_the_subnet_left_out(given, code):
    resolver, _ = given(lambda r: r.wire[:2] + bytes([0x81, code]) + bytes(8) if subnet_of(r.query) else scoped(0)(r))
    assert fetched_for(resolver, "198.51.100.0/24") == "none"


def test_a_prefetch_does_not_take_a_response_without_the_option_either(given):
    def short_lived(request):
        response = scoped(24)(request)
        response.answer[0].ttl = 4
        return response

    def drop_the_option_for_a_prefetch(request):
        if not subnet_of(request.query):
            return scoped(0)(request)
        return without_option(request) if upstream.count() > 1 else short_lived(request)
    resolver, upstream = given(drop_the_option_for_a_prefetch)
    subnet = "198.51.100.0/24"
    assert wait_until(lambda: (text := fetched_for(resolver, subnet)) != subnet and text) == "none"


def test_the_fleet_gets_the_answer_to_the_second_query_alone(lab):
    valkey = Valkey(lab)
    upstream = lab.upstream(lambda request: address(66 if subnet_of(request.query) else 1)(request))
    first, second = Host(lab, upstream, valkey, "--ecs"), Host(lab, upstream, valkey, "--ecs")
    first.share(WWW, options=[option("198.51.100.0/24")])
    assert rdata(second.ask(WWW, options=[option("203.0.113.0/24")])) == ["192.0.2.1"]
    assert upstream.count() == 2


def test_an_upstream_that_takes_the_subnet_is_preferred_to_asking_without(lab):
    refusing = lab.upstream(lambda r: r.respond(rcode="REFUSED") if subnet_of(r.query) else scoped(0)(r))
    resolver = lab.resolver(refusing, "--ecs", "--upstream", lab.upstream(scoped(24)).address)
    for third in range(8):
        assert fetched_for(resolver, f"198.51.{third}.0/24") == f"198.51.{third}.0/24"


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
    # One more entry holds the list of scopes.
    assert wait_until(lambda: (entries := lab.stats()["entries"]) > 100 and entries) == 101
