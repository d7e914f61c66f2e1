"""A client of larder-cachedb, and the keys and values that Unbound sends it."""

import hashlib
import socket
import struct
import time

import dns.flags
import dns.message

from bench.lab import resp
from harness import make_query, respond, wait_until


class Client:
    def __init__(self, cachedb):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(cachedb.listen)
        self.replies = self.socket.makefile("rb")

    def read(self):
        """Returns a string as bytes, nil as None, and any other reply as its line of text."""
        line = self.replies.readline().decode().removesuffix("\r\n")
        if not line.startswith("$"):
            return line
        return None if line == "$-1" else self.replies.read(int(line[1:]) + 2)[:-2]

    def __call__(self, *words):
        self.socket.sendall(resp.encode(*words))
        return self.read()

    def get(self, key):
        """Repeats the GET until it hits, since on a loaded machine larderd can lag for longer than one GET waits."""
        return wait_until(lambda: self("GET", key), "a hit")


def key(name):
    return hashlib.sha256(name.encode()).hexdigest().upper()


def value(name, *records, rdtype="A", ttl=300, age=0, **sections):
    records = records or [f"{name}. {ttl} A 192.0.2.1"]
    response = respond(make_query(name, rdtype, want_dnssec=True), *records, **sections)
    return with_times(response.to_wire(max_size=65535), ttl, age)


def with_times(wire, ttl, age=0):
    stored_at = int(time.time()) - age
    return wire + struct.pack(">QQ", stored_at, stored_at + ttl)


def meaning(stored):
    message = dns.message.from_wire(stored[:-16])
    sections = [sorted(f"{rrset.name} {rrset.ttl} {record}".lower() for rrset in section for record in rrset)
                for section in (message.answer, message.authority, message.additional)]
    return str(message.question), dns.flags.to_text(message.flags), message.rcode(), sections, stored[-16:]
