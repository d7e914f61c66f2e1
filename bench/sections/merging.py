"""How many upstream queries a cold name costs when many workers miss on it, and how long the others wait."""

import socket
import struct
import time
from contextlib import ExitStack
from itertools import count
from statistics import median, quantiles

import dns.message
import dns.rrset

from bench.harness import MIB, Lab, Result, interleave
from bench.lab.environment import Failure
from bench.lab.network import free_port
from bench.lab.process import LARDER_READY
from bench.peers import larderd_command
from bench.report import Goal, Report, Section, table

CLIENTS = 64
UPSTREAM_SECONDS = 0.02
SO_TIMESTAMPNS = 35
# Each set-up lists the workers of its programs. One worker merges its own misses, so it is the one to compare with.
SETUPS = {"1 worker": [1], "8 workers": [8], "32 workers": [32], "2 programs of 4 workers": [4, 4]}


def udp_socket(stack: ExitStack) -> socket.socket:
    made = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    made.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    made.bind(("127.0.0.1", 0))
    made.settimeout(5)
    return made


def arrival_time(client: socket.socket) -> float:
    """Returns when the kernel received the reply, so that this script's own delays do not count."""
    reply, stamps, _, _ = client.recvmsg(512, socket.CMSG_SPACE(16))
    if reply[7] != 1:
        raise Failure("a reply has no answer")
    seconds, nanoseconds = struct.unpack("qq", stamps[0][2])
    return float(seconds + nanoseconds / 1e9)


class Host:
    """One cache and its resolvers. This script plays both their clients and their upstream."""

    def __init__(self, lab: Lab, stack: ExitStack, programs: list[int]) -> None:
        directory = lab.folder() / "cache"
        lab.start(*larderd_command(directory, 8 * MIB), ready=LARDER_READY)
        self.upstream = udp_socket(stack)
        self.clients = [udp_socket(stack) for _ in range(CLIENTS)]
        self.ports = [free_port() for _ in programs]
        for port, workers in zip(self.ports, programs):
            lab.start("larder-resolver", "--dir", directory, "--listen", f"127.0.0.1:{port}", "--workers", workers,
                      "--upstream", f"127.0.0.1:{self.upstream.getsockname()[1]}", ready=LARDER_READY)
        self.numbers = count()

    def ask_cold_name(self) -> tuple[int, list[float]]:
        """Returns the upstream queries, and for each client the seconds from the first response to its reply."""
        query = dns.message.make_query(f"n{next(self.numbers)}.example.", "A").to_wire()
        for number, client in enumerate(self.clients):
            client.sendto(query, ("127.0.0.1", self.ports[number % len(self.ports)]))
        time.sleep(UPSTREAM_SECONDS)
        responses = []
        self.upstream.setblocking(False)
        try:
            while True:
                wire, source = self.upstream.recvfrom(512)
                response = dns.message.make_response(dns.message.from_wire(wire), recursion_available=True)
                response.answer.append(dns.rrset.from_text(response.question[0].name, 300, "IN", "A", "192.0.2.1"))
                responses.append((response.to_wire(), source))
        except BlockingIOError:
            answered_at = time.time()
        for wire, source in responses:
            self.upstream.sendto(wire, source)
        time.sleep(0.01)  # Reading at once would take a core from the workers.
        return len(responses), [arrival_time(client) - answered_at for client in self.clients]


def measure(lab: Lab) -> Result:
    with ExitStack() as stack:
        hosts = {name: Host(lab, stack, programs) for name, programs in SETUPS.items()}
        rounds = interleave(lab.pick(200, 40), {name: host.ask_cold_name for name, host in hosts.items()})
    result: Result = {}
    for name, done in rounds.items():
        delays = [1e3 * delay for _, each in done for delay in each]
        result[name] = {"queries_a_name": sum(queries for queries, _ in done) / len(done),
                        "p50_ms": median(delays), "p99_ms": quantiles(delays, n=100)[-1]}
    return result


def report(result: Result) -> Report:
    alone, *shared = result.values()
    figures = table([f"{CLIENTS} clients, one cold name", "Upstream queries", "Response to reply: p50 ms", "p99 ms"],
                    ([name, *(f"{one[key]:.2f}" for key in ("queries_a_name", "p50_ms", "p99_ms"))]
                     for name, one in result.items()))
    return Report({"merging": figures}, [
        Goal("Upstream queries for a cold name, with up to 32 workers or two programs",
             max(one["queries_a_name"] for one in shared), "{:.2f}", at_most=1.1),
        Goal("The median wait that merging across processes adds, against one worker",
             max(one["p50_ms"] for one in shared) - alone["p50_ms"], "{:.2f} ms", at_most=2)])


SECTION = Section("merging", "upstream queries and waits when many workers miss on one name", measure, report)
