"""Mistakes that DNS caches make. A test file imports these tests, and gives them a fixture `serve(upstream)`."""

import socket
import struct
import time

import dns.edns
import dns.flags
import dns.message
import dns.rcode
import dns.rdataclass
import dns.rdatatype
import pytest

from harness import ask_raw, frame, make_query, rdata, read_frame

WWW = "www.example.com."
SOA = "example.com. 300 SOA ns.example.com. hostmaster.example.com. 1 3600 600 86400 300"
RRSIG = f"{WWW} 300 RRSIG A 13 3 300 20400101000000 20200101000000 1 example.com. c2lnbmF0dXJl"
COOKIE = 10


@pytest.fixture
def given(lab, serve):
    """Returns (server, upstream). The upstream follows a handler, or always responds with these records."""
    def start(*records, handler=None, **sections):
        upstream = lab.upstream(handler or (lambda request: request.respond(*records, **sections)))
        return serve(upstream), upstream
    return start


def ask(server, name=WWW, rdtype="A", tcp=False, **options):
    return server.ask(make_query(name, rdtype, **{"use_edns": 0, "payload": 1232, **options}), tcp=tcp)


def addresses(count, name=WWW, ttl=300):
    return [f"{name} {ttl} A 192.0.2.{i + 1}" for i in range(count)]


def types(section):
    return [dns.rdatatype.to_text(rrset.rdtype) for rrset in section]


def has(reply, flag):
    return bool(reply.flags & flag)


def with_raw_answers(request, *records):
    """Returns a response with these (type, data) records, owned by the question, exactly as given."""
    response = request.respond()
    response.use_edns(False)
    wire = bytearray(response.to_wire())
    wire[6:8] = struct.pack("!H", len(records))
    for rdtype, data in records:
        wire += struct.pack("!HHHIH", 0xc00c, rdtype, 1, 300, len(data)) + data
    return bytes(wire)


# Keys

def test_a_hit_has_every_record_and_the_clients_own_id_and_question(given):
    server, upstream = given(*addresses(3))
    ask(server, id=1)
    reply = ask(server, id=2)
    assert (reply.id, reply.question[0].to_text()) == (2, f"{WWW} IN A")
    assert rdata(reply) == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    assert has(reply, dns.flags.RD) and has(reply, dns.flags.RA)
    assert upstream.count(WWW) == 1


def test_a_query_on_the_heels_of_a_miss_is_a_hit(given):
    """A busy machine can keep larderd away for the whole wait of a reply, but it cannot make that wait shorter."""
    longest_wait, wait_share = 0.02, 1 / 32
    server, upstream = given(handler=lambda request: request.respond(*addresses(1, request.name)))
    hits = 0
    for name in (f"n{number}.example.com" for number in range(20)):
        wire = make_query(name).to_wire()
        started = time.monotonic()
        assert ask_raw(server.port, wire)
        seconds = time.monotonic() - started
        assert server.ask_raw(wire)
        assert upstream.count(name) == 1 or seconds >= longest_wait
        hits += upstream.count(name) == 1
        time.sleep(min(seconds, 3 * longest_wait) / wait_share)  # The resolver waits for only that share of its time.
    assert hits > 0


def test_letter_case_shares_an_entry_and_comes_back_as_spelled(given):
    server, upstream = given("mixed.example.com. 300 A 192.0.2.1")
    for name in "MiXeD.example.com.", "mIxEd.EXAMPLE.com.", "mixed.example.com.":
        reply = ask(server, name)
        assert (reply.question[0].name.to_text(), rdata(reply)) == (name, ["192.0.2.1"])
    assert upstream.count("mixed.example.com") == 1


def test_classes_are_kept_apart(given):
    def by_class(request):
        if request.query.question[0].rdclass == dns.rdataclass.IN:
            return request.respond(f'{WWW} 300 TXT "internet"')
        return request.respond(rcode="NXDOMAIN")
    server, _ = given(handler=by_class)
    replies = [ask(server, rdtype="TXT", rdclass=rdclass) for rdclass in ("CH", "IN", "CH")]
    assert [rdata(reply) for reply in replies] == [[], ['"internet"'], []]
    assert replies[2].rcode() in (dns.rcode.REFUSED, dns.rcode.NXDOMAIN)


# TTLs

def test_a_hit_has_its_ttl_counted_down(given):
    server, upstream = given(*addresses(1))
    start = time.monotonic()
    ask(server)
    time.sleep(3)
    ttl = ask(server).answer[0].ttl
    assert 299 - (time.monotonic() - start) <= ttl <= 297
    assert upstream.count(WWW) == 1


def test_a_new_answer_replaces_an_expired_one(given):
    server, upstream = given(f"{WWW} 2 A 192.0.2.1")
    ask(server)
    upstream.handler = lambda request: request.respond(f"{WWW} 300 A 192.0.2.2")
    time.sleep(2.1)
    assert rdata(ask(server)) == rdata(ask(server)) == ["192.0.2.2"]


def test_ttl_zero_is_delivered_and_not_kept(given):
    server, upstream = given(*addresses(1, ttl=0))
    for _ in range(2):
        reply = ask(server)
        assert (rdata(reply), reply.answer[0].ttl) == (["192.0.2.1"], 0)
    assert upstream.count(WWW) == 2


def test_a_ttl_with_its_top_bit_set_is_zeroed_or_capped(given):
    server, _ = given(*addresses(1, ttl=4294967295))
    for _ in range(2):
        wire = server.ask_raw(make_query(WWW).to_wire())  # dnspython would hide such a TTL.
        ttl, _, address = struct.unpack("!IH4s", wire[-10:])
        assert ttl < 2**31 and socket.inet_ntoa(address) == "192.0.2.1"


def test_a_chain_expires_with_its_shortest_link(given):
    server, upstream = given(f"{WWW} 300 CNAME host.example.com.", "host.example.com. 2 A 192.0.2.1")
    assert all(ask(server).answer[1].ttl <= 2 for _ in range(2))
    upstream.handler = lambda r: r.respond(f"{WWW} 300 CNAME host.example.com.", "host.example.com. 2 A 192.0.2.2")
    time.sleep(2.1)
    assert rdata(ask(server)) == ["192.0.2.2", "host.example.com."]


# Negative answers

def test_nxdomain_is_cached_with_its_soa(given):
    server, upstream = given(rcode="NXDOMAIN", authority=[SOA])
    ask(server)
    reply = ask(server)
    assert (reply.rcode(), types(reply.authority), upstream.count(WWW)) == (dns.rcode.NXDOMAIN, ["SOA"], 1)


def test_nodata_is_cached_for_its_type_alone(given):
    server, upstream = given(
        handler=lambda r: r.respond(*addresses(1)) if r.rdtype == "A" else r.respond(authority=[SOA]))
    ask(server, rdtype="AAAA")
    reply = ask(server, rdtype="AAAA")
    assert (reply.rcode(), reply.answer, upstream.count(WWW, "AAAA")) == (dns.rcode.NOERROR, [], 1)
    assert rdata(ask(server)) == ["192.0.2.1"]


def test_a_denial_lasts_no_longer_than_the_soa_minimum(given):
    server, upstream = given(rcode="NXDOMAIN", authority=[SOA.removesuffix("300") + "2"])
    ask(server)
    upstream.handler = lambda request: request.respond(*addresses(1))
    time.sleep(2.1)
    assert rdata(ask(server)) == ["192.0.2.1"]


@pytest.mark.parametrize("rcode", ["NXDOMAIN", "NOERROR"])
def test_a_denial_with_no_soa_is_relayed_and_not_cached(given, rcode):
    server, upstream = given(rcode=rcode)
    assert [dns.rcode.to_text(ask(server).rcode()) for _ in range(2)] == [rcode, rcode]
    assert upstream.count(WWW) == 2


def test_nxdomain_keeps_the_alias_that_led_to_it(given):
    server, upstream = given(f"{WWW} 300 CNAME gone.example.com.", rcode="NXDOMAIN", authority=[SOA])
    ask(server)
    reply = ask(server)
    assert (reply.rcode(), rdata(reply), upstream.count(WWW)) == (dns.rcode.NXDOMAIN, ["gone.example.com."], 1)


def test_a_failure_is_no_denial_and_spares_other_types(given):
    server, upstream = given(
        handler=lambda r: r.respond(*addresses(1)) if r.rdtype == "A" else r.respond(rcode="SERVFAIL"))
    ask(server)
    assert [ask(server, rdtype="AAAA").rcode() for _ in range(2)] == [dns.rcode.SERVFAIL] * 2
    assert (rdata(ask(server)), upstream.count(WWW, "A")) == (["192.0.2.1"], 1)


# Header bits and DNSSEC

def test_a_hit_is_not_authoritative(given):
    def authoritative(request):
        response = request.respond(*addresses(1))
        response.flags |= dns.flags.AA
        return response
    server, upstream = given(handler=authoritative)
    ask(server)
    assert not has(ask(server), dns.flags.AA)
    assert upstream.count(WWW) == 1


def signed_if_asked(request):
    return request.respond(*addresses(1), *([RRSIG] if request.query.ednsflags & dns.flags.DO else []))


def test_signatures_are_withheld_from_a_client_without_do(given):
    server, _ = given(handler=signed_if_asked)
    assert types(ask(server, want_dnssec=True).answer) == ["A", "RRSIG"]
    assert types(ask(server).answer) == ["A"]


def test_a_client_with_do_gets_signatures_whoever_asked_first(given):
    server, upstream = given(handler=signed_if_asked)
    assert types(ask(server).answer) == ["A"]
    assert types(ask(server, want_dnssec=True).answer) == ["A", "RRSIG"]
    asked = upstream.count(WWW)
    assert types(ask(server, want_dnssec=True).answer) == ["A", "RRSIG"]
    assert upstream.count(WWW) == asked


def test_an_unchecked_answer_never_reaches_a_client_that_wants_checking(given):
    server, _ = given(
        handler=lambda r: r.respond(*addresses(1)) if has(r.query, dns.flags.CD) else r.respond(rcode="SERVFAIL"))
    assert rdata(ask(server, cd=True)) == ["192.0.2.1"]
    assert ask(server).rcode() == dns.rcode.SERVFAIL
    assert rdata(ask(server, cd=True)) == ["192.0.2.1"]


def authentic_if_asked(request):
    response = request.respond(*addresses(1))
    if has(request.query, dns.flags.AD) or request.query.ednsflags & dns.flags.DO:
        response.flags |= dns.flags.AD
    return response


def test_ad_is_withheld_from_a_client_that_did_not_ask(given):
    server, _ = given(handler=authentic_if_asked)
    assert has(ask(server, want_dnssec=True), dns.flags.AD)
    assert not has(ask(server), dns.flags.AD)


def test_ad_reaches_a_client_that_asks_whoever_asked_first(given):
    server, _ = given(handler=authentic_if_asked)
    assert not has(ask(server), dns.flags.AD)
    assert has(ask(server, flags=dns.flags.RD | dns.flags.AD), dns.flags.AD)


# EDNS

def test_a_client_without_edns_gets_no_opt(given):
    server, _ = given(*addresses(1))
    assert ask(server).edns == 0
    assert server.ask(WWW).edns == -1


def test_the_ttl_field_of_an_opt_is_not_counted_down(given):
    server, _ = given(*addresses(1))
    server.ask(WWW)
    first = ask(server)
    time.sleep(2)
    assert [(reply.edns, reply.ednsflags) for reply in (first, ask(server))] == [(0, 0), (0, 0)]


def test_no_client_sees_anothers_cookie(given):
    def echo_cookie(request):
        response = request.respond(*addresses(1))
        cookies = [option.to_wire()[:8] for option in request.query.options if option.otype == COOKIE] or [b"upstream"]
        response.use_edns(0, options=[dns.edns.GenericOption(COOKIE, cookies[0] + b"server--")])
        return response
    server, _ = given(handler=echo_cookie)
    for cookie in b"client-1", b"client-2", None:
        reply = ask(server, options=[dns.edns.GenericOption(COOKIE, cookie)] if cookie else [])
        assert rdata(reply) == ["192.0.2.1"]
        assert [option.to_wire()[:8] for option in reply.options if option.otype == COOKIE] in ([], [cookie])


# Size and transport

def test_a_truncated_response_is_never_taken_for_the_whole(given):
    def truncate_udp(request):
        response = request.respond(*addresses(100 if request.tcp else 1))
        response.flags |= 0 if request.tcp else dns.flags.TC
        return response
    server, _ = given(handler=truncate_udp)
    for _ in range(2):
        reply = ask(server)
        assert has(reply, dns.flags.TC) or len(rdata(reply)) == 100
    reply = ask(server, tcp=True)
    assert (len(rdata(reply)), has(reply, dns.flags.TC)) == (100, False)


def test_each_client_gets_what_its_own_buffer_takes(given):
    server, _ = given(*addresses(50))
    assert len(rdata(ask(server))) == 50
    wire = server.ask_raw(make_query(WWW).to_wire())
    assert len(wire) <= 512 and has(dns.message.from_wire(wire), dns.flags.TC)
    assert len(rdata(ask(server))) == 50


def test_names_are_compressed(given):
    target = f"{'a' * 60}.{'b' * 30}.example.net."
    server, _ = given(f"{WWW} 300 CNAME {target}", *addresses(20, target))
    for _ in range(2):
        wire = server.ask_raw(make_query(WWW).to_wire())
        reply = dns.message.from_wire(wire)
        assert len(wire) <= 512 and (len(rdata(reply)), has(reply, dns.flags.TC)) == (21, False)


def test_pipelined_queries_are_all_answered_wherever_the_stream_is_split(given):
    server, _ = given(handler=lambda request: request.respond(*addresses(1, request.name)))
    ask(server, "n0-000.example.com")
    for split in range(1, 4 * len(frame(make_query("n0-000.example.com").to_wire()))):
        names = {i: f"n{i}-{split if i else 0:03}.example.com." for i in range(4)}
        stream = b"".join(frame(make_query(name, id=i).to_wire()) for i, name in names.items())
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(stream[:split])
            time.sleep(0.001)  # The pause makes the parts arrive separately.
            connection.sendall(stream[split:])
            replies = [dns.message.from_wire(read_frame(connection)) for _ in names]
        assert {reply.id: reply.answer[0].name.to_text() for reply in replies} == names


# Records

def test_aliases_come_first_in_order_and_only_addresses_rotate(given):
    server, _ = given(f"{WWW} 300 CNAME b.example.com.", "b.example.com. 300 CNAME a.example.com.",
                      *addresses(4, "a.example.com."))
    firsts = set()
    for _ in range(60):
        answer = dns.message.from_wire(server.ask_raw(make_query(WWW).to_wire()), one_rr_per_rrset=True).answer
        data = [rrset[0].to_text() for rrset in answer]
        assert data[:2] == ["b.example.com.", "a.example.com."]
        assert sorted(data[2:]) == [f"192.0.2.{i}" for i in (1, 2, 3, 4)]
        firsts.add(data[2])
    assert len(firsts) > 1


def test_an_srv_target_is_whole_and_not_compressed(given):
    labels = b"\x3a" + b"a" * 58 + b"\x39" + b"b" * 57
    server, _ = given(handler=lambda r: with_raw_answers(r, (33, struct.pack("!HHH", 1, 2, 3) + labels + b"\xc0\x10")))
    for _ in range(2):
        wire = server.ask_raw(make_query(WWW, "SRV").to_wire())
        assert wire.endswith(struct.pack("!HHHH", 136, 1, 2, 3) + labels + b"\x07example\x03com\x00")


@pytest.mark.parametrize("rdtype, data", [
    (65280, b""), (65280, b"\xc0\x0c"), (1234, b"\x03www\xc0\x0c"),
    (16, b"\x00"), (16, b"\x00\x04\x00\xff\xc0\x0c\x00"), (16, b"\xff" + bytes(range(255))),
], ids=["empty", "pointer", "name", "txt-empty", "txt-binary", "txt-255"])
def test_record_data_comes_back_byte_for_byte(given, rdtype, data):
    server, upstream = given(handler=lambda request: with_raw_answers(request, (rdtype, data)))
    for _ in range(2):
        wire = server.ask_raw(make_query(WWW, rdtype).to_wire())
        assert wire[6:8] == b"\0\1" and wire.endswith(struct.pack("!H", len(data)) + data)
    assert upstream.count(WWW) == 1
