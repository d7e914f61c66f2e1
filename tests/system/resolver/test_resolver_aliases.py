"""Aliases that lead into a forwarded zone, a hosts file or a block list."""

import json
import time

import dns.edns
import dns.flags
import dns.rdatatype
import pytest

from harness import rdata, wait_until
from resolver.support import errors, rcode, start

PUBLIC_SOA = "example. 300 SOA ns.example. hostmaster.example. 1 3600 600 86400 300"
PRIVATE_SOA = "corp.example. 200 SOA ns.corp.example. hostmaster.corp.example. 1 3600 600 86400 200"
SIGNATURE = "RRSIG CNAME 13 {} 300 20300101000000 20200101000000 1 example. AAAA"
BLOCKED = ("NXDOMAIN", [], [15])


def server(records, soa, is_recursive=True):
    """Returns a handler that follows aliases within `records`, and sets AD."""
    def handle(request):
        name, answer = request.name, []
        while True:
            own = [record for record in records if record.split()[0].lower() == name]
            found = [record for record in own if record.split()[2] == request.rdtype]
            alias = [record for record in own if record.split()[2] == "CNAME" and record not in answer]
            answer += found or alias
            if found or not alias:
                break
            name = alias[0].split()[3].lower()
        if found or not (is_recursive or name.endswith(soa.split()[0])):
            response = request.respond(*answer)
        else:
            response = request.respond(*answer, authority=[soa], rcode="NOERROR" if own else "NXDOMAIN")
        response.flags |= dns.flags.AD
        return response
    return handle


PUBLIC = [
    "www.example. 300 CNAME edge.example.", "edge.example. 300 CNAME App.Corp.Example.",
    "split.example. 300 CNAME split.corp.example.", "split.corp.example. 300 A 192.0.2.66",
    "missing.example. 300 CNAME missing.corp.example.", "missing.corp.example. 300 A 192.0.2.66",
    "cdn.example. 300 A 192.0.2.1", "plain.example. 300 CNAME cdn.example.",
    "ping.example. 300 CNAME pong.corp.example.",
    "big.example. 300 CNAME big.corp.example.",
    "broken.example. 300 CNAME broken.corp.example.",
    "files.example. 300 CNAME nas.example.", "nas.example. 300 A 192.0.2.66", "nas.example. 300 AAAA 2001:db8::66",
    "stats.shop.example. 300 CNAME one.shop.example.", "one.shop.example. 300 CNAME x.Tracker.example.",
    "x.tracker.example. 300 CNAME cdn.example.",
    "trusted.example. 300 CNAME x.tracker.example.", "via.example. 300 CNAME trusted.example.",
    "far.example. 300 CNAME tracked.corp.example.", "far.trusted.example. 300 CNAME tracked.corp.example.",
    "kept.example. 300 CNAME kept.tracker.example.",
]
PRIVATE = [
    "app.corp.example. 100 A 10.0.0.1", "split.corp.example. 100 A 10.0.0.2",
    "out.corp.example. 100 CNAME plain.example.", "pong.corp.example. 100 CNAME ping.example.",
    "tracked.corp.example. 100 CNAME x.tracker.example.", "dev.corp.example. 100 CNAME app.localhost.",
    *(f"big.corp.example. 100 A 10.0.1.{i}" for i in range(60)),
]


def start_between(lab, public, private, settings=""):
    (lab.path / "hosts").write_text("10.9.9.9 nas.example kept.tracker.example\n")
    (lab.path / "blocked").write_text("tracker.example\n")
    (lab.path / "allowed").write_text("trusted.example\n")
    return start(lab, public, settings=f"""{settings}
        hosts = ["{lab.path}/hosts"]
        block_lists = ["{lab.path}/blocked"]
        allow_lists = ["{lab.path}/allowed"]
        [forward]
        "corp.example" = ["{private.address}"]""")


@pytest.fixture(scope="module")
def network(module_lab):
    module_lab.larderd()
    public, private = module_lab.upstream(), module_lab.upstream()
    settings = f'ecs = true\nquery_log = "{module_lab.path}/log"'
    return start_between(module_lab, public, private, settings), public, private


@pytest.fixture
def net(network, module_lab):
    """Provides the resolver and its two upstreams, with an empty cache. The private server does not recurse."""
    _, public, private = network
    public.handler, private.handler = server(PUBLIC, PUBLIC_SOA), server(PRIVATE, PRIVATE_SOA, is_recursive=False)
    module_lab.cli("purge", "--all")
    public.requests.clear()
    private.requests.clear()
    return network


def chain(reply):
    return [record.to_text().lower() for rrset in reply.answer for record in rrset]


def miss_and_hit(net, name, rdtype="A", **options):
    """Asks twice, checks that the second reply is a hit and like the first, and returns it."""
    resolver, public, private = net
    miss = resolver.ask(name, rdtype, use_edns=0, **options)
    asked = public.count() + private.count()
    hit = resolver.ask(name, rdtype, use_edns=0, **options)
    assert public.count() + private.count() == asked
    assert (miss.flags, miss.sections, errors(miss)) == (hit.flags, hit.sections, errors(hit))
    return hit


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize("name, expected", [
    ("www.example", ["edge.example.", "app.corp.example.", "10.0.0.1"]),
    ("split.example", ["split.corp.example.", "10.0.0.2"]),
    ("out.corp.example", ["plain.example.", "cdn.example.", "192.0.2.1"]),
    ("files.example", ["nas.example.", "10.9.9.9"]),
    ("kept.example", ["kept.tracker.example.", "10.9.9.9"]),
    ("dev.corp.example", ["app.localhost.", "127.0.0.1"]),
])
def test_a_chain_is_followed_across_a_boundary_and_loses_ad(net, name, expected, tcp):
    reply = miss_and_hit(net, name, want_dnssec=True, tcp=tcp)
    assert (rcode(reply), chain(reply), reply.authority, reply.flags & dns.flags.AD) == ("NOERROR", expected, [], 0)
    assert not [request.name for request in net[1].requests if request.name.endswith(("corp.example.", "localhost."))]


def test_a_chain_within_one_zone_is_left_alone(net):
    reply = miss_and_hit(net, "plain.example", want_dnssec=True)
    assert (chain(reply), net[1].count()) == (["cdn.example.", "192.0.2.1"], 1)
    assert reply.flags & dns.flags.AD


def test_each_leg_is_cached_under_its_own_name_with_its_own_ttl(module_lab, net):
    resolver, public, private = net
    ttls = [rrset.ttl for rrset in miss_and_hit(net, "www.example").answer]
    assert ttls[0] > 100 >= ttls[2] > 0
    assert (rdata(resolver.ask("app.corp.example")), private.count()) == (["10.0.0.1"], 1)
    module_lab.cli("purge", "app.corp.example")
    private.handler = server(["app.corp.example. 100 A 10.0.0.9"], PRIVATE_SOA)
    assert (chain(resolver.ask("www.example"))[-1], public.count(), private.count()) == ("10.0.0.9", 1, 2)


def test_private_and_hosts_addresses_stay_out_of_the_public_names_entries(module_lab, net):
    for name in "split.example", "files.example":
        miss_and_hit(net, name)
    assert "10.9.9.9" not in module_lab.cli("dump").stdout
    assert "10.0.0.2" not in module_lab.cli("get", "split.example").stdout
    assert chain(module_lab.resolver(net[1], "--ecs").ask("files.example")) == ["nas.example.", "192.0.2.66"]


@pytest.mark.parametrize("name, rdtype, expected, zone", [
    ("missing.example", "A", "NXDOMAIN", "corp.example."),
    ("split.example", "AAAA", "NOERROR", "corp.example."),
    ("files.example", "AAAA", "NOERROR", "nas.example."),
])
def test_a_denial_is_the_last_legs(net, name, rdtype, expected, zone):
    reply = miss_and_hit(net, name, rdtype)
    assert (rcode(reply), len(chain(reply)), [str(soa.name) for soa in reply.authority]) == (expected, 1, [zone])


def test_a_query_for_the_alias_itself_is_not_followed(net):
    assert (chain(miss_and_hit(net, "split.example", "CNAME")), net[2].count()) == (
        ["split.corp.example."], 0)


def test_a_loop_across_zones_fails_after_one_query_to_each(net):
    reply = miss_and_hit(net, "ping.example")
    assert (rcode(reply), reply.answer, errors(reply)) == ("SERVFAIL", [], [0])
    assert b"loop" in reply.options[0].to_wire()


@pytest.mark.parametrize("legs, expected", [(8, "NOERROR"), (9, "SERVFAIL")])
def test_a_chain_may_have_eight_legs(net, legs, expected):
    resolver, public, private = net
    names = [f"n{i}.corp.example." if i % 2 else f"n{i}.example." for i in range(legs)]
    records = [f"{name} 300 CNAME {target}" for name, target in zip(names, names[1:])] + [f"{names[-1]} 300 A 10.0.0.1"]
    public.handler, private.handler = server(records[::2], PUBLIC_SOA), server(records[1::2], PRIVATE_SOA)
    assert rcode(resolver.ask(names[0])) == expected


def test_a_leg_that_fails_fails_the_query(net):
    resolver, _, private = net
    private.handler = lambda request: request.respond(rcode="SERVFAIL")
    reply = resolver.ask("broken.example", use_edns=0)
    assert (rcode(reply), reply.answer, len(errors(reply))) == ("SERVFAIL", [], 1)


def test_only_the_joined_reply_is_truncated(net):
    resolver = net[0]
    assert resolver.ask("big.example").flags & dns.flags.TC
    assert len(chain(resolver.ask("big.example", use_edns=0, payload=1232))) == 61
    assert len({chain(resolver.ask("big.example", tcp=True))[1] for _ in range(10)}) > 1


def test_a_dname_is_followed(net):
    net[1].handler = lambda request: request.respond(
        "old.example. 300 DNAME corp.example.", "app.old.example. 300 CNAME app.corp.example.",
        authority=[PUBLIC_SOA], rcode="NXDOMAIN")
    assert chain(miss_and_hit(net, "app.old.example")) == ["corp.example.", "app.corp.example.", "10.0.0.1"]


@pytest.mark.parametrize("labels, proofs", [(2, []), (1, ["NSEC"])], ids=["plain", "wildcard"])
def test_an_alias_keeps_its_signature_and_only_a_wildcard_keeps_its_proof(net, labels, proofs):
    net[1].handler = lambda request: request.respond(
        "signed.example. 300 CNAME app.corp.example.", "signed.example. 300 " + SIGNATURE.format(labels),
        authority=[PUBLIC_SOA, "a.example. 300 NSEC z.example. A"], rcode="NXDOMAIN")
    for want_dnssec, expected in (True, ["CNAME", "RRSIG", "A", *proofs]), (False, ["CNAME", "A"]):
        reply = miss_and_hit(net, "signed.example", want_dnssec=want_dnssec)
        assert [dns.rdatatype.to_text(rrset.rdtype) for rrset in reply.answer + reply.authority] == expected


@pytest.mark.parametrize("scopes", [(24, 0), (0, 24)])
def test_each_leg_gets_the_subnet_and_the_reply_has_the_longest_scope(net, scopes):
    def with_scope(handler, scope):
        def handle(request):
            response, (subnet,) = handler(request), request.query.options
            response.use_edns(options=[dns.edns.ECSOption(subnet.address, subnet.srclen, scope)])
            return response
        return handle
    for upstream, scope in zip(net[1:], scopes):
        upstream.handler = with_scope(upstream.handler, scope)
    reply = miss_and_hit(net, "www.example", options=[dns.edns.ECSOption("198.51.100.0", 24)])
    assert (chain(reply)[-1], reply.options[0].scopelen) == ("10.0.0.1", 24)


@pytest.mark.parametrize("name, rdtype", [
    ("stats.shop.example", "A"), ("stats.shop.example", "HTTPS"), ("one.shop.example", "CNAME"), ("far.example", "A")])
def test_an_alias_of_a_blocked_name_is_blocked(net, name, rdtype):
    blocked = net[0].metric("blocked_total")
    reply = miss_and_hit(net, name, rdtype)
    assert (rcode(reply), reply.answer, errors(reply)) == BLOCKED
    assert [(str(soa.name), soa.ttl, soa[0].minimum) for soa in reply.authority] == [(name + ".", 60, 60)]
    assert net[0].metric("blocked_total") == blocked + 2


def test_an_alias_that_another_program_stored_is_blocked_too(module_lab, net):
    assert chain(module_lab.resolver(net[1], "--ecs").ask("stats.shop.example"))[-1] == "192.0.2.1"
    assert (rcode(net[0].ask("stats.shop.example")), net[1].count()) == ("NXDOMAIN", 1)


@pytest.mark.parametrize("name", ["trusted.example", "via.example", "far.trusted.example"])
def test_an_exception_covers_what_lies_behind_its_name(net, name):
    assert chain(miss_and_hit(net, name))[-1] == "192.0.2.1"


def test_a_joined_reply_is_counted_and_logged_once_under_the_clients_name(module_lab, net):
    def counts():
        return [net[0].metric(name) for name in ("misses_total", "hits_total")]

    def lines():
        entries = map(json.loads, (module_lab.path / "log").read_text().splitlines())
        return [(entry["name"], entry["source"]) for entry in entries if entry["type"] == "TXT"]
    before = counts()
    miss_and_hit(net, "www.example", "TXT")
    assert counts() == [count + 1 for count in before]
    wait_until(lambda: len(lines()) >= 2, "the log")
    assert lines() == [("www.example.", "upstream"), ("www.example.", "cache")]


@pytest.mark.parametrize("stale_wait", [0, 1800])
def test_a_stale_leg_marks_the_reply_once(lab, stale_wait):
    lab.larderd()
    ttls = {"first": (1, 300), "last": (300, 1), "both": (1, 1)}
    public = lab.upstream(server([f"{n}.example. {t[0]} CNAME {n}.corp.example." for n, t in ttls.items()], PUBLIC_SOA))
    private = lab.upstream(server([f"{n}.corp.example. {t[1]} A 10.0.0.1" for n, t in ttls.items()], PRIVATE_SOA))
    resolver = start_between(lab, public, private, f'serve_stale = "1h"\nstale_wait_ms = {stale_wait}')
    for name in ttls:
        resolver.ask(f"{name}.example")
    public.handler = private.handler = lambda request: request.respond(rcode="SERVFAIL")
    time.sleep(1.1)
    replies = [resolver.ask(f"{name}.example", use_edns=0) for name in ttls]
    assert [(chain(reply)[-1], errors(reply)) for reply in replies] == [("10.0.0.1", [3])] * 3
    assert (resolver.metric("stale_answers_total"), resolver.metric("misses_total")) == (3, 6)
