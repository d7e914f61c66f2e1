"""Finds free ports, and exchanges single DNS and HTTP messages with local servers."""

import random
import socket
import urllib.error
import urllib.request

from bench.lab.environment import DEADLINE_SECONDS, Failure

_port_claims = []


def free_port() -> int:
    """Returns a port that is free for UDP and TCP, and that no other caller gets while this process lives."""
    for _ in range(1000):
        port = random.SystemRandom().randrange(12000, 32000)  # The kernel's ephemeral ports lie above these.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0larder-test-port-{port}")
            for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
                with socket.socket(socket.AF_INET, kind) as probe:
                    probe.bind(("0.0.0.0", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port
    raise Failure("found no free port")


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def socket_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def frame(wire: bytes) -> bytes:
    """Puts a DNS message's length before it, as TCP needs."""
    return len(wire).to_bytes(2, "big") + wire


def read_frame(connection: socket.socket) -> bytes | None:
    """Returns one DNS message from a TCP connection, or None at the connection's end."""
    def read(size: int) -> bytes | None:
        data = b""
        while len(data) < size and (more := connection.recv(size - len(data))):
            data += more
        return data if len(data) == size else None
    length = read(2)
    return length and read(int.from_bytes(length, "big"))


def exchange(port: int, wire: bytes, tcp: bool, host: str, timeout: float) -> bytes:
    """Sends a DNS message once and returns the reply. Raises TimeoutError or ConnectionError if there is none."""
    with socket.socket(socket_family(host), socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as connection:
        connection.settimeout(timeout)
        connection.connect((host, port))
        connection.sendall(frame(wire) if tcp else wire)
        reply = read_frame(connection) if tcp else connection.recv(65535)
        if reply is None:
            raise ConnectionError("the server closed the connection")
        return reply


def ask_raw(port: int, wire: bytes, tcp: bool = False, host: str = "127.0.0.1",
            timeout: float = DEADLINE_SECONDS) -> bytes | None:
    """Like exchange(), but returns None if no reply comes."""
    try:
        return exchange(port, wire, tcp, host, timeout)
    except (TimeoutError, ConnectionError):
        return None


def http_get(port: int, path: str, host: str = "127.0.0.1") -> tuple[int, str]:
    """Returns the status and the text of a page. It ignores any proxy that the environment names."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{host}:{port}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
