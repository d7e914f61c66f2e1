"""An upstream that does whatever a test's function says, and remembers what it was asked."""

import contextlib
import functools
import socket
import threading

import dns.message
import dns.name
import dns.rdatatype

from bench.lab.network import endpoint, frame, free_port, read_frame, socket_family
from .messages import respond


class Request:
    """One query as it arrived. A test may keep it and call send() later, from any thread."""

    def __init__(self, wire, tcp, source, write):
        self.wire = wire
        self.tcp = tcp
        self.source = source
        self._write = write

    @functools.cached_property
    def query(self):
        return dns.message.from_wire(self.wire)

    @property
    def name(self):
        return self.query.question[0].name.to_text().lower()

    @property
    def rdtype(self):
        return dns.rdatatype.to_text(self.query.question[0].rdtype)

    @property
    def is_probe(self):
        """larder-resolver checks an upstream's health with an NS query that has no EDNS."""
        return self.wire[10:12] == b"\0\0" and self.wire.endswith(b"\0\0\2\0\1")

    def respond(self, *answer, **options):
        return respond(self.query, *answer, **options)

    def send(self, reply):
        with contextlib.suppress(OSError):  # The client may have closed its socket.
            self._write(reply if isinstance(reply, bytes) else reply.to_wire(max_size=65535))


def answer_with_an_address(request):
    return request.respond(f"{request.name} 300 A 192.0.2.1") if request.rdtype == "A" else request.respond()


class FakeUpstream:
    """Serves UDP and TCP on one port.

    handler(request) returns a message, bytes, a list of those, or None for silence. It may be replaced at any time.
    Health probes go to `probe_handler` instead, and are listed in `probes` and not in `requests`.
    """

    def __init__(self, handler=None, host="127.0.0.1", port=None):
        self.handler = handler or answer_with_an_address
        self.host = host
        self.port = port or free_port()
        self.address = endpoint(host, self.port)
        self.requests = []
        self.probe_handler = Request.respond
        self.probes = []
        self._failures = []
        self._closed = False
        udp = socket.socket(socket_family(host), socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        # This call is what reads an interface after a "%".
        local = socket.getaddrinfo(host, self.port, flags=socket.AI_NUMERICHOST)[0][4]
        udp.bind(local)
        listener = socket.create_server(local, family=socket_family(host))
        self._served = []
        self._serve(self._read_datagrams, udp)
        self._serve(self._accept, listener)

    def count(self, name=None, rdtype=None, tcp=None):
        """Returns how many queries have arrived; each argument narrows it."""
        name = name and dns.name.from_text(name).to_text().lower()
        return sum((name is None or request.name == name) and (rdtype is None or request.rdtype == rdtype)
                   and tcp in (None, request.tcp) for request in list(self.requests))

    def close(self):
        """Frees the port, and raises what the handler raised, if anything."""
        self._closed = True
        for connection, thread in self._served:
            with contextlib.suppress(OSError):  # On UDP, shutdown() fails but still wakes the reader.
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(5)
            connection.close()
        if self._failures:
            raise self._failures.pop(0)

    def _serve(self, loop, connection, *arguments):
        def until_closed():
            with connection, contextlib.suppress(OSError):
                loop(connection, *arguments)
        thread = threading.Thread(target=until_closed, daemon=True)
        thread.start()
        self._served.append((connection, thread))

    def _read_datagrams(self, udp):
        while True:
            wire, source = udp.recvfrom(65535)
            if self._closed:
                return
            self._handle(Request(wire, False, source, lambda reply, to=source: udp.sendto(reply, to)))

    def _accept(self, listener):
        while True:
            self._serve(self._read_stream, *listener.accept())

    def _read_stream(self, connection, source):
        while (wire := read_frame(connection)) is not None:
            self._handle(Request(wire, True, source, lambda reply: connection.sendall(frame(reply))))

    def _handle(self, request):
        (self.probes if request.is_probe else self.requests).append(request)
        try:
            replies = (self.probe_handler if request.is_probe else self.handler)(request)
            for reply in replies if isinstance(replies, list) else [replies]:
                if reply is not None:
                    request.send(reply)
        except Exception as failure:
            self._failures.append(failure)
