"""What the fleet's tests share: Valkey servers, hosts, and a TCP proxy that can be cut off."""

import contextlib
import json
import re
import shutil
import socket
import threading

from bench.lab import peers, resp
from harness import free_port, rdata, wait_until
from resolver.support import self_sign, start

LOG_KEY = "larder:purges"
# The first release documented these rights. Users who were given only these must keep working.
ACL = "~larder:* +ping +mget +set +zrange +zadd +zremrangebylex +eval +scan +unlink +asking +cluster|slots".split()


class Valkey:
    """valkey-server where that is installed, else redis-server. Call it to send a command."""

    def __init__(self, lab, *flags, ip="127.0.0.1", port=None, config=None, login=None):
        """`config` is the text of its file, which then says where it listens. `login` is our user and password."""
        self.ip, self.port, self.login = ip, port or free_port(), login
        self.address = f"{ip}:{self.port}"
        program = shutil.which("valkey-server") or "redis-server"
        command = peers.valkey(lab.new_folder(), self.port, *flags, config=config, host=ip, program=program)
        self.process = lab.start_peer(command, ready=peers.VALKEY_READY)
        self.restart = self.process.restart

    def __call__(self, *words):
        return self.call_as(self.login, *words)

    def call_as(self, login, *words):
        return resp.call(self.port, *words, host=self.ip, login=login)

    def calls(self, command):
        """Returns how many times it has run the command."""
        found = re.search(rf"cmdstat_{command}:calls=(\d+)", self("INFO", "commandstats").decode())
        return int(found[1]) if found else 0

    def answer_keys(self):
        return self("KEYS", "larder:1:*")

    def values(self):
        return {key: self("GET", key) for key in self.answer_keys()}

    def put_back(self, values):
        for key, value in values.items():
            self("SET", key, value)


def make_certificate(lab, name):
    """Returns the paths of a new self-signed certificate, and of a file with both that and its key."""
    key, certificate, both = (lab.path / f"{name}.{kind}" for kind in ("key", "crt", "pem"))
    self_sign(lab, name, key, certificate, f"DNS:{name}")
    both.write_text(certificate.read_text() + key.read_text())
    return certificate, both


def start_cluster(lab, replica_count=3, more_flags=lambda: (), **options):
    """Starts three primaries and their replicas. Each node gets more_flags(), and `options` go to Valkey()."""
    bus_ports = [free_port() for _ in range(3 + replica_count)]
    enable = () if "config" in options else ("--cluster-enabled", "yes")
    nodes = [Valkey(lab, *enable, "--cluster-port", port, "--cluster-node-timeout", 1500,
                    "--repl-diskless-sync-delay", 0, "--cluster-replica-validity-factor", 0,
                    "--repl-ping-replica-period", 1, *more_flags(), **options) for port in bus_ports]
    return form_cluster(nodes, bus_ports)


def form_cluster(nodes, bus_ports):
    """Makes the first three nodes primaries, and the rest their replicas."""
    primaries, replicas = nodes[:3], nodes[3:]
    for number, node in enumerate(nodes):
        node("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    for number, node in enumerate(primaries):
        node("CLUSTER", "ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
    for number, node in enumerate(nodes):
        for other, bus_port in zip(nodes[:number], bus_ports):
            node("CLUSTER", "MEET", other.ip, other.port, bus_port)
    for primary, replica in zip(primaries, replicas):
        identity = primary("CLUSTER", "MYID")
        wait_until(lambda: identity in replica("CLUSTER", "NODES"), "the nodes to meet")
        replica("CLUSTER", "REPLICATE", identity)

    def is_whole(node):
        has_replicas = node("CLUSTER", "NODES").count(b"slave") == len(replicas)
        return has_replicas and b"cluster_state:ok" in node("CLUSTER", "INFO")
    wait_until(lambda: all(map(is_whole, nodes)), "the cluster to form")
    wait_until(lambda: all(b"master_link_status:up" in node("INFO", "replication") for node in replicas), "replicas")
    return primaries, replicas


class Host:
    """A cache of its own, and a resolver on it that uses `valkey`, which is a server or its address, or None if the
    resolver's settings name it."""

    def __init__(self, lab, upstream, valkey, *flags, timeout_ms=2000, env=None, up=True, cache_dir=None, **options):
        self.lab = lab
        self.cache_dir = cache_dir or lab.new_cache_dir()
        self.env = {"LARDER_DIR": self.cache_dir, **(env or {})}
        self.larderd = lab.larderd(env=self.env)
        server = ("--valkey", getattr(valkey, "address", valkey)) if valkey else ()
        self.resolver = start(lab, upstream, *server, "--valkey-timeout-ms", timeout_ms, *flags, env=self.env,
                              **options)
        self.ask, self.metric = self.resolver.ask, self.resolver.metric
        if up:
            self.wait_for_valkey()

    def wait_for_valkey(self, up=True):
        wait_until(lambda: self.metric("valkey_up") == up, f"valkey_up to be {up:d}")

    def lookups(self, result):
        return self.metric("valkey_lookups_total", result=result)

    def share(self, *question, **options):
        """Asks what must go upstream, and waits until Valkey has the answer."""
        before = self.metric("valkey_writes_total", result="stored")
        reply = self.ask(*question, **options)
        wait_until(lambda: self.metric("valkey_writes_total", result="stored") > before, "the answer to be shared")
        return reply

    def address_of(self, name):
        return rdata(self.ask(name))[0]

    def cli(self, *arguments, **options):
        return self.lab.cli(*arguments, env=self.env, **options)

    def names(self):
        return sorted(json.loads(line)["name"] for line in self.cli("dump", "--json").stdout.splitlines())

    def wait_for_purges(self, count):
        wait_until(lambda: self.metric("fleet_purges_total") == count, f"{count} purges to be applied")


class TcpProxy(contextlib.closing):
    """Relays TCP connections to a server. A test can disconnect it, and then let it connect again."""

    def __init__(self, server):
        self._target = ("127.0.0.1", server.port)
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self._ends = []
        self._is_cut = False
        self._lock = threading.Lock()
        self.address = "127.0.0.1:%d" % self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()
        super().__init__(self)

    def cut(self):
        with self._lock:
            self._is_cut = True
            while self._ends:
                self._end(self._ends.pop())

    def reconnect(self):
        self._is_cut = False

    def close(self):
        self._end(self._listener)
        self.cut()

    @staticmethod
    def _end(connection):
        with connection, contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                with self._lock:
                    if self._is_cut:
                        near.close()
                        continue
                    far = socket.create_connection(self._target)
                    self._ends += [near, far]
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    @staticmethod
    def _relay(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
