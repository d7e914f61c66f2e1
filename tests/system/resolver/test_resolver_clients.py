"""The side that faces clients: who may ask, bad queries, addresses and TCP."""

import contextlib
import itertools
import random
import socket
import struct

import dns.flags
import dns.message
import dns.opcode
import pytest

from harness import frame, free_port, make_query, rdata, read_frame, require, wait_until
from resolver.support import WWW, address, errors, flood, own_network, rcode, silence, start

QUERY = make_query(WWW, id=7).to_wire()
OPT = b"\0\0\x29\x04\xd0\0\0\0\0\0\0"


def with_counts(wire, questions=1, answers=0, additional=0):
    return wire[:4] + struct.pack("!HHHH", questions, answers, 0, additional) + wire[12:]


def connect(server, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30, source_address=(source, 0))


def ask_on(connection, name=WWW):
    connection.sendall(frame(make_query(name).to_wire()))
    return dns.message.from_wire(read_frame(connection))


@pytest.fixture(scope="module")
def server(module_lab):
    module_lab.larderd()
    upstream = module_lab.upstream()
    resolver = module_lab.resolver(upstream)
    resolver.upstream = upstream
    return resolver


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize("wire", [
    QUERY[:12], QUERY[:20], QUERY[:-1], with_counts(QUERY[:12], 0), with_counts(QUERY + QUERY[12:], 2),
    QUERY[:12] + b"\xc0\x0c\0\1\0\1", QUERY[:12] + b"\x40" + b"a" * 64 + b"\0\0\1\0\1",
    QUERY[:12] + (b"\x3f" + b"a" * 63) * 4 + b"\0\0\1\0\1", with_counts(QUERY, answers=1),
    with_counts(QUERY + OPT + OPT, additional=2), with_counts(QUERY + OPT[:-1] + b"\3abc", additional=1),
], ids=lambda wire: f"{len(wire)}-bytes")
def test_a_malformed_query_gets_formerr(server, wire, tcp):
    reply = server.ask_raw(wire, tcp=tcp)
    assert (reply[:2], reply[2] & 0x80, reply[3] & 0x0f) == (b"\0\7", 0x80, 1)


@pytest.mark.parametrize("tcp", [False, True])
def test_bytes_after_a_query_are_ignored(server, tcp):
    assert dns.message.from_wire(server.ask_raw(QUERY + b"junk", tcp=tcp)).answer


def test_responses_and_scraps_get_no_reply(server):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.connect(("127.0.0.1", server.port))
        for wire in b"", QUERY[:11], QUERY[:2] + b"\x81" + QUERY[3:], make_query(WWW, id=8).to_wire():
            client.send(wire)
        assert client.recv(512)[:2] == b"\0\x08"
    assert server.ask_raw(b"scrap", tcp=True) is None


def test_damaged_queries_harm_no_worker(lab):
    resolver = lab.resolver(lab.nsd({".": "* A 192.0.2.1"}), "--ecs")
    workers = resolver.workers()
    chance = random.Random(1)
    sound = with_counts(QUERY + OPT[:-1] + b"\x0b\0\x08\0\x07\0\1\x18\0\xc0\0\2", additional=1)

    def damaged():
        wire = bytearray(sound)
        for _ in range(chance.randint(1, 3)):
            wire[chance.randrange(len(wire))] = chance.randrange(256)
        return wire[:chance.choice([len(wire), chance.randrange(len(wire))])]
    flood(resolver, (damaged() for _ in range(3000)))
    assert rdata(resolver.ask("other.example")) == ["192.0.2.1"]
    assert resolver.workers() == workers


def test_what_a_cache_does_not_do_is_declined_with_the_right_rcode(server):
    update = make_query(WWW, use_edns=0)
    update.set_opcode(dns.opcode.NOTIFY)
    assert (rcode(server.ask(update)), errors(server.ask(update))) == ("NOTIMP", [21])
    assert rcode(server.ask(WWW, "AXFR", tcp=True)) == "REFUSED"
    version_1 = with_counts(QUERY + OPT[:6] + b"\1" + OPT[7:], additional=1)
    assert rcode(dns.message.from_wire(server.ask_raw(version_1))) == "BADVERS"


def test_any_gets_a_minimal_answer(server):
    assert rdata(server.ask("any.example.com", "ANY", use_edns=0)) == ['"RFC8482" ""']
    assert server.upstream.count("any.example.com") == 0


def test_dig_and_kdig_are_answered(server, lab):
    for program, transport in ("dig", "+notcp"), ("dig", "+tcp"), ("kdig", "+padding"), ("kdig", "+tcp"):
        result = lab.run(require(program), "@127.0.0.1", "-p", server.port, "+short", transport, WWW)
        assert result.stdout.strip() == "192.0.2.1"


def test_ipv6_and_wildcard_listeners_reply_from_the_address_that_was_asked(lab):
    lab.larderd()
    with own_network("fd00::53"):
        port = free_port()
        resolver = lab.resolver(lab.upstream(host="::1"), "--listen", f"[::]:{port}", host="0.0.0.0", port=port)
        for family, source, asked in (socket.AF_INET, "127.0.0.1", "127.0.0.53"), (socket.AF_INET6, "::1", "fd00::53"):
            with socket.socket(family, socket.SOCK_DGRAM) as client:
                client.settimeout(30)
                client.bind((source, 0))
                for _ in "miss", "hit":
                    client.sendto(make_query(f"v{family}.example.com").to_wire(), (asked, port))
                    assert client.recvfrom(512)[1][:2] == (asked, port)
            assert rdata(resolver.ask(WWW, host=asked, tcp=True)) == ["192.0.2.1"]


@pytest.mark.parametrize("flags, settings, allowed", [
    ([], "", {"127.0.0.1", "10.1.2.3", "fd00::3"}),
    (["--allow", "198.51.100.0/25", "--allow", "2001:db8::/32"], "",
     {"127.0.0.1", "10.1.2.3", "fd00::3", "198.51.100.127", "2001:db8::3"}),
    ([], 'allow_private = false\nallow = "198.51.100.128"', {"127.0.0.1", "198.51.100.128"}),
])
def test_only_allowed_clients_get_answers_cached_or_not(lab, flags, settings, allowed):
    others = ["10.1.2.3", "172.32.0.1", "198.51.100.127", "198.51.100.128", "fd00::3", "2001:db8::3"]
    lab.larderd()
    with own_network(*others):
        port, upstream = free_port(), lab.upstream()
        resolver = start(lab, upstream, "--listen", f"[::]:{port}", *flags, settings=settings,
                         host="0.0.0.0", port=port)
        for number, client in enumerate(["127.0.0.1", *others]):
            for name, tcp in (WWW, False), (WWW, True), (f"n{number}.example.com", False):
                reply = resolver.ask(name, host=client, tcp=tcp, use_edns=0)
                expected = ("NOERROR", ["192.0.2.1"], []) if client in allowed else ("REFUSED", [], [18])
                assert (rcode(reply), rdata(reply), errors(reply)) == expected, client
        assert upstream.count() == 1 + len(allowed)


def test_a_slow_miss_does_not_hold_up_its_connection(lab):
    upstream = lab.upstream(lambda request: None if request.name == WWW else address(1)(request))
    with connect(lab.resolver(upstream)) as connection:
        connection.sendall(frame(QUERY))
        assert rdata(ask_on(connection, "quick.example.com")) == ["192.0.2.1"]
        connection.shutdown(socket.SHUT_WR)
        upstream.requests[0].send(address(2)(upstream.requests[0]))
        assert rdata(dns.message.from_wire(read_frame(connection))) == ["192.0.2.2"]
        assert read_frame(connection) is None


def test_an_answer_as_large_as_a_message_is_cached(lab):
    def huge(request):
        records = [f'{WWW} 300 TXT "{i:03}{"x" * 250}"' for i in range(246)]
        response = request.respond(*(records if request.tcp else []))
        response.flags |= 0 if request.tcp else dns.flags.TC
        return response
    lab.larderd()
    upstream = lab.upstream(huge)
    resolver = lab.resolver(upstream)
    assert [len(rdata(resolver.ask(WWW, "TXT", tcp=True))) for _ in range(2)] == [246, 246]
    assert upstream.count(tcp=True) == 1


def test_a_connection_that_idles_or_trickles_is_closed(lab):
    resolver = start(lab, lab.upstream(), settings="tcp_idle = 1")
    with connect(resolver) as idle, connect(resolver) as trickling:
        trickling.sendall(b"\xff\xff")

        def is_cut_off():
            with contextlib.suppress(ConnectionError):
                return not trickling.send(b"\0")
            return True
        wait_until(is_cut_off, "the trickling client to be cut off")
        assert read_frame(idle) is None


def test_a_client_that_hoards_connections_displaces_only_its_own(lab):
    resolver = start(lab, lab.upstream(), settings="tcp_connections = 5")
    with contextlib.ExitStack() as connections:
        modest = connections.enter_context(connect(resolver, "127.0.0.2"))
        for _ in range(30):
            connections.enter_context(connect(resolver))
        wait_until(lambda: resolver.metric("tcp_evictions_total") == 26, "the evictions")
        assert resolver.metric("tcp_connections") == 5
        assert rdata(ask_on(modest)) == rdata(resolver.ask(WWW, tcp=True)) == ["192.0.2.1"]


def test_a_client_that_does_not_read_starves_nobody_and_loses_nothing(lab):
    lab.larderd()
    resolver = start(lab, lab.upstream(lambda r: r.respond(*(f"{r.name} 300 A 192.0.2.{i}" for i in range(70)))))
    resolver.ask(WWW, tcp=True)
    count = 20000
    with connect(resolver) as slow:
        slow.sendall(frame(QUERY) * count)
        wait_until(lambda: resolver.metric("hits_total") > 0)
        assert len(rdata(resolver.ask(WWW, tcp=True))) == len(rdata(resolver.ask(WWW, use_edns=0))) == 70
        assert resolver.metric("hits_total") < count
        assert all(read_frame(slow) for _ in range(count))


@contextlib.contextmanager
def overloaded(lab, numbers):
    """Provides a resolver that has been asked for these numbers in a zone with a silent upstream, and has run out of
    room."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        resolver = start(lab, lab.upstream(), settings=f'[forward]\nsilent = "127.0.0.1:{sink.getsockname()[1]}"')
        tries = itertools.count()

        # On a crowded machine the first misses may time out before the last are made.
        def overload():
            template = make_query(f"000000.try{next(tries)}.silent").to_wire()
            flood(resolver, (template.replace(b"000000", b"%06d" % number) for number in numbers))
            return resolver.metric("overloads_total")
        wait_until(overload, "a miss to be turned away")
        yield resolver


def test_pending_misses_are_limited_and_one_zone_leaves_room_for_others(lab):
    with overloaded(lab, range(4200)) as resolver:
        assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
        assert resolver.metric("pending_misses") <= 4096
        assert resolver.metric("misses_total") - resolver.metric("overloads_total") >= 4095


def test_the_clients_that_wait_for_one_question_are_limited_and_leave_room_for_others(lab):
    with overloaded(lab, [0] * 16400) as resolver:
        assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
        assert resolver.metric("misses_total") - resolver.metric("overloads_total") >= 16384


def test_a_client_that_leaves_before_its_reply_harms_nothing(lab):
    upstream = lab.upstream(silence)
    resolver = start(lab, upstream)
    with connect(resolver) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.sendall(frame(QUERY))
        wait_until(upstream.count)
    wait_until(lambda: resolver.metric("tcp_connections") == 0)
    upstream.handler = address(1)
    upstream.requests[0].send(address(1)(upstream.requests[0]))
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
    assert resolver.metric("worker_restarts_total") == 0
