"""What every plug-in promises. A test file imports these, and gives them a fixture `start(upstream, anchor=None)`."""

import itertools

import dns.flags
import dns.rcode
import pytest

from harness import rdata, wait_until
from resolver.support import sign_zone

_RECORDS = """$TTL 300
@ SOA ns hostmaster 1 3600 600 86400 300
@ NS ns
ns A 127.0.0.1
www A 192.0.2.1
www A 192.0.2.2
mail MX 10 www
alias CNAME target
target AAAA 2001:db8::1
*.wild TXT "any"
forged A 192.0.2.66
"""


@pytest.fixture(scope="module")
def zones(module_lab):
    """NSD with example.org. and its child sub, both signed, and example.net., unsigned. `anchor` secures the two."""
    child, child_ds = sign_zone(module_lab, "sub.example.org.", _RECORDS)
    parent, anchor = sign_zone(module_lab, "example.org.", f"{_RECORDS}sub NS ns.sub\nns.sub A 127.0.0.1\n{child_ds}\n")
    nsd = module_lab.nsd({"example.org.": parent.replace("192.0.2.66", "192.0.2.67"), "sub.example.org.": child,
                          "example.net.": _RECORDS})
    nsd.anchor = anchor
    return nsd


def is_stored(lab, name, rdtype="A"):
    return lab.cli("get", name, rdtype, check=False).returncode == 0


def wait_until_stored(lab, name, rdtype="A"):
    wait_until(lambda: is_stored(lab, name, rdtype), f"{name} to be stored")


def gist(reply):
    """Returns a reply's contents, without the TTLs, the order, or the optional records of a positive answer."""
    records = reply.answer or reply.authority
    return (dns.rcode.to_text(reply.rcode()), bool(reply.flags & dns.flags.AD),
            sorted(f"{rrset.name} {record}" for rrset in records for record in rrset))


def test_after_kill_9_it_answers_positive_negative_and_signed_names_with_no_upstream_query(lab, start, zones):
    lab.larderd()
    server = start(zones, anchor=zones.anchor)
    questions = [("www.example.net", "A"), ("gone.example.net", "A"), ("www.example.net", "TXT"),
                 ("alias.example.net", "AAAA"), ("www.example.org", "A"), ("gone.example.org", "A"),
                 ("mail.example.org", "MX"), ("a.wild.example.org", "TXT"), ("alias.sub.example.org", "AAAA"),
                 ("www.sub.example.org", "TXT")]
    before = [gist(server.ask(*question, want_dnssec=True)) for question in questions]
    assert [rcode for rcode, _, _ in before] == ["NXDOMAIN" if "gone" in name else "NOERROR" for name, _ in questions]
    assert [secure for _, secure, _ in before] == [server.validates and "org" in name for name, _ in questions]
    for question in questions:
        wait_until_stored(lab, *question)

    server.restart()
    asked = zones.count()
    for tcp in False, True:
        assert [gist(server.ask(*question, want_dnssec=True, tcp=tcp)) for question in questions] == before
    assert rdata(server.ask("www.example.org")) == ["192.0.2.1", "192.0.2.2"]
    assert zones.count() == asked


def test_it_resolves_with_larderd_absent_stopped_or_killed_and_picks_the_cache_up_again(lab, start):
    upstream = lab.upstream()
    server = start(upstream)
    names = (f"n{number}.example.net" for number in itertools.count())

    def resolve_another():
        name = next(names)
        assert rdata(server.ask(name)) == ["192.0.2.1"]
        return name

    def wait_until_it_stores():
        return wait_until(lambda: is_stored(lab, name := resolve_another()) and name, "an answer to be stored")

    resolve_another()
    larderd = lab.larderd()
    first = wait_until_it_stores()

    larderd.pause()
    for _ in range(20):
        resolve_another()
    larderd.resume()
    wait_until_it_stores()

    larderd.kill()
    resolve_another()
    server.restart()
    asked = upstream.count(first)
    assert rdata(server.ask(first)) == ["192.0.2.1"]
    assert upstream.count(first) == asked

    larderd.restart()
    wait_until_it_stores()


def test_an_answer_in_flight_cannot_undo_a_purge(lab, start):
    lab.larderd()
    held = []

    def hold_the_first(request):
        if request.name == "slow.example.net." and request.rdtype == "A" and not held:
            held.append(request)
            lab.cli("purge", "example.net", "--subtree")
        return request.respond(f"{request.name} 300 A 192.0.2.1")

    server = start(lab.upstream(hold_the_first))
    assert rdata(server.ask("slow.example.net")) == ["192.0.2.1"]
    server.ask("later.example.net")
    wait_until_stored(lab, "later.example.net")
    assert held and not is_stored(lab, "slow.example.net")
