"""Upstreams that are asked over HTTPS."""

import contextlib
import re
import socket
import ssl
import threading

import dns.message
import h2.config
import h2.connection
import h2.errors
import h2.events
import pytest

from harness import free_port, rdata, require, respond
from harness.peers import start_dnsdist
from resolver.support import WWW, Client, address, errors, rcode, self_sign, start, unbound
from resolver.transports import MEDIA_TYPE, NAME, certify


@pytest.fixture(scope="module")
def folder(module_lab):
    certify(module_lab)
    self_sign(module_lab, "stranger", "stranger.key", "stranger.pem", f"DNS:{NAME}")
    return module_lab.path


def forward(lab, folder, port, rest=f"/dns-query#{NAME}", trusted="cert.pem"):
    return start(lab, f"https://127.0.0.1:{port}{rest}", settings=f'tls_ca_file = "{folder}/{trusted}"')


@pytest.fixture(scope="module", params=["unbound", "dnsdist"])
def peer(request, module_lab, folder):
    """Provides a real server, with `.https_port` and `.upstream`. Names that start with "slow" get no answer."""
    port = free_port()
    upstream = module_lab.upstream(lambda asked: None if asked.name.startswith("slow") else address(1)(asked))
    if request.param == "unbound":
        server = unbound(module_lab, f"""
                interface: 127.0.0.1@{port}
                https-port: {port}
                tls-service-key: "{folder}/key.pem"
                tls-service-pem: "{folder}/cert.pem"
                module-config: "iterator"
                qname-minimisation: no
            forward-zone:
                name: "."
                forward-addr: 127.0.0.1@{upstream.port}""")
    else:
        server = start_dnsdist(module_lab, require("dnsdist"), upstream,
                               f'addDOHLocal("127.0.0.1:{port}", "{folder}/cert.pem", "{folder}/key.pem")')
    server.https_port, server.upstream = port, upstream
    return server


@pytest.mark.parametrize("rest", [f"/dns-query#{NAME}", "", "/dns-query{?dns}"])
def test_queries_share_a_connection_and_a_slow_one_holds_up_no_other(lab, folder, peer, rest):
    resolver = forward(lab, folder, peer.https_port, rest)
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
    with Client(resolver) as client:
        client.send("slow.example")
        for number in range(50):
            client.send(f"n{number}.example")
        assert [rdata(client.receive()) for _ in range(50)] == [["192.0.2.1"]] * 50
    sockets = lab.run(require("ss"), "-Htnp", "state", "established", f"dport = {peer.https_port}").stdout
    # On a busy machine the slow query may be retried meanwhile, which takes another connection.
    assert 1 <= sockets.count(f"pid={resolver.workers()[0]},") <= 3


@pytest.mark.parametrize("rest, trusted, said", [
    ("#other.example", "cert.pem", "certificate is not accepted: hostname mismatch"),
    (f"#{NAME}", "stranger.pem", "certificate is not accepted: self.signed"),
    (f"/wrong#{NAME}", "cert.pem", "HTTP status 404"),
])
def test_a_wrong_certificate_or_path_is_named_and_nothing_falls_back(lab, folder, peer, rest, trusted, said):
    resolver = forward(lab, folder, peer.https_port, rest, trusted)
    reply = resolver.ask("secret.example", use_edns=0)
    assert (rcode(reply), errors(reply)) == ("SERVFAIL", [23])
    assert re.search(f"is down: .*{said}", resolver.log, re.I)
    assert peer.upstream.count("secret.example") == 0


@contextlib.contextmanager
def scripted(folder, script, alpn="h2"):
    """Serves HTTP/2. `script(http, stream, body)` gets each request. Yields the port and the requests' headers."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    context.set_alpn_protocols([alpn])
    requests = []

    def serve(plain):
        with contextlib.suppress(OSError), context.wrap_socket(plain, server_side=True) as connection:
            http = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="ascii"))
            http.initiate_connection()
            while data := connection.recv(65535):
                for event in http.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        requests.append(dict(event.headers))
                    elif isinstance(event, h2.events.DataReceived):
                        script(http, event.stream_id, event.data)
                connection.sendall(http.data_to_send())

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", free_port())) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], requests
        listener.shutdown(socket.SHUT_RDWR)


def answer(http, stream, body, status="200", **headers):
    query = dns.message.from_wire(body)
    http.send_headers(stream, [(":status", status), *{"content-type": MEDIA_TYPE, **headers}.items()])
    http.send_data(stream, respond(query, f"{query.question[0].name} 300 A 192.0.2.1").to_wire(), end_stream=True)


def test_a_query_is_padded_with_id_0_and_the_age_comes_off_the_ttl(lab, folder):
    bodies = []
    with scripted(folder, lambda *request: (bodies.append(request[2]), answer(*request, age="100"))) as (port, seen):
        assert forward(lab, folder, port, f"/a/b?c=d#{NAME}").ask(WWW).answer[0].ttl in (199, 200)
    assert (seen[0][":path"], seen[0][":authority"], seen[0]["accept"]) == ("/a/b?c=d", f"{NAME}:{port}", MEDIA_TYPE)
    assert (bodies[0][:2], len(bodies[0])) == (b"\0\0", 128)


@pytest.mark.parametrize("refuse", [
    lambda http, stream: http.reset_stream(stream, h2.errors.ErrorCodes.REFUSED_STREAM),
    lambda http, _: http.close_connection(last_stream_id=0),
], ids=["reset", "goaway"])
def test_a_query_that_was_not_processed_is_asked_again(lab, folder, refuse):
    def script(http, stream, body):
        refuse(http, stream) if len(seen) == 1 else answer(http, stream, body)
    with scripted(folder, script) as (port, seen):
        assert rdata(forward(lab, folder, port).ask(WWW)) == ["192.0.2.1"]
    assert len(seen) == 2


def test_an_http_error_fails_only_its_own_query(lab, folder):
    with scripted(folder, lambda *request: answer(*request, "502" if b"bad" in request[2] else "200")) as (port, _):
        resolver = forward(lab, folder, port)
        assert [rcode(resolver.ask(name)) for name in ("bad.example", WWW)] == ["SERVFAIL", "NOERROR"]
    assert "is down" not in resolver.log


@pytest.mark.parametrize("alpn, headers, said", [
    ("http/1.1", {}, "does not offer HTTP/2"), ("h2", {"content-type": "text/html"}, "no DNS message")])
def test_a_server_that_is_not_for_dns_over_https_is_named(lab, folder, alpn, headers, said):
    with scripted(folder, lambda *request: answer(*request, **headers), alpn) as (port, _):
        resolver = forward(lab, folder, port)
        assert rcode(resolver.ask(WWW)) == "SERVFAIL"
    assert said in resolver.log
