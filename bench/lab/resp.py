"""Speaks RESP, the protocol of Valkey, Redis and larder-cachedb."""

import socket
from typing import IO, Any, Sequence


class ValkeyError(Exception):
    """The server replied with an error."""


def encode(*words: object) -> bytes:
    strings = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(strings) + b"".join(b"$%d\r\n%s\r\n" % (len(string), string) for string in strings)


def read_reply(stream: IO[bytes]) -> Any:
    line = stream.readline()
    if not line:
        raise ConnectionError("the server hung up")
    kind, rest = line[:1], line[1:-2]
    if kind == b"-":
        raise ValkeyError(rest.decode())
    if kind in b"$*" and rest == b"-1":
        return None
    if kind == b"$":
        return stream.read(int(rest) + 2)[:-2]
    if kind == b"*":
        return [read_reply(stream) for _ in range(int(rest))]
    return int(rest) if kind == b":" else rest


def call(port: int, *words: object, host: str = "127.0.0.1", login: Sequence[str] | None = None) -> Any:
    """Runs one command on a connection of its own. `login` is a password, or a user and a password."""
    with socket.create_connection((host, port), timeout=30) as connection, connection.makefile("rb") as stream:
        if login:
            connection.sendall(encode("AUTH", *login))
            read_reply(stream)
        connection.sendall(encode(*words))
        return read_reply(stream)
