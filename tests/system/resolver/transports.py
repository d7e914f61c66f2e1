"""A resolver that listens on every transport, and clients for each."""

import base64
import contextlib
import socket
import ssl
import struct

import dns.message
import h2.config
import h2.connection
import h2.events

from harness import frame, free_port, make_query, read_frame
from resolver.support import self_sign, start

NAME = "dns.example"
MEDIA_TYPE = "application/dns-message"


def certify(lab, common_name="first"):
    self_sign(lab, common_name, "key.pem", "cert.pem", f"DNS:{NAME},IP:127.0.0.1")


def start_everywhere(lab, upstream, *flags, **options):
    """Starts a resolver that also has `.ports`, by transport, and `.certificate`."""
    if not (lab.path / "cert.pem").exists():
        certify(lab)
    ports = {"tls": free_port(), "https": free_port()}
    resolver = start(lab, upstream, *(f"--listen={scheme}://127.0.0.1:{port}" for scheme, port in ports.items()),
                     "--tls-cert-file", lab.path / "cert.pem", "--tls-key-file", lab.path / "key.pem", *flags,
                     **options)
    resolver.ports = {**ports, "tcp": resolver.port, "udp": resolver.port}
    resolver.certificate = lab.path / "cert.pem"
    return resolver


def trusting(certificate, alpn):
    context = ssl.create_default_context(cafile=certificate)
    context.set_alpn_protocols([alpn])
    return context


def proxy_header(client, transport=1):
    """Returns a header of the PROXY protocol, for a stream or, with 2, for a datagram."""
    family, code = (socket.AF_INET6, 0x20) if ":" in client else (socket.AF_INET, 0x10)
    body = socket.inet_pton(family, client) * 2 + struct.pack("!HH", 40000, 53)
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x21, code | transport, len(body)) + body


class Connection(contextlib.AbstractContextManager):
    """`before` is sent ahead of any TLS handshake, and `within` right after it."""

    transport = "tcp"
    alpn = None

    def __init__(self, resolver, source="127.0.0.1", before=b"", within=b"", context=None, session=None):
        self.socket = socket.create_connection(("127.0.0.1", resolver.ports[self.transport]), 30, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(before)
        if self.alpn:
            context = context or trusting(resolver.certificate, self.alpn)
            self.socket = context.wrap_socket(self.socket, server_hostname=NAME, session=session)
        if within:
            self.socket.sendall(within)

    def __exit__(self, *_):
        self.socket.close()

    def send(self, wire):
        self.socket.sendall(frame(wire))

    def receive(self):
        """Returns the next reply's bytes, or None at the connection's end."""
        return read_frame(self.socket)

    def ask(self, question, **options):
        query = question if isinstance(question, dns.message.Message) else make_query(question, **options)
        self.send(query.to_wire())
        reply = dns.message.from_wire(self.receive())
        assert query.is_response(reply)
        return reply


class TlsConnection(Connection):
    transport = "tls"
    alpn = "dot"


class HttpsConnection(Connection):
    transport = "https"
    alpn = "h2"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.http = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="ascii"))
        self.http.initiate_connection()
        self.goaways = []
        self._open = {}
        self._finished = []

    def request(self, method, path, body=b"", flush=True, **headers):
        stream = self.http.get_next_available_stream_id()
        self.http.send_headers(stream, [(":method", method), (":scheme", "https"), (":authority", NAME),
                                        (":path", path), *((k.replace("_", "-"), v) for k, v in headers.items())],
                               end_stream=not body)
        if body:
            self.http.send_data(stream, body, end_stream=True)
        if flush:
            self.flush()
        return stream

    def flush(self):
        self.socket.sendall(self.http.data_to_send())

    def response(self):
        """Returns the headers and the body of the next response, or None at the connection's end."""
        while not self._finished:
            if not (data := self.socket.recv(65535)):
                return None
            for event in self.http.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    self._open[event.stream_id] = (dict(event.headers), bytearray())
                elif isinstance(event, h2.events.DataReceived):
                    self._open[event.stream_id][1].extend(event.data)
                    self.http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self._finished.append(self._open.pop(event.stream_id))
                elif isinstance(event, h2.events.ConnectionTerminated):
                    self.goaways.append(event.error_code)
            if not self.goaways:
                self.flush()
        return self._finished.pop(0)

    def send(self, wire):
        self.request("POST", "/dns-query", wire, content_type=MEDIA_TYPE)

    def receive(self):
        if (response := self.response()) is None:
            return None
        assert (response[0][":status"], response[0]["content-type"]) == ("200", MEDIA_TYPE)
        return bytes(response[1])


def get_path(wire):
    return "/dns-query?dns=" + base64.urlsafe_b64encode(wire).decode().rstrip("=")


class GetConnection(HttpsConnection):
    def send(self, wire):
        self.request("GET", get_path(wire))


CONNECTIONS = {"tcp": Connection, "tls": TlsConnection, "https": HttpsConnection}
