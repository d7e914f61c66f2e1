"""Special-use names, and the SOA of local denials."""

import ipaddress

import pytest

from harness import rdata
from resolver.support import errors, own_network, rcode, start

PUBLIC, PRIVATE = "198.51.100.53", "10.0.0.53"
ALWAYS_LOCAL = [
    ("localhost", "A", "NOERROR", ["127.0.0.1"], None),
    ("App.LocalHost", "AAAA", "NOERROR", ["::1"], None),
    ("app.localhost", "MX", "NOERROR", [], "localhost."),
    ("x.onion", "A", "NXDOMAIN", [], "onion."),
    ("www.x.ONION", "ANY", "NXDOMAIN", [], "onion."),
    ("x.invalid", "A", "NXDOMAIN", [], "invalid."),
    ("invalid", "DS", "NXDOMAIN", [], "invalid."),
    ("resolver.arpa", "A", "NOERROR", [], "resolver.arpa."),
    ("_dns.resolver.arpa", "SVCB", "NOERROR", [], "resolver.arpa."),
]


def reverse(address):
    return ipaddress.ip_address(address).reverse_pointer


PRIVATE_NAMES = [
    ("printer.home.arpa", "A", "NXDOMAIN", [], "home.arpa."),
    ("home.arpa", "A", "NOERROR", [], "home.arpa."),
    ("home.arpa", "NS", "NOERROR", ["localhost."], None),
    ("10.in-addr.arpa", "SOA", "NOERROR", ["localhost. nobody.invalid. 1 3600 1200 604800 60"], None),
    (reverse("127.0.0.1"), "PTR", "NOERROR", ["localhost."], None),
    (reverse("::1"), "PTR", "NOERROR", ["localhost."], None),
    ("lb._dns-sd._udp.0.1.168.192.in-addr.arpa", "PTR", "NXDOMAIN", [], "168.192.in-addr.arpa."),
    *((reverse(address), "PTR", "NXDOMAIN", [], zone) for address, zone in [
        ("10.1.2.3", "10.in-addr.arpa."), ("172.16.0.1", "16.172.in-addr.arpa."),
        ("172.31.0.1", "31.172.in-addr.arpa."), ("169.254.1.1", "254.169.in-addr.arpa."),
        ("100.64.0.1", "64.100.in-addr.arpa."), ("100.127.0.1", "127.100.in-addr.arpa."),
        ("127.0.0.2", "127.in-addr.arpa."), ("fd12::1", "d.f.ip6.arpa."), ("fe80::1", "8.e.f.ip6.arpa."),
        ("2001:db8::1", "8.b.d.0.1.0.0.2.ip6.arpa.")]),
]
ORDINARY = ["localhost.example", "notlocalhost", "x.onions", "x.oniox", "arpa", "in-addr.arpa", "ipv4only.arpa", ".",
            "myhome.arpa", "x.test", "x.local",
            *map(reverse, ["172.15.0.1", "172.32.0.1", "100.128.0.1", "2001:db9::1"])]


def outcome(resolver, name, rdtype):
    reply = resolver.ask(name, rdtype)
    zone = str(reply.authority[0].name).lower() if reply.authority else None
    return name, rdtype, rcode(reply), rdata(reply), zone


def reaches(upstream, resolver, name, rdtype="A", **options):
    before = upstream.count()
    resolver.ask(name, rdtype, **options)
    return upstream.count() > before


@pytest.fixture
def upstreams(lab):
    with own_network(PUBLIC, PRIVATE):
        yield lab.upstream(host=PUBLIC, port=53), lab.upstream(host=PRIVATE, port=53)


def test_no_special_name_reaches_a_public_upstream(lab, upstreams):
    public, _ = upstreams
    resolver = start(lab, public)
    for case in ALWAYS_LOCAL + PRIVATE_NAMES:
        assert outcome(resolver, *case[:2]) == case
    assert (public.count(), resolver.metric("local_answers_total")) == (0, len(ALWAYS_LOCAL + PRIVATE_NAMES))
    assert [name for name in ORDINARY if not reaches(public, resolver, name)] == []
    assert reaches(public, resolver, "home.arpa", "DS", want_dnssec=True)
    assert not reaches(public, resolver, "x.onion", "DS", want_dnssec=True)


def test_a_private_upstream_gets_the_private_names_and_no_others(lab, upstreams):
    _, private = upstreams
    resolver = start(lab, private)
    assert [case for case in ALWAYS_LOCAL if reaches(private, resolver, *case[:2])] == []
    assert [case for case in PRIVATE_NAMES if not reaches(private, resolver, *case[:2])] == []


def test_a_forwarded_zone_or_a_hosts_file_comes_first(lab, upstreams):
    public, private = upstreams
    (lab.path / "hosts").write_text("192.168.1.9 nas.home.arpa db.localhost\n")
    resolver = start(lab, public, settings=f"""
        hosts = ["{lab.path}/hosts"]
        [forward]
        onion = ["{PRIVATE}"]
        "dev.localhost" = ["{PRIVATE}"]
        "1.10.in-addr.arpa" = ["{PRIVATE}"]
        "ip6.arpa" = ["{PUBLIC}"]""")
    assert all(reaches(private, resolver, name) for name in ("x.onion", "app.dev.localhost", reverse("10.1.2.3")))
    assert rdata(resolver.ask("nas.home.arpa")) == rdata(resolver.ask("db.localhost")) == ["192.168.1.9"]
    assert rdata(resolver.ask(reverse("192.168.1.9"), "PTR")) == ["nas.home.arpa."]
    assert (rcode(resolver.ask(reverse("10.2.2.3"), "PTR")), public.count()) == ("NXDOMAIN", 0)
    assert reaches(public, resolver, reverse("fd12::1"), "PTR")


def test_a_blocked_name_and_a_missing_type_have_an_soa(lab):
    longest = ".".join(["a" * 63] * 3 + ["b" * 49, "ads.example."])
    (lab.path / "hosts").write_text("10.0.0.1 nas.example\n")
    (lab.path / "blocked").write_text("ads.example\n")
    settings = f'hosts = ["{lab.path}/hosts"]\nblock_lists = ["{lab.path}/blocked"]'
    resolver = start(lab, lab.upstream(), settings=settings)
    for name, rdtype, expected, extended in [
            ("nas.example.", "AAAA", "NOERROR", []), ("x.ads.example.", "A", "NXDOMAIN", [15]),
            ("ads.example.", "ANY", "NXDOMAIN", [15]), (longest, "A", "NXDOMAIN", [15])]:
        for edns in False, 0:
            reply = resolver.ask(name, rdtype, use_edns=edns)
            (soa,) = reply.authority
            assert (rcode(reply), reply.answer, str(soa.name), soa.ttl, soa[0].minimum) == (expected, [], name, 60, 60)
            assert errors(reply) == (extended if edns is not False else [])
