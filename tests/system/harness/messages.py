"""Building, sending and reading DNS messages."""

import dns.flags
import dns.message
import dns.rcode
import dns.rrset

from bench.lab.environment import DEADLINE_SECONDS
from bench.lab.network import exchange


def make_query(name, rdtype="A", cd=False, **options):
    """The options are dns.message.make_query's: use_edns, want_dnssec, payload, options, ..."""
    query = dns.message.make_query(name, rdtype, **options)
    if cd:
        query.flags |= dns.flags.CD
    return query


def respond(query, *answer, authority=(), additional=(), rcode="NOERROR"):
    """Returns a recursive resolver's response. Each record is text: "www.example. 300 A 192.0.2.1"."""
    response = dns.message.make_response(query, recursion_available=True)
    response.set_rcode(dns.rcode.from_text(rcode))
    for section, records in (
            (response.answer, answer), (response.authority, authority), (response.additional, additional)):
        for record in records:
            name, ttl, rdtype, data = record.replace(" IN ", " ", 1).split(None, 3)
            one = dns.rrset.from_text(name, int(ttl), "IN", rdtype, data)
            response.find_rrset(section, one.name, one.rdclass, one.rdtype, one[0].covers(), create=True).update(one)
    return response


def rdata(response):
    """Returns the data of the answer section's records, as text, sorted."""
    return sorted(record.to_text() for rrset in response.answer for record in rrset)


def ask(port, question, rdtype="A", tcp=False, host="127.0.0.1", timeout=DEADLINE_SECONDS, **options):
    """Asks once, for a name or with a ready query, and returns the parsed reply, truncated or not."""
    query = question if isinstance(question, dns.message.Message) else make_query(question, rdtype, **options)
    try:
        reply = dns.message.from_wire(exchange(port, query.to_wire(), tcp, host, timeout))
    except (TimeoutError, ConnectionError) as cause:
        transport = "TCP" if tcp else "UDP"
        raise AssertionError(f"no reply from {transport} port {port} to {query.question}: {cause}") from None
    assert query.is_response(reply), f"not a reply to {query.question}:\n{reply}"
    return reply
