"""The field serve_stale of both plug-ins."""

import time

import dns.edns
import dns.rcode
import pytest

from harness import rdata
from harness.peers import dnsdist_program, setup_line, start_dnsdist, start_knot
from resolver.support import errors, silence

DNSDISTS = ["host", "debian13", "debian13-security"]


def short_lived(request):
    return request.respond(f"{request.name} 1 A 192.0.2.1")


def let_answers_expire():
    time.sleep(2)  # A TTL of 1 has run out by then, however the seconds are rounded.


def is_stale(reply):
    return rdata(reply) == ["192.0.2.1"] and reply.answer[0].ttl == 30 and errors(reply) == [3]


@pytest.mark.parametrize("origin", DNSDISTS)
def test_dnsdist_serves_stale_when_a_backend_fails_or_a_pool_is_down(lab, origin):
    lab.larderd()
    upstream = lab.upstream(short_lived)

    def start(fields):
        return start_dnsdist(
            lab, dnsdist_program(origin), upstream, "setServFailWhenNoServer(true)",
            f'newServer{{address = "{upstream.address}", pool = "inside"}}:setUp()', setup_line("dnsdist", lab, fields),
            'addAction("down.", LuaAction(function()'
            '  getServer(0):setDown() getServer(1):setDown() return DNSAction.Refused end))',
            'addAction("inside.example.net", PoolAction("inside"))')

    dnsdist, with_ecs, plain = start('serve_stale = "1h"'), start("serve_stale = 3600, ecs = true"), start("")
    for label in "www", "inside", "purged", "renewed":
        dnsdist.ask(f"{label}.example.net")
    lab.cli("purge", "purged.example.net")
    let_answers_expire()
    upstream.handler = lambda request: request.respond(f"{request.name} 300 A 192.0.2.2")
    assert rdata(dnsdist.ask("renewed.example.net")) == ["192.0.2.2"]

    def check(failure):
        for server in dnsdist, with_ecs:
            for name, tcp in ("www.example.net", False), ("WwW.example.net", True), ("inside.example.net", False):
                assert is_stale(server.ask(name, tcp=tcp, use_edns=0))
            without_edns = server.ask("www.example.net", use_edns=False)
            assert (rdata(without_edns), without_edns.edns) == (["192.0.2.1"], -1)
            assert dns.rcode.to_text(server.ask("purged.example.net").rcode()) == failure
            assert not server.ask("www.example.net", options=[dns.edns.ECSOption("198.51.100.0", 24)]).answer
        assert not plain.ask("www.example.net").answer

    for rcode in "SERVFAIL", "REFUSED":
        upstream.handler = lambda request: request.respond(rcode=rcode)
        check(rcode)
    for server in dnsdist, with_ecs, plain:
        server.ask("down")
    asked = upstream.count()
    check("SERVFAIL")
    assert upstream.count() == asked


def test_dnsdist_2_serves_stale_when_a_backend_times_out(lab):
    lab.larderd()
    upstream = lab.upstream(short_lived)
    lab.resolver(upstream, "--serve-stale", 3600).ask("www.example.net")
    upstream.handler = silence
    dnsdist = start_dnsdist(lab, dnsdist_program("debian13-security"), None, "setUDPTimeout(1)",
                            f'newServer{{address = "{upstream.address}", tcpRecvTimeout = 1, retries = 1}}:setUp()',
                            setup_line("dnsdist", lab, 'serve_stale = "1h"'))
    let_answers_expire()
    for tcp in False, True:
        assert is_stale(dnsdist.ask("www.example.net", tcp=tcp, use_edns=0))


def test_knot_serves_stale_when_it_cannot_resolve_and_its_policies_still_apply(lab):
    def with_an_alias(request):
        if request.name.startswith("alias."):
            return request.respond(f"{request.name} 1 CNAME www.example.net.", "www.example.net. 1 A 192.0.2.1")
        return short_lived(request)

    lab.larderd()
    upstream = lab.upstream(with_an_alias)
    knot = start_knot(lab, upstream, setup_line("knot", lab, 'serve_stale = "1h"'), "cache.min_ttl(0)",
                      'policy.add(policy.suffix(policy.DROP, policy.todnames{"dropped.example.net"}))',
                      'policy.add(policy.suffix(policy.REROUTE{["192.0.2.1"] = "192.0.2.9"},'
                      '                         policy.todnames{"moved.example.net"}), true)')
    plain = start_knot(lab, upstream)
    for label in "www", "moved", "purged":
        knot.ask(f"{label}.example.net")
    resolver = lab.resolver(upstream, "--serve-stale", 3600)
    for label in "alias", "dropped":
        resolver.ask(f"{label}.example.net")
    lab.cli("purge", "purged.example.net")
    knot.restart()
    let_answers_expire()

    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    for tcp in False, True:  # The second reply would be fresh if the first had been stored.
        assert is_stale(knot.ask("www.example.net", tcp=tcp, use_edns=0))
    assert rdata(knot.ask("moved.example.net")) == ["192.0.2.9"]
    for server, label in (knot, "purged"), (knot, "dropped"), (plain, "www"):
        assert server.ask(f"{label}.example.net").rcode() == dns.rcode.SERVFAIL

    upstream.handler = lambda request: (request.respond(f"{request.name} 300 CNAME broken.example.org.")
                                        if request.name.startswith("alias.") else request.respond(rcode="SERVFAIL"))
    knot.restart()
    assert rdata(knot.ask("alias.example.net")) == ["192.0.2.1", "www.example.net."]

    upstream.handler = silence
    knot.restart()
    assert is_stale(knot.ask("www.example.net", use_edns=0))
