"""A resolver's network and its clients' network, joined by a veth pair."""

import contextlib
import ctypes
import socket
import struct

import dns.message

from harness import make_query, require, run
from resolver.support import own_network

SERVER = {4: "10.1.0.1", 6: "fd00:1::1"}
CLIENT = {4: "10.1.0.2", 6: "fd00:1::2"}
SERVER_MAC, CLIENT_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
INTERFACE = "server"
_NEW_NETWORK = 0x40000000


@contextlib.contextmanager
def network(lab, queues=1):
    """Moves this thread to the resolver's network, and yields the clients' side."""
    with own_network():
        yield Clients(lab, queues)


class Clients:
    def __init__(self, lab, queues):
        self.lab = lab
        self._holder = lab.start("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity", ready="ready")
        self.enter = ["nsenter", "--target", self._holder.pid, "--net"]
        sizes = ["numrxqueues", queues, "numtxqueues", queues]
        run(require("ip"), "link", "add", "name", INTERFACE, "address", SERVER_MAC, *sizes, "type", "veth",
            "peer", "name", "client", "address", CLIENT_MAC, *sizes, "netns", self._holder.pid)
        for enter, end, addresses in ([], INTERFACE, SERVER), (self.enter, "client", CLIENT):
            run(*enter, "ip", "-batch", "-", input=f"address add {addresses[4]}/24 dev {end}\n"
                f"address add {addresses[6]}/64 dev {end} nodad\nlink set {end} up\n")
        # Attaching a program takes the link down for a moment, which would make the clients look these up again.
        for address in SERVER.values():
            self.run("ip", "neighbour", "replace", address, "lladdr", SERVER_MAC, "dev", "client")

    def run(self, *argv, **options):
        return self.lab.run(*self.enter, *argv, **options)

    @contextlib.contextmanager
    def entered(self):
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as original, open(f"/proc/{self._holder.pid}/ns/net") as theirs:
            assert libc.setns(theirs.fileno(), _NEW_NETWORK) == 0
            try:
                yield
            finally:
                assert libc.setns(original.fileno(), _NEW_NETWORK) == 0

    def socket(self, *arguments):
        """Returns a socket of the clients' network, which closes with the lab."""
        with self.entered():
            made = socket.socket(*arguments)
        made.settimeout(30)
        self.lab.at_scope_exit(made.close)
        return made

    def connect(self, port, host=SERVER[4]):
        made = self.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        made.connect((host, port))
        return made

    def ask_raw(self, port, wire, host=SERVER[4]):
        with self.connect(port, host) as client:
            client.send(wire)
            return client.recv(65535)

    def ask(self, port, name, host=SERVER[4], **options):
        return dns.message.from_wire(self.ask_raw(port, make_query(name, **options).to_wire(), host))

    def raw(self):
        """Returns a socket that sends whole frames."""
        made = self.socket(socket.AF_PACKET, socket.SOCK_RAW)
        made.bind(("client", 0))
        return made


def internet_sum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + bytes(len(data) % 2)))
    return total % 0xffff or 0xffff


def ipv4_frame(ports, payload, source=CLIENT[4], destination=SERVER[4], mac=SERVER_MAC, options=b"", damage=None):
    """Returns a frame with finished checksums. `damage` may be "ip" or "udp", for a wrong one."""
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)
    udp = struct.pack("!HHH", *ports, 8 + len(payload))
    check = ~internet_sum(addresses + b"\0\x11" + udp[4:] + udp + payload) & 0xffff
    udp += struct.pack("!H", (check ^ (damage == "udp")) or 0xffff) + payload
    ip = struct.pack("!BBHIBB", 0x45 + len(options) // 4, 0, 20 + len(options) + len(udp), 0, 64, 17)
    ip += struct.pack("!H", ~internet_sum(ip + addresses + options) & 0xffff ^ (damage == "ip")) + addresses + options
    return bytes.fromhex((mac + CLIENT_MAC).replace(":", "")) + b"\x08\0" + ip + udp
