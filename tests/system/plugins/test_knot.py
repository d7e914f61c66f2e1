"""Knot Resolver with the module of client/plugins/knot."""

import dns.flags
import dns.rcode
import pytest

from cli.support import objects
from harness import rdata
from harness.peers import setup_line, start_knot
from plugins.cases import *  # noqa: F401,F403 (the tests and fixtures that all plug-ins share)
from plugins.cases import is_stored, wait_until_stored


@pytest.fixture
def start(lab):
    def start(upstream, anchor=None):
        knot = start_knot(lab, upstream, anchor=anchor)
        knot.validates = True
        return knot
    return start


# The configuration has these lines after the line that loads larder's module.
POLICIES = [
    'modules.load("hints > iterate")', 'modules.load("view")',
    'hints["hinted.example.net"] = "192.0.2.9"',
    'policy.add(policy.suffix(policy.DENY, policy.todnames{"denied.example.net"}))',
    'policy.add(policy.suffix(policy.ANSWER{[kres.type.A] = {rdata = kres.str2ip("192.0.2.9"), ttl = 300}},'
    '                         policy.todnames{"forged.example.net"}))',
    'view:addr("127.0.0.0/8", policy.suffix(policy.REFUSE, policy.todnames{"viewed.example.net"}))',
    'policy.add(policy.suffix(policy.REROUTE{["192.0.2.1"] = "192.0.2.9"},'
    '                         policy.todnames{"moved.example.net"}), true)',
    'policy.add(policy.suffix(policy.FLAGS{"NO_CACHE"}, policy.todnames{"fresh.example.net"}))',
]
LOCAL_ANSWERS = {
    "denied": ("NXDOMAIN", []),
    "forged": ("NOERROR", ["192.0.2.9"]),
    "hinted": ("NOERROR", ["192.0.2.9"]),
    "alias": ("NOERROR", ["192.0.2.9", "hinted.example.net."]),
    "viewed": ("REFUSED", []),
    "moved": ("NOERROR", ["192.0.2.9"]),
}


def addresses_and_an_alias(request):
    if request.name.startswith("alias."):
        return request.respond(f"{request.name} 300 CNAME hinted.example.net.", "hinted.example.net. 300 A 192.0.2.1")
    return request.respond(f"{request.name} 300 A 192.0.2.1")


def answers(knot):
    replies = {label: knot.ask(f"{label}.example.net") for label in LOCAL_ANSWERS}
    return {label: (dns.rcode.to_text(reply.rcode()), rdata(reply)) for label, reply in replies.items()}


def test_answers_made_by_local_policy_stay_out_of_the_cache(lab):
    lab.larderd()
    knot = start_knot(lab, lab.upstream(addresses_and_an_alias), setup_line("knot", lab), *POLICIES)
    assert answers(knot) == LOCAL_ANSWERS
    knot.ask("fresh.example.net")
    knot.ask("plain.example.net")
    wait_until_stored(lab, "plain.example.net")

    dump = lab.cli("dump").stdout
    assert "192.0.2.9" not in dump
    assert [label for label in [*LOCAL_ANSWERS, "fresh"] if f"{label}.example.net" in dump] == ["moved"]


def test_local_policy_applies_to_names_that_another_resolver_has_cached(lab):
    lab.larderd()
    upstream = lab.upstream(addresses_and_an_alias)
    resolver = lab.resolver(upstream)
    for label in *LOCAL_ANSWERS, "plain", "fresh":
        resolver.ask(f"{label}.example.net")
    wait_until_stored(lab, "fresh.example.net")

    knot = start_knot(lab, upstream, setup_line("knot", lab), *POLICIES)
    assert answers(knot) == LOCAL_ANSWERS
    assert rdata(knot.ask("plain.example.net")) == rdata(knot.ask("fresh.example.net")) == ["192.0.2.1"]
    assert [upstream.count(f"{label}.example.net") > 1 for label in ("plain", "moved", "fresh")] == [False, False, True]


def test_its_own_cache_does_not_bring_a_purged_answer_back(lab, start):
    lab.larderd()
    knot = start(lab.upstream())
    knot.ask("www.example.net")
    wait_until_stored(lab, "www.example.net")
    lab.cli("purge", "www.example.net")

    knot.ask("www.example.net")
    knot.ask("later.example.net")
    wait_until_stored(lab, "later.example.net")
    assert not is_stored(lab, "www.example.net")


def test_a_bogus_answer_is_kept_only_for_clients_that_turn_checking_off(lab, start, zones):
    lab.larderd()
    knot = start(zones, anchor=zones.anchor)
    for _ in range(2):
        assert rdata(knot.ask("forged.example.org", cd=True)) == ["192.0.2.67"]
        assert knot.ask("forged.example.org").rcode() == dns.rcode.SERVFAIL
        wait_until_stored(lab, "forged.example.org")
    assert [entry["cd"] for entry in objects(lab, "get", "forged.example.org")] == [True]


def test_a_hit_fits_its_client(lab, start):
    lab.larderd()
    upstream = lab.upstream(lambda request: request.respond(*(f"{request.name} 300 A 192.0.2.{n}" for n in range(50))))
    knot = start(upstream)
    knot.ask("big.example.net", tcp=True, want_dnssec=True)
    wait_until_stored(lab, "big.example.net")
    knot.restart()
    asked = upstream.count()

    plain = knot.ask("BiG.example.net", use_edns=False)
    with_edns = knot.ask("big.example.net", use_edns=0, payload=1232)
    small = knot.ask("big.example.net", use_edns=0, payload=512, flags=dns.flags.RD | dns.flags.AD)
    assert (plain.question[0].name.to_text(), plain.edns, plain.answer) == ("BiG.example.net.", -1, [])
    assert dns.flags.to_text(plain.flags) == dns.flags.to_text(small.flags) == "QR TC RD RA"
    assert (small.edns, with_edns.edns, len(rdata(with_edns))) == (0, 0, 50)
    assert len(rdata(knot.ask("big.example.net", tcp=True, use_edns=False))) == 50
    assert upstream.count() == asked


def test_a_tag_keeps_its_answers_apart(lab):
    lab.larderd()
    upstream = lab.upstream()
    start_knot(lab, upstream, setup_line("knot", lab, 'tag = "inside"')).ask("www.example.net")
    assert "inside" in lab.cli("dump").stdout
    asked = upstream.count("www.example.net")
    lab.resolver(upstream).ask("www.example.net")
    assert upstream.count("www.example.net") == asked + 1
