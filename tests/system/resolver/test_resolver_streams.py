"""Upstreams over TCP and TLS that answer in order, or that close their connections."""

import collections
import contextlib
import socket
import ssl
import threading

import dns.message
import pytest

from bench.lab import peers
from harness import ask_raw, frame, free_port, make_query, rdata, read_frame, require, respond
from resolver.support import WWW, Client, address, self_sign, start

HANGING = "10.2.0.192.in-addr.arpa."


def dnsmasq(lab, port, backend):
    return lab.start(require("dnsmasq"), "--keep-in-foreground", "--conf-file=/dev/null",
                     "--pid-file", "--log-facility=-", "--no-resolv", "--no-hosts", "--bind-interfaces",
                     "--listen-address=127.0.0.1", f"--port={port}", f"--server=127.0.0.1#{backend.port}")


def dnsdist(lab, port, backend):
    return lab.start_peer(peers.dnsdist(lab.path, port, backend.address))


def answers_in_order(port):
    with socket.create_connection(("127.0.0.1", port), timeout=0.3) as connection:
        connection.sendall(frame(make_query(HANGING, "PTR").to_wire()) + frame(make_query(WWW).to_wire()))
        with contextlib.suppress(TimeoutError):
            return not connection.recv(1)
    return True


@pytest.mark.parametrize("start_server", [dnsmasq, dnsdist])
def test_a_name_that_hangs_holds_up_no_other_at_a_server_that_answers_in_order(lab, start_server):
    port = free_port()
    backend = lab.upstream(lambda request: None if request.rdtype == "PTR" else address(1)(request))
    start_server(lab, port, backend).wait_until(lambda: ask_raw(port, make_query(WWW).to_wire(), tcp=True), "to answer")
    assert answers_in_order(port)

    with Client(start(lab, f"tcp://127.0.0.1:{port}")) as client:
        client.send(HANGING, "PTR")
        for batch in range(2):
            for number in range(6):
                client.send(f"n{number}.batch{batch}.cluster.local")
            assert [rdata(client.receive()) for _ in range(6)] == [["192.0.2.1"]] * 6


class OneQueryServer:
    """Reads one query from each connection and closes it, without an answer for the first `ignore` of them."""

    def __init__(self, lab, tls=None, ignore=0):
        self.tls, self.ignore = tls, ignore
        self.received = collections.Counter()
        self.sizes = set()
        self.resumed = []
        listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = f"{'tls' if tls else 'tcp'}://127.0.0.1:{listener.getsockname()[1]}"
        lab.at_scope_exit(lambda: listener.shutdown(socket.SHUT_RDWR))
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, plain):
        with contextlib.suppress(OSError), self.tls.wrap_socket(plain, True) if self.tls else plain as connection:
            if not (wire := read_frame(connection)):
                return
            query = dns.message.from_wire(wire)
            name = query.question[0].name
            self.received[name] += 1
            if query.edns >= 0:
                self.sizes.add(len(wire))
            self.resumed.append(self.tls and connection.session_reused)
            if self.received.total() > self.ignore:
                connection.sendall(frame(respond(query, f"{name} 300 A 192.0.2.1").to_wire()))


def tls_server(lab, version=ssl.TLSVersion.TLSv1_3):
    self_sign(lab, "server", "key", "pem", "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = version
    context.load_cert_chain(lab.path / "pem", lab.path / "key")
    server = OneQueryServer(lab, context)
    return server, start(lab, server.address, settings=f'tls_ca_file = "{lab.path}/pem"')


def ask_at_once(resolver, count):
    with Client(resolver) as client:
        for number in range(count):
            client.send(f"n{number}.example")
        return [rdata(client.receive()) for _ in range(count)]


def test_a_server_that_closes_after_each_query_answers_100_misses_at_once(lab):
    server = OneQueryServer(lab)
    resolver = start(lab, server.address)
    assert ask_at_once(resolver, 100) == [["192.0.2.1"]] * 100
    assert resolver.metric("upstream_queries_total", upstream=server.address) <= 300


def test_a_tls_server_that_closes_after_each_query_gets_padded_queries_and_answers_all(lab):
    server, resolver = tls_server(lab)
    assert ask_at_once(resolver, 12) == [["192.0.2.1"]] * 12
    assert server.sizes == {128}


def test_a_new_connection_that_is_closed_unanswered_gets_one_more_try(lab):
    server = OneQueryServer(lab, ignore=1)
    resolver = start(lab, server.address)
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
    assert "is down" not in resolver.log


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_each_new_tls_connection_resumes_the_session(lab, version):
    server, resolver = tls_server(lab, version)
    assert all(rdata(resolver.ask(f"n{number}.example")) for number in range(4))
    assert not server.resumed[0] and all(server.resumed[-3:])
