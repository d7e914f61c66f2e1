"""Clients that ask over TLS and HTTPS."""

import contextlib
import json
import signal
import socket
import ssl
import struct

import dns.flags
import dns.message
import h2.errors
import h2.settings
import pytest

from harness import free_port, make_query, rdata, require, wait_until
from resolver.support import SOA, WWW, address, perf_result, refusal, self_sign, silence, unused_address
from resolver.transports import (MEDIA_TYPE, NAME, GetConnection, HttpsConnection, TlsConnection, certify, get_path,
                                 start_everywhere, trusting)

PADDING = 12
QUERY = make_query(WWW).to_wire()
encrypted = pytest.mark.parametrize("connect", [TlsConnection, HttpsConnection])


@pytest.fixture(scope="module")
def server(module_lab):
    module_lab.larderd()
    return start_everywhere(module_lab, module_lab.upstream(), workers=2)


def ends(connection):
    """Reads until the server closes the connection."""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while connection.socket.recv(65535):
            pass
    return True


def dig_flags(transport, certificate):
    return [f"+{transport}", f"+tls-ca={certificate}", f"+tls-hostname={NAME}", "+short"]


@pytest.mark.parametrize("program", ["dig", "kdig"])
@pytest.mark.parametrize("transport", ["tls", "https", "https-get"])
def test_dig_and_kdig_check_the_certificate(lab, server, program, transport):
    def ask(certificate):
        return lab.run(require(program), "@127.0.0.1", "-p", server.ports[transport.removesuffix("-get")], WWW,
                       *dig_flags(transport, certificate), "+retry=0", check=False).stdout
    assert ask(server.certificate) == "192.0.2.1\n"
    certify(lab, "stranger")
    assert "192.0.2.1" not in ask(lab.path / "cert.pem")


def curl(lab, server, path, *flags):
    port = server.ports["https"]
    return lab.run(require("curl"), "--silent", "--show-error", "--noproxy", "*", "--cacert", server.certificate,
                   "--resolve", f"{NAME}:{port}:127.0.0.1", f"https://{NAME}:{port}{path}", *flags, check=False,
                   text=False)


def test_curl_gets_and_posts_and_is_told_if_it_lacks_http2(lab, server):
    (lab.path / "query").write_bytes(QUERY)
    for result in (curl(lab, server, get_path(QUERY)),
                   curl(lab, server, "/dns-query", "--data-binary", f"@{lab.path}/query",
                        "--header", f"Content-Type: {MEDIA_TYPE}")):
        assert rdata(dns.message.from_wire(result.stdout)) == ["192.0.2.1"]
    assert b"no application protocol" in curl(lab, server, get_path(QUERY), "--http1.1").stderr


@pytest.mark.parametrize("transport, mode", [("tls", "dot"), ("https", "doh")])
def test_dnsperf_gets_every_reply(lab, server, transport, mode):
    (lab.path / "names").write_text("".join(f"n{number % 20}.example A\n" for number in range(300)))
    port = server.ports[transport]
    process = lab.start(require("dnsperf"), "-m", mode, "-s", "127.0.0.1", "-p", port, "-d", lab.path / "names",
                        "-t", 20, "-c", 4, "-O", f"doh-uri=https://127.0.0.1:{port}/dns-query")
    assert perf_result(process) == {"NOERROR": 300}


@encrypted
def test_replies_are_padded_and_come_out_of_order(lab, connect):
    upstream = lab.upstream(lambda request: None if "slow" in request.name else address(1)(request))
    resolver = start_everywhere(lab, upstream, settings='query_log = "queries"')
    with connect(resolver) as connection:
        for name in "slow.example", "a-much-longer-name-than-the-other.example":
            connection.send(make_query(name, use_edns=0).to_wire())
        quick = connection.receive()
        slow = next(request for request in upstream.requests if "slow" in request.name)
        slow.send(address(2)(slow))
        replies = [quick, connection.receive()]
        assert connection.ask(WWW, use_edns=False).edns == -1
    assert [rdata(dns.message.from_wire(wire)) for wire in replies] == [["192.0.2.1"], ["192.0.2.2"]]
    assert [len(wire) for wire in replies] == [468, 468]
    assert [option.otype for option in dns.message.from_wire(quick).options] == [PADDING]
    line = wait_until(lambda: (lab.path / "queries").read_text().partition("\n")[0], "the query log")
    assert json.loads(line)["transport"] == connect.transport


@encrypted
def test_a_reply_of_nearly_64_kib_arrives_whole(lab, connect):
    def large(request):
        response = request.respond(*(f'{WWW} 300 TXT "{n:0>240}"' for n in range(258 if request.tcp else 0)))
        response.flags |= 0 if request.tcp else dns.flags.TC
        return response
    with connect(start_everywhere(lab, lab.upstream(large))) as connection:
        for _ in range(3):
            assert len(rdata(connection.ask(WWW, rdtype="TXT", use_edns=0))) == 258


@pytest.mark.parametrize("records, sections, freshness", [
    ([f"{WWW} 300 CNAME host.example.", "host.example. 40 A 192.0.2.1"], {}, 40),
    ([], {"authority": [SOA.replace("86400 300", "86400 25")], "rcode": "NXDOMAIN"}, 25),
    ([], {"rcode": "SERVFAIL"}, 0),
])
def test_cache_control_has_the_least_ttl(lab, records, sections, freshness):
    resolver = start_everywhere(lab, lab.upstream(lambda request: request.respond(*records, **sections)))
    with GetConnection(resolver) as connection:
        connection.send(make_query(WWW, use_edns=0).to_wire())
        headers, body = connection.response()
    reply = dns.message.from_wire(bytes(body))
    least = min((rrset.ttl for rrset in reply.answer + reply.authority), default=0)
    assert (headers["cache-control"], int(headers["content-length"])) == (f"max-age={least}", len(body))
    assert freshness - 1 <= least <= freshness


@pytest.mark.parametrize("status, method, path, body, headers", [
    ("200", "GET", get_path(QUERY).replace("?", "?ct&a=b&") + "%3D&z=1", b"", {}),
    ("200", "POST", "/dns-query?x", QUERY, {"content_type": "Application/DNS-Message; charset=binary"}),
    ("404", "GET", "/", b"", {}),
    ("404", "GET", get_path(QUERY).replace("?", "/?"), b"", {}),
    ("405", "PUT", "/dns-query", QUERY, {"content_type": MEDIA_TYPE}),
    ("415", "POST", "/dns-query", QUERY, {"content_type": "text/plain"}),
    ("400", "GET", "/dns-query", b"", {}),
    ("400", "GET", "/dns-query?dns=!!!!!!!!!!!!!!!!!!!!!!!!", b"", {}),
    ("400", "POST", "/dns-query", b"short", {"content_type": MEDIA_TYPE}),
    ("400", "POST", "/dns-query", QUERY[:2] + b"\x80" + QUERY[3:], {"content_type": MEDIA_TYPE}),
    ("413", "POST", "/dns-query", QUERY + bytes(4096), {"content_type": MEDIA_TYPE}),
    ("414", "GET", get_path(QUERY + bytes(4096)), b"", {}),
    ("431", "GET", get_path(QUERY), b"", {"x_large": "a" * 9000}),
], ids=lambda value: value[:12] if isinstance(value, str) else "")
def test_each_request_gets_its_status_and_the_connection_goes_on(server, status, method, path, body, headers):
    with HttpsConnection(server) as connection:
        connection.request(method, path, body, **headers)
        assert connection.response()[0][":status"] == status
        assert rdata(connection.ask(WWW)) == ["192.0.2.1"]


def test_a_client_that_keeps_resetting_streams_is_cut_off_and_an_impatient_one_is_not(lab):
    resolver = start_everywhere(lab, lab.upstream())

    def reset(connection, count):
        for _ in range(count):
            connection.http.reset_stream(connection.request("GET", get_path(QUERY), flush=False))
        connection.flush()

    with HttpsConnection(resolver) as impatient, HttpsConnection(resolver) as abusive:
        for _ in range(300):
            reset(impatient, 1)
            assert impatient.ask("localhost").answer
        assert impatient.http.remote_settings[h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS] == 128
        reset(abusive, 300)
        assert abusive.response() is None and abusive.goaways == [h2.errors.ErrorCodes.ENHANCE_YOUR_CALM]
        assert impatient.ask("localhost").answer
    assert resolver.metric("rejections_total", reason="http") == 1


def test_endless_headers_end_the_connection(server):
    def http_frame(kind, payload):
        return struct.pack("!I", len(payload))[1:] + struct.pack("!BBI", kind, 0, 1) + payload
    with HttpsConnection(server) as connection:
        connection.flush()
        connection.socket.sendall(http_frame(1, b"\x82") + http_frame(9, b"") * 9)
        assert connection.response() is None and connection.goaways


def test_headers_that_compression_makes_huge_end_the_connection(server):
    with HttpsConnection(server) as connection:
        connection.request("GET", get_path(QUERY), **{"x_" * count + "y": "a" * 3000 for count in range(11)})
        # If the headers arrive in parts, the request is refused before its connection is.
        assert [headers[":status"] for headers, _ in iter(connection.response, None)] in ([], ["431"])
        assert connection.goaways == [h2.errors.ErrorCodes.ENHANCE_YOUR_CALM]


def test_unfinished_requests_hold_only_so_much(server):
    with HttpsConnection(server) as connection, contextlib.suppress(ConnectionError):
        for number in range(20):
            connection.http.send_headers(1 + 2 * number, [
                (":method", "GET"), (":scheme", "https"), (":authority", NAME), (":path", "/?dns=" + "a" * 7000)])
        connection.flush()
        assert connection.response() is None and connection.goaways == [h2.errors.ErrorCodes.ENHANCE_YOUR_CALM]


def test_a_client_may_take_megabytes_of_replies_at_once_and_one_that_takes_none_is_cut_off(lab):
    lab.larderd()
    text = [f'{WWW} 300 TXT "{n:0>240}"' for n in range(100)]
    resolver = start_everywhere(lab, "tcp://" + lab.upstream(lambda request: request.respond(*text)).address,
                                settings="tcp_idle = 3600")
    assert len(rdata(resolver.ask(WWW, "TXT", tcp=True))) == 100
    for window in 1 << 20, 0:
        with HttpsConnection(resolver) as connection:
            connection.http.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: window})
            connection.http.increment_flow_control_window(1 << 24)
            for _ in range(60):
                connection.request("GET", get_path(make_query(WWW, "TXT").to_wire()), flush=False)
            connection.flush()
            assert all(connection.receive() for _ in range(60)) if window else ends(connection)


def test_a_connection_that_is_never_quiet_is_closed_cleanly_after_a_reload(lab):
    resolver = start_everywhere(lab, lab.upstream())
    with TlsConnection(resolver) as connection:
        resolver.signal(signal.SIGHUP)
        wait_until(lambda: connection.send(QUERY) or connection.receive() is None, "its end", interval=0.02)


def test_a_handshake_that_stalls_or_is_no_handshake_ends(lab):
    resolver = start_everywhere(lab, lab.upstream(), settings="tcp_idle = 3600")
    for start_of_input in b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01\x02":
        with socket.create_connection(("127.0.0.1", resolver.ports["https"]), timeout=30) as connection:
            connection.sendall(start_of_input)
            while connection.recv(100):
                pass
    assert resolver.metric("rejections_total", reason="handshake") == 2


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@encrypted
def test_a_session_resumes_on_another_worker(lab, connect, version):
    resolver = start_everywhere(lab, lab.upstream())
    context = trusting(resolver.certificate, connect.alpn)
    context.maximum_version = version
    with connect(resolver, context=context) as first:
        first.ask(WWW)
        session = first.socket.session
    lab.run("kill", "-KILL", *resolver.workers())
    with connect(resolver, context=context, session=session) as second:
        assert second.ask(WWW).answer and second.socket.session_reused


@encrypted
def test_a_reload_takes_up_a_new_certificate_and_drains_old_connections(lab, connect):
    upstream = lab.upstream(silence)
    resolver = start_everywhere(lab, upstream)
    with connect(resolver) as old:
        old.send(QUERY)
        request = wait_until(lambda: upstream.requests, "the query")[0]
        certify(lab, "renewed")
        resolver.signal(signal.SIGHUP)
        resolver.wait_for_log("reloaded")
        with connect(resolver) as new:
            assert new.socket.getpeercert()["subject"] == ((("commonName", "renewed"),),)
        request.send(address(7)(request))
        if connect is TlsConnection:
            assert rdata(dns.message.from_wire(old.receive())) == ["192.0.2.7"] and old.receive() is None
        else:
            # The h2 package takes no frame after the first GOAWAY, so the frames are read here.
            received = b"".join(iter(lambda: old.socket.recv(65535), b""))
            goaway = b"\0\0\x08\x07\0\0\0\0\0"
            assert 0 < received.index(goaway + b"\x7f\xff\xff\xff") < received.index(
                socket.inet_aton("192.0.2.7")) < received.index(goaway + b"\0\0\0\x01")


def test_a_reload_with_a_key_that_does_not_fit_keeps_the_old_certificate(lab):
    resolver = start_everywhere(lab, lab.upstream())
    self_sign(lab, "other", "key.pem", "other.pem")
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("keeping the old settings: cannot use the key")
    with TlsConnection(resolver) as connection:
        assert connection.ask(WWW).answer


def test_one_file_as_windows_saves_it_may_hold_the_key_and_the_certificate(lab):
    certify(lab)
    both = (lab.path / "key.pem").read_text() + (lab.path / "cert.pem").read_text()
    (lab.path / "both.pem").write_text(both, encoding="utf-8-sig", newline="\r\n")
    port = free_port()
    resolver = lab.resolver(lab.upstream(), "--listen", f"TLS://127.0.0.1:{port}", "--tls-cert-file",
                            lab.path / "both.pem")
    resolver.ports, resolver.certificate = {"tls": port}, lab.path / "cert.pem"
    with TlsConnection(resolver) as connection:
        assert connection.ask(WWW).answer


@pytest.mark.parametrize("flags, complaint", [
    (["--listen=tls://127.0.0.1"], "tls://127.0.0.1:853 needs a certificate"),
    (["--listen=https://[::1]/dns-query"], "https://[::1]:443 needs a certificate"),
    (["--listen=https://127.0.0.1/other"], "another path than /dns-query"),
    (["--listen=http://127.0.0.1"], "tls://ADDR or https://ADDR"),
    (["--listen=127.0.0.1:853", "--listen=tls://127.0.0.1"], "share a port"),
    (["--listen=tls://127.0.0.1", "--tls-cert-file=missing.pem"], "missing.pem': No such file"),
    (["--listen=tls://127.0.0.1", "--tls-cert-file={}/cert.pem"], "set tls_key_file"),
    (["--listen=tls://127.0.0.1", "--tls-cert-file={}/key.pem"], "cannot read a certificate"),
    (["--upstream=https://dns.example/dns-query"], "put the server's name last"),
])
def test_a_mistake_is_named(lab, flags, complaint):
    certify(lab)
    assert complaint in refusal(lab, "--check-config", "--upstream", unused_address(),
                                *(flag.format(lab.path) for flag in flags))
