"""The deny list, the rate limit, DNS cookies and the PROXY protocol."""

import contextlib
import json
import signal
import socket
import ssl
import time

import dns.edns
import dns.flags
import dns.message
import dns.rcode
import pytest

from harness import free_port, make_query, rdata, require, wait_until
from harness.peers import start_dnsdist
from harness.programs import DnsServer
from resolver.support import WWW, errors, rcode, refusal, start, unused_address
from resolver.transports import (CONNECTIONS, NAME, Connection, HttpsConnection, TlsConnection, proxy_header,
                                 start_everywhere)

COOKIE = 10
CLIENT_COOKIE = bytes(range(8))
SECRET = "e5e973e5a6b2a43f48e7dc849e37bfcf"
LOCAL = make_query("localhost").to_wire()


def datagrams(resolver, source="127.0.0.1"):
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.settimeout(30)
    client.bind((source, 0))
    client.connect(("127.0.0.1", resolver.port))
    return client


def ask_from(resolver, source, query, header=b""):
    with datagrams(resolver, source) as client:
        client.send(header + query.to_wire())
        return dns.message.from_wire(client.recv(65535))


def has_reply(client):
    client.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        return client.recv(65535)
    return None


def rejections(resolver, reason):
    return resolver.metric("rejections_total", reason=reason)


def is_turned_away(connect, resolver, **options):
    with contextlib.suppress(ConnectionError, ssl.SSLError), connect(resolver, **options) as connection:
        connection.send(LOCAL)
        return connection.receive() is None
    return True


def test_a_denied_network_gets_nothing_over_any_transport(lab):
    upstream = lab.upstream()
    resolver = start_everywhere(lab, upstream, "--deny", "127.0.1.0/24", "--allow", "127.0.1.1")
    with datagrams(resolver, "127.0.1.1") as denied:
        denied.send(make_query("denied.example").to_wire())
        assert resolver.ask(WWW).answer and not has_reply(denied)
    for connect in CONNECTIONS.values():
        assert is_turned_away(connect, resolver, source="127.0.1.1")
        assert not is_turned_away(connect, resolver, source="127.0.2.1")
    assert (rejections(resolver, "denied"), upstream.count("denied.example")) == (4, 0)


def burst(resolver, sources, query):
    """Sends a query from a new port for each source. Returns the replies, and the seconds that it took."""
    def handled():
        return sum(resolver.metric(name, **labels) for name, labels in
                   [("local_answers_total", {}), ("rejections_total", {"reason": "rate_limit"})])
    before, started = handled(), time.monotonic()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(datagrams(resolver, source)) for source in sources]
        for client in clients:
            client.send(query.to_wire())
        wait_until(lambda: handled() == before + len(clients), "every query to be handled")
        seconds = time.monotonic() - started
        time.sleep(0.2)  # A batch is counted before it is sent.
        return [dns.message.from_wire(wire) for wire in map(has_reply, clients) if wire], seconds


@pytest.mark.parametrize("settings, sources", [
    ("", ["127.0.1.1"] * 400), ("rate_limit_ipv4_prefix = 24", [f"127.0.1.{1 + n % 200}" for n in range(400)])])
def test_the_rate_limit_holds_over_all_workers_and_lets_a_client_move_to_tcp(lab, settings, sources):
    resolver = start(lab, lab.upstream(), "--rate-limit", 5, settings=settings, workers=4)
    replies, seconds = burst(resolver, sources, make_query("localhost"))
    answered = sum(bool(reply.answer) for reply in replies)
    truncated = [reply for reply in replies if reply.flags & dns.flags.TC]
    assert 5 <= answered <= 5 + 5 * seconds and answered + len(truncated) == len(replies)
    assert 0.3 < len(truncated) / (400 - answered) < 0.7
    assert all(len(reply.to_wire()) <= len(LOCAL) for reply in truncated)
    assert ask_from(resolver, "127.0.2.1", make_query("localhost")).answer
    resolver.ports = {"tcp": resolver.port}
    with Connection(resolver, source="127.0.1.1") as connection:
        assert connection.ask("localhost").answer


@pytest.mark.parametrize("connect", CONNECTIONS.values())
def test_a_connection_over_the_limit_is_refused_and_served_again_later(lab, connect):
    with connect(start_everywhere(lab, lab.upstream(), "--rate-limit", 2)) as connection:
        refused = wait_until(lambda: [reply for reply in (connection.ask("localhost", use_edns=0) for _ in range(9))
                                      if not reply.answer], "a refusal")[0]
        assert (rcode(refused), errors(refused)) == ("REFUSED", [18])
        wait_until(lambda: connection.ask("localhost").answer, "an answer")


def test_one_address_may_start_only_so_many_handshakes(lab):
    resolver = start_everywhere(lab, lab.upstream(), workers=2)

    def is_limited():
        for _ in range(100):
            with socket.create_connection(("127.0.0.1", resolver.ports["tls"]), 30, ("127.0.1.1", 0)) as connection:
                connection.sendall(b"\x16")
        return rejections(resolver, "handshake")
    wait_until(is_limited, "a handshake to be refused", interval=0)
    assert not is_turned_away(TlsConnection, resolver)


def with_cookie(cookie, name="localhost", **options):
    return make_query(name, options=[dns.edns.GenericOption(COOKIE, cookie)], **options)


def cookie_of(reply):
    return next((option.to_wire() for option in reply.options if option.otype == COOKIE), None)


def fetch_cookie(server, cookie):
    """Asks with no question. The rcode says whether the server has found fault with the cookie."""
    query = with_cookie(cookie)
    query.question = []
    reply = dns.message.from_wire(server.ask_raw(query.to_wire()))
    return rcode(reply), cookie_of(reply)


def test_a_cookie_is_good_on_every_worker_and_after_a_restart(lab):
    lab.larderd()
    resolver = start(lab, lab.upstream(), settings="cookies = true", workers=4)
    cookie = cookie_of(resolver.ask(with_cookie(CLIENT_COOKIE, WWW)))
    assert (cookie[:8], len(cookie)) == (CLIENT_COOKIE, 24)
    assert cookie_of(resolver.ask(with_cookie(cookie, WWW))) == cookie
    resolver.restart()
    assert {fetch_cookie(resolver, cookie) for _ in range(20)} == {("NOERROR", cookie)}
    assert fetch_cookie(resolver, cookie[:-1] + bytes([cookie[-1] ^ 1]))[0] == "BADCOOKIE"
    assert cookie_of(ask_from(resolver, "127.0.1.1", with_cookie(cookie))) != cookie
    assert rcode(resolver.ask(with_cookie(bytes(9)))) == "FORMERR"
    assert cookie_of(resolver.ask(WWW, use_edns=0)) is None
    assert "(good)" in lab.run(require("dig"), "@127.0.0.1", "-p", resolver.port, WWW).stdout


def test_cookies_are_off_by_default(lab):
    assert cookie_of(lab.resolver(lab.upstream()).ask(with_cookie(CLIENT_COOKIE))) is None


@pytest.mark.parametrize("count", range(27, 30))
def test_a_cookie_never_makes_a_reply_too_large(lab, count):
    lab.larderd()
    upstream = lab.upstream(lambda request: request.respond(*(f"{WWW} 300 A 192.0.2.{n}" for n in range(count))))
    resolver = start(lab, upstream, settings="cookies = true")
    for _ in "miss", "hit":
        wire = resolver.ask_raw(with_cookie(CLIENT_COOKIE, WWW, payload=512).to_wire())
        reply = dns.message.from_wire(wire)
        assert len(wire) <= 512 and cookie_of(reply)[:8] == CLIENT_COOKIE
        assert (len(rdata(reply)), bool(reply.flags & dns.flags.TC)) == ((27, False) if count == 27 else (0, True))


def test_a_flood_in_a_clients_name_does_not_limit_its_queries_with_a_cookie(lab):
    resolver = start(lab, lab.upstream(), "--rate-limit", 3, settings="cookies = true")
    replies, _ = burst(resolver, ["127.0.0.1"] * 100, with_cookie(CLIENT_COOKIE))
    told = next(reply for reply in replies if reply.rcode() == dns.rcode.BADCOOKIE)
    with datagrams(resolver) as flood:
        for _ in range(100):
            flood.send(LOCAL)
        assert resolver.ask(with_cookie(cookie_of(told))).answer


def test_bind_shares_a_secret_and_an_old_secret_still_verifies(lab):
    folder, port = lab.new_folder(), free_port()
    (folder / "named.conf").write_text(f"""
        options {{
            directory "{folder}"; pid-file none; session-keyfile none; recursion no; dnssec-validation no;
            listen-on port {port} {{ 127.0.0.1; }}; listen-on-v6 {{ none; }};
            cookie-algorithm siphash24; cookie-secret "{SECRET}";
        }};
        controls {{ }};""")
    bind = lab.start(require("named"), "-g", "-n", 1, "-c", folder / "named.conf", kind=DnsServer, port=port,
                     env={"LARDER_DIR": ""}, ready=" running\n")
    (lab.path / "secret").write_text(f"# Shared\r\n{SECRET.upper()}\r\n", encoding="utf-16")
    resolver = start(lab, lab.upstream(), settings='cookies = true\ncookie_secret_file = "secret"')
    from_bind = cookie_of(bind.ask(with_cookie(CLIENT_COOKIE)))
    assert fetch_cookie(resolver, from_bind) == ("NOERROR", from_bind)

    (lab.path / "secret").write_text(f"{'ab' * 16}\n{SECRET}\n")
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("reloaded")
    verdict, renewed = fetch_cookie(resolver, from_bind)
    assert verdict == "NOERROR" and renewed != from_bind


@pytest.mark.parametrize("text, complaint", [
    ("", "0 secrets"), ("abc\n", "secret:1: a secret is 32"), (SECRET + "00", "secret:1"), ("g" * 32, "secret:1")])
def test_a_bad_secret_is_an_error(lab, text, complaint):
    (lab.path / "secret").write_text(text)
    (lab.path / "settings").write_text('cookies = true\ncookie_secret_file = "secret"')
    assert complaint in refusal(lab, "--config", lab.path / "settings", "--upstream", unused_address(),
                                "--check-config")


def start_behind_proxy(lab, more=""):
    return start_everywhere(lab, lab.upstream(), settings=f'proxy_from = "127.0.0.1"\nquery_log = "queries"\n{more}')


def logged_clients(lab, count):
    lines = wait_until(lambda: len(found := (lab.path / "queries").read_text().splitlines()) >= count and found,
                       "the query log")
    return [(entry["client"], entry["transport"]) for entry in map(json.loads, lines)]


def test_rules_and_the_log_see_the_client_behind_a_proxy(lab):
    resolver = start_behind_proxy(lab, 'deny = "10.9.0.0/16"')
    clients = {"10.1.2.3": "NOERROR", "fd00::1": "NOERROR", "::ffff:10.1.2.4": "NOERROR", "203.0.113.9": "REFUSED"}
    for client, expected in clients.items():
        assert rcode(ask_from(resolver, "127.0.0.1", make_query(WWW), proxy_header(client, 2))) == expected
    for connect, place in (Connection, "before"), (TlsConnection, "before"), (HttpsConnection, "within"):
        with connect(resolver, **{place: proxy_header("10.1.2.5")}) as connection:
            assert connection.ask(WWW).answer
        assert is_turned_away(connect, resolver, **{place: proxy_header("10.9.0.1")})
    assert logged_clients(lab, 7) == [
        ("10.1.2.3", "udp"), ("fd00::1", "udp"), ("10.1.2.4", "udp"), ("203.0.113.9", "udp"),
        ("10.1.2.5", "tcp"), ("10.1.2.5", "tls"), ("10.1.2.5", "https")]


def test_only_a_listed_proxy_is_believed_and_it_must_send_a_header(lab):
    resolver = start_behind_proxy(lab)
    with datagrams(resolver) as proxy, datagrams(resolver, "127.0.1.1") as stranger:
        proxy.send(LOCAL)
        stranger.send(proxy_header("10.1.2.3", 2) + LOCAL)
        assert stranger.recv(512)[6:8] == b"\0\0" and not has_reply(proxy)
    assert all(is_turned_away(connect, resolver) for connect in CONNECTIONS.values())
    assert is_turned_away(Connection, resolver, before=b"PROXY TCP4 10.1.2.3 10.0.0.1 1 53\r\n")
    assert ask_from(resolver, "127.0.1.1", make_query(WWW)).answer
    assert {client for client, _ in logged_clients(lab, 2)} == {"127.0.1.1"}
    assert rejections(resolver, "proxy_header") == 5 and resolver.log.count("sent no valid PROXY header") == 1


def test_a_connection_keeps_its_client_through_a_reload(lab):
    resolver = start_behind_proxy(lab)
    with Connection(resolver) as connection:
        for byte in proxy_header("10.1.2.3"):
            connection.socket.sendall(bytes([byte]))
        connection.ask(WWW)
        old = resolver.workers()
        resolver.signal(signal.SIGHUP)
        wait_until(lambda: old[0] not in resolver.workers(), "the old worker to exit")
        connection.ask(WWW)
    assert logged_clients(lab, 2) == [("10.1.2.3", "tcp")] * 2


@pytest.mark.parametrize("transport", ["udp", "tcp", "tls"])
def test_each_client_behind_a_real_dnsdist_has_its_own_limit(lab, transport):
    resolver = start_behind_proxy(lab, "rate_limit = 1")
    how = {"udp": "", "tcp": "tcpOnly = true",
           "tls": f'tls = "openssl", subjectName = "{NAME}", caStore = "{resolver.certificate}"'}[transport]
    front = start_dnsdist(lab, require("dnsdist"), None, f'newServer({{address = "127.0.0.1:'
                          f'{resolver.ports[transport]}", useProxyProtocol = true, {how}}}):setUp()')
    clients = [f"127.0.1.{number}" for number in range(1, 6)]
    assert all(ask_from(front, client, make_query(WWW)).answer for client in clients)
    assert logged_clients(lab, 5) == [(client, transport) for client in clients]
