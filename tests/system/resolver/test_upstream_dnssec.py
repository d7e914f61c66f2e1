"""`upstream_dnssec`, in front of a BIND that filters with RPZ and does DNS64. For a signed name that is asked with DO,
BIND does neither."""

import json

import dns.flags
import dns.rdatatype
import pytest

from fleet.support import Host, Valkey
from harness import free_port, make_query, require, wait_until
from harness.peers import setup_line, start_dnsdist, start_knot
from harness.programs import DnsServer
from resolver.support import WWW, Client, address, rcode, sign_zone, silence, start

CLIENT = 'upstream_dnssec = "client"'
APEX = "$TTL 300\n@ SOA ns.example. hostmaster.example. 1 3600 600 86400 300\n@ NS ns.example.\n"
# Each question has what a client without DO should get, and then what one with DO should get.
QUESTIONS = {
    ("ads.example", "A"): (("NOERROR", ["192.0.2.99"]), ("NOERROR", ["192.0.2.66", "RRSIG"])),
    ("old.example", "AAAA"): (("NOERROR", ["64:ff9b::c000:201"]), ("NOERROR", [])),
}


class Bind(DnsServer):
    def is_ready(self):
        return "reload done" in self.log and " running" in self.log and self.ask_raw(make_query("example").to_wire())


@pytest.fixture(scope="module")
def bind(module_lab):
    """It serves the root itself, so it asks no other server."""
    folder, port = module_lab.new_folder(), free_port()
    signed, _ = sign_zone(module_lab, "example.", APEX + "ns A 127.0.0.1\nads A 192.0.2.66\nold A 192.0.2.1\n")
    (folder / "example").write_text(signed)
    (folder / "root").write_text(APEX + "ns.example. A 127.0.0.1\n")
    (folder / "policy").write_text(APEX + "ads.example A 192.0.2.99\nns.example CNAME .\n")
    (folder / "named.conf").write_text(f"""
        options {{
            directory "{folder}"; pid-file none; session-keyfile none; notify no; dnssec-validation no;
            listen-on port {port} {{ 127.0.0.1; }}; listen-on-v6 {{ none; }};
            response-policy {{ zone "policy"; }} max-policy-ttl 300;
            dns64 64:ff9b::/96 {{ }};
        }};
        controls {{ }};
        zone "." {{ type primary; file "root"; }};
        zone "example" {{ type primary; file "example"; }};
        zone "policy" {{ type primary; file "policy"; }};""")
    return module_lab.start(require("named"), "-g", "-n", 1, "-c", folder / "named.conf", kind=Bind, port=port,
                            env={"LARDER_DIR": ""})


def outcome(server, question, dnssec_ok):
    reply = server.ask(*question, want_dnssec=dnssec_ok)
    return rcode(reply), sorted("RRSIG" if rrset.rdtype == dns.rdatatype.RRSIG else record.to_text()
                                for rrset in reply.answer for record in rrset)


def check_each_kind(server, order=(False, True)):
    for question, expected in QUESTIONS.items():
        for dnssec_ok in order:
            assert outcome(server, question, dnssec_ok) == expected[dnssec_ok]


def start_without_upstream(lab, settings=CLIENT):
    return start(lab, lab.upstream(lambda request: request.respond(rcode="REFUSED")), settings=settings)


def test_by_default_every_query_has_do_so_bind_does_not_filter(lab, bind):
    check_each_kind(bind)
    assert outcome(start(lab, bind), ("ads.example", "A"), False) == ("NOERROR", ["192.0.2.66"])


@pytest.mark.parametrize("order", [(False, True), (True, False)])
@pytest.mark.parametrize("front", ["resolver", "dnsdist", "dnsdist with ecs"])
def test_each_client_gets_what_bind_would_give_it_on_a_miss_and_on_a_hit(lab, bind, front, order):
    lab.larderd()
    if front == "resolver":
        server = start(lab, bind, settings=CLIENT)
    else:
        fields = CLIENT + (", ecs = true" if "ecs" in front else "")
        server = start_dnsdist(lab, require("dnsdist"), bind, setup_line("dnsdist", lab, fields))
    check_each_kind(server, order)
    wait_until(lambda: lab.stats()["entries"] == 4, "both kinds of answer to be stored")
    check_each_kind(server, order)
    assert lab.stats()["hits"] == 4
    check_each_kind(start_without_upstream(lab))


def test_a_denial_by_policy_is_not_hidden_by_the_answer_for_a_client_with_do(lab, bind):
    lab.larderd()
    resolver = start(lab, bind, settings=CLIENT)
    assert [outcome(resolver, ("ns.example", "A"), dnssec_ok)[0] for dnssec_ok in (True, False, True, False)] == [
        "NOERROR", "NXDOMAIN"] * 2


def test_a_resolver_without_the_setting_never_serves_an_answer_that_was_fetched_without_do(lab, bind):
    lab.larderd()
    check_each_kind(start(lab, bind, settings=CLIENT), [False])
    assert rcode(start_without_upstream(lab, "").ask("ads.example")) == "SERVFAIL"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_dump_keeps_the_two_kinds_apart_and_a_purge_removes_both(lab, bind, flags):
    lab.larderd()
    check_each_kind(start(lab, bind, settings=CLIENT))
    dump = lab.cli("dump", *flags).stdout
    for name, _ in QUESTIONS:
        lab.cli("purge", name)
    assert lab.stats()["entries"] == 0
    lab.cli("load", "-", input=dump)
    check_each_kind(start_without_upstream(lab))


def test_the_two_kinds_of_miss_do_not_merge_and_both_learn_of_ad(lab):
    upstream = lab.upstream(silence)
    with Client(start(lab, upstream, settings=CLIENT)) as client:
        for dnssec_ok in False, True:
            client.send(WWW, want_dnssec=dnssec_ok, flags=dns.flags.RD | dns.flags.AD, id=int(dnssec_ok))
        kinds = wait_until(lambda: len(by_do := {bool(r.query.ednsflags & dns.flags.DO): r
                                                 for r in list(upstream.requests)}) == 2 and by_do, "both queries")
        assert kinds[False].query.flags & dns.flags.AD
        for dnssec_ok, request in kinds.items():
            response = address(int(dnssec_ok))(request)
            response.flags |= dns.flags.AD
            request.send(response)
            reply = client.receive()
            assert (reply.id, reply.answer[0][0].address) == (dnssec_ok, f"192.0.2.{int(dnssec_ok)}")
            assert reply.flags & dns.flags.AD


def test_knot_resolver_keeps_the_two_kinds_apart(lab):
    lab.larderd()
    knot = start_knot(lab, lab.upstream(), setup_line("knot", lab, CLIENT))
    knot.ask("plain.example.net")
    knot.ask("signed.example.net", want_dnssec=True)
    wait_until(lambda: lab.stats()["entries"] == 2, "both answers to be stored")
    entries = map(json.loads, lab.cli("dump", "--json").stdout.splitlines())
    assert {entry["name"]: entry.get("without_do", False) for entry in entries} == {
        "plain.example.net.": True, "signed.example.net.": False}


def test_the_fleet_keeps_the_two_kinds_apart(lab, bind):
    valkey = Valkey(lab)
    first = Host(lab, bind, valkey, settings=CLIENT)
    for question in QUESTIONS:
        for dnssec_ok in False, True:
            first.share(*question, want_dnssec=dnssec_ok)
    check_each_kind(Host(lab, lab.upstream(lambda request: request.respond(rcode="REFUSED")), valkey, settings=CLIENT))
