"""What the resolver's tests share."""

import contextlib
import ctypes
import functools
import itertools
import os
import re
import socket
from pathlib import Path

import dns.message
import dns.rcode

from bench.lab import peers
from harness import ask_raw, binary, free_port, http_get, make_query, require, run, unavailable

WWW = "www.example.com."
SOA = "example.com. 300 SOA ns.example.com. hostmaster.example.com. 1 3600 600 86400 300"
EXTENDED_ERROR = 15


def address(last, ttl=300):
    """Returns a handler that answers every question with one address."""
    return lambda request: request.respond(f"{request.name} {ttl} A 192.0.2.{last}")


def silence(_):
    return None


def rcode(reply):
    return dns.rcode.to_text(reply.rcode())


def errors(reply):
    """Returns the codes of its Extended DNS Errors."""
    return [int.from_bytes(option.to_wire()[:2], "big") for option in reply.options if option.otype == EXTENDED_ERROR]


def unused_address():
    """Returns an address where nothing listens."""
    return f"127.0.0.1:{free_port()}"


def start(lab, upstream, *flags, settings="", **options):
    """Starts a resolver that has `.settings` (its config file), `.page(path)` and `.metric(name)`."""
    port = free_port()
    path = lab.path / f"resolver-{port}.toml"
    path.write_text(settings)
    resolver = lab.resolver(upstream, "--config", path, "--metrics", f"127.0.0.1:{port}", *flags, **options)
    page = functools.partial(http_get, port)

    def metric(name, **labels):
        name += "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}" if labels else ""
        return float(re.search(rf"^larder_resolver_{re.escape(name)} (\S+)$", page("/metrics")[1], re.M)[1])

    resolver.settings, resolver.page, resolver.metric = path, page, metric
    return resolver


def has_table(resolver):
    """Returns whether each worker has mapped the table of open misses."""
    workers = resolver.workers()
    return workers and all("larder-misses" in Path(f"/proc/{pid}/maps").read_text() for pid in workers)


def refusal(lab, *flags):
    """Returns the one line with which the resolver refuses to run."""
    result = lab.run(binary("larder-resolver"), *flags, check=False)
    assert result.returncode in (1, 2) and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


class Client(contextlib.closing):
    """A UDP socket, for queries whose replies are read later."""

    def __init__(self, server):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self.socket.settimeout(30)
        self.socket.connect(("127.0.0.1", server.port))
        super().__init__(self.socket)

    def __enter__(self):
        return self

    def send(self, name, rdtype="A", **options):
        self.socket.send(make_query(name, rdtype, **options).to_wire())

    def receive(self):
        return dns.message.from_wire(self.socket.recv(65535))


def flood(server, datagrams):
    """Sends them as fast as a resolver with one worker reads them: the kernel drops what overfills its socket."""
    datagrams, answered_at_once = iter(datagrams), make_query(WWW, "ANY").to_wire()
    with Client(server) as client:
        while burst := list(itertools.islice(datagrams, 200)):
            for datagram in burst:
                client.socket.send(datagram)
            assert ask_raw(server.port, answered_at_once)


def dnsperf(lab, server, names, *flags):
    """Starts dnsperf. Pass the process to perf_result()."""
    path = lab.path / f"queries-{len(lab.processes)}"
    path.write_text("".join(f"{name} A\n" for name in names))
    return lab.start(require("dnsperf"), "-s", "127.0.0.1", "-p", server.port, "-d", path, "-t", 20, *flags)


def perf_result(process):
    """Returns how many queries got each rcode, and how many were "lost"."""
    assert process.wait(timeout=300) == 0, process.log
    codes = re.search(r"Response codes: *(.*)", process.log)[1]
    result = {name: int(count) for name, count in re.findall(r"([A-Z]+) (\d+)", codes)}
    lost = int(re.search(r"Queries lost: +(\d+)", process.log)[1])
    return {**result, "lost": lost} if lost else result


def unbound(lab, config, port=None):
    """Starts Unbound. `config` continues its server clause, and must say where the root is served."""
    port = port or free_port()
    settings = f"do-ip6: no outgoing-interface: 127.0.0.1 trust-anchor-signaling: no\n{config}"
    process = lab.start_peer(peers.unbound(lab.path, port, None, settings))
    probe = make_query("version.server", "TXT", rdclass="CH").to_wire()
    process.wait_until(lambda: ask_raw(port, probe), "to answer")
    process.port, process.address = port, f"127.0.0.1:{port}"
    return process


@contextlib.contextmanager
def own_network(*addresses):
    """Moves this thread, and what it starts, to a network with nothing but loopback and these addresses on it."""
    new_network = 0x40000000
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        if libc.unshare(new_network) != 0:
            unavailable(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            run(require("ip"), "link", "set", "lo", "up")
            for extra in addresses:
                run(require("ip"), "address", "add", extra, "dev", "lo", *(["nodad"] if ":" in extra else []))
            yield
        finally:
            assert libc.setns(original.fileno(), new_network) == 0


def self_sign(lab, common_name, key, certificate, alt_names=None):
    """Writes a new key and its certificate. Relative paths are in the lab's folder."""
    extension = ["-addext", f"subjectAltName={alt_names}"] if alt_names else []
    lab.run(require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN={common_name}", *extension, "-keyout", key, "-out", certificate, cwd=lab.path)


def sign_zone(lab, origin, text, *flags):
    """Returns the signed zone and its DS record. The flags go to ldns-signzone."""
    key = lab.run(require("ldns-keygen"), "-k", "-a", "ECDSAP256SHA256", origin, cwd=lab.path).stdout.strip()
    (lab.path / "zone").write_text(f"$ORIGIN {origin}\n{text}")
    signed = lab.run(require("ldns-signzone"), *flags, "-f", "-", "zone", key, cwd=lab.path).stdout
    return signed, " ".join((lab.path / f"{key}.ds").read_text().split())
