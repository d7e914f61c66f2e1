"""The CPU of a hit through AF_XDP, beside the socket path, an echo and dnsdist. Each has a veth pair of its own."""

import json
import os
import resource
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable

import psutil

from bench.harness import CORES, FIRST_CORE, Lab, Result, in_parallel, interleave, median_ratio
from bench.lab import peers
from bench.lab.environment import Failure, find_program
from bench.lab.network import free_port
from bench.lab.process import LARDER_READY, Argv
from bench.network import Trace
from bench.peers import Dnsdist, Larder, Peer, Setup
from bench.process import Figures, MeasuredProcess
from bench.report import Goal, Report, Section, table
from bench.resolver import Resolver

OUTSTANDING = 192  # veth's own ring has 256 slots.
SOCKETS, XDP, ECHO, DNSDIST = "larder on sockets", "larder on AF_XDP", "Echo on AF_XDP", "dnsdist on AF_XDP"


class Link:
    """A veth pair to a namespace for clients. Each end receives on a kernel thread, so its CPU can be counted."""

    def __init__(self, lab: Lab, number: int) -> None:
        self.lab = lab
        self.name, client_end = (f"{side}{number}x{os.getpid()}" for side in "sc")
        self.host, self.port = f"192.168.{number}.1", free_port()
        self.address = f"{self.host}:{self.port}"
        holder = lab.start("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity", ready="ready")
        self._enter = ["nsenter", "--target", str(holder.pid), "--net"]
        lab.run("ip", "link", "add", "name", self.name, "type", "veth", "peer", "name", client_end, "netns", holder.pid)
        for enter, end, last in (["env"], self.name, 1), (self._enter, client_end, 2):
            lab.run(*enter, "unshare", "--mount", "sh", "-ec", f"""
                ip address add 192.168.{number}.{last}/24 dev {end}
                ip link set {end} up
                ethtool -K {end} gro on tso off
                mount -t sysfs sysfs /sys
                echo 1 >/sys/class/net/{end}/threaded""")

    def receivers(self, side: str) -> list[int]:
        prefix = f"napi/{side}{self.name[1:]}-"
        return [each.pid for each in psutil.process_iter(["name"]) if each.info["name"].startswith(prefix[:15])]

    def load(self, entries: int, first_step: int, is_echo: bool) -> Figures:
        figures: Figures = json.loads(self.lab.run(
            "chrt", "--batch", 0, *self._enter, find_program("larder-bench"), "load", self.port, "--host", self.host,
            "--order=uniform", "--names", entries, "--first-step", first_step, "--outstanding", OUTSTANDING,
            "--seconds", 0.5, *["--echo"] * is_echo, cores=FIRST_CORE))
        if figures["answered"] < 0.99 * figures["sent"]:
            raise Failure(f"of {figures['sent']} queries on {self.name}, {figures['answered']} got the right reply")
        return figures


class XdpDnsdist(Dnsdist):
    def __init__(self, link: Link) -> None:
        self.link = link

    def commands(self, setup: Setup) -> list[Argv]:
        command = peers.dnsdist(
            setup.folder, setup.port, f"127.0.0.1:{setup.upstream_port}", self.cache_configuration(setup),
            "setCacheCleaningDelay(3600)",  # While it cleans its cache, lookups miss.
            f'xsk = newXsk{{ifName = "{self.link.name}", NIC_queue_id = 0, frameNums = 65536, '
            'xskMapPath = "/sys/fs/bpf/dnsdist/xskmap"}',
            f'addLocal("{self.link.address}", {{xskSocket = xsk}})', program=peers.debian13("dnsdist"))
        return [["larder-bench", "xdp-dnsdist", self.link.name, self.link.address,
                 *(f"--word={word}" for word in command)]]


class LinkedLarder(Larder):
    def __init__(self, link: Link, uses_xdp: bool) -> None:
        super().__init__()
        self.flags = ["--listen", link.address, *["--xdp", link.name] * uses_xdp]

    def commands(self, setup: Setup) -> list[Argv]:
        larderd, resolver = super().commands(setup)
        return [larderd, [*resolver, *self.flags]]


def thread_seconds(pids: list[int]) -> float:
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def socket_datagrams() -> int:
    """Returns how many datagrams the sockets of this namespace have received."""
    _, counts = (line for line in Path("/proc/net/snmp").read_text().splitlines() if line.startswith("Udp:"))
    return int(counts.split()[1])


class Contender:
    """A server, its link and its clients, all on one core and under SCHED_BATCH, where the figures repeat best."""

    def __init__(self, name: str, link: Link, processes: list[MeasuredProcess], entries: int) -> None:
        self.name, self.link, self.processes, self.entries = name, link, processes, entries
        self.step = 0
        self.receivers, self.client_receivers = link.receivers("s"), link.receivers("c")
        if not self.receivers:
            raise Failure(f"{link.name} has no receiving thread that this process can see")
        threads = [thread.id for process in processes for pid in process.pids()
                   for thread in psutil.Process(pid).threads()]
        for task in [*threads, *self.receivers, *self.client_receivers]:
            os.sched_setaffinity(task, FIRST_CORE)
            os.sched_setscheduler(task, os.SCHED_BATCH, os.sched_param(0))

    def seconds(self) -> float:
        return sum(process.cpu().total for process in self.processes) + thread_seconds(self.receivers)

    def client_seconds(self) -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended.ru_utime + ended.ru_stime + thread_seconds(self.client_receivers)

    def run_round(self) -> Figures:
        seconds, client_seconds, datagrams = self.seconds(), self.client_seconds(), socket_datagrams()
        load = self.link.load(self.entries, self.step, self.name == ECHO)
        seconds, by_socket = self.seconds() - seconds, (socket_datagrams() - datagrams) / load["sent"]
        client_seconds = self.client_seconds() - client_seconds
        self.step += int(load["sent"])
        # A miss would add the upstream's datagrams.
        if abs(by_socket - (self.name == SOCKETS)) > 0.02:
            raise Failure(f"{self.name}: the sockets received {by_socket:.2f} datagrams for each query")
        return {"server_us": 1e6 * seconds / load["answered"],
                "machine_us": 1e6 * (seconds + client_seconds) / load["answered"]}


def fill(resolver: Resolver, entries: int) -> None:
    resolver.move_to(CORES)
    resolver.load(Trace("sequence", entries), queries=entries)


def measure(lab: Lab) -> Result:
    entries = lab.pick(500_000, 50_000)
    links = {name: Link(lab, number) for number, name in enumerate([SOCKETS, XDP, ECHO, DNSDIST])}
    kinds: dict[str, Callable[[Link], Peer]] = {SOCKETS: partial(LinkedLarder, uses_xdp=False),
                                                XDP: partial(LinkedLarder, uses_xdp=True), DNSDIST: XdpDnsdist}
    servers = {name: kind(links[name]) for name, kind in kinds.items()}
    resolvers = {name: Resolver(lab, peer, 2 * entries * peer.room_per_entry) for name, peer in servers.items()}
    in_parallel(partial(fill, entries=entries), resolvers.values())
    processes = {name: resolver.processes for name, resolver in resolvers.items()}
    processes[ECHO] = [lab.start("larder-bench", "xdp-echo", links[ECHO].name, links[ECHO].address, ready=LARDER_READY)]
    contenders = [Contender(name, link, processes[name], entries) for name, link in links.items()]
    rounds = interleave(lab.pick(15, 5), {each.name: each.run_round for each in contenders})
    return {name: {key: [one[key] for one in figures] for key in figures[0]} for name, figures in rounds.items()}


def report(result: Result) -> Report:
    def against(name: str, key: str = "server_us") -> float:
        return median_ratio(result[XDP][key], result[name][key])

    figures = table(["CPU µs a hit", "The server", "The whole machine"],
                    ([name, f"{median(one['server_us']):.2f}", f"{median(one['machine_us']):.2f}"]
                     for name, one in result.items()))
    return Report({"xdp": figures}, [
        Goal("Server CPU a hit on AF_XDP, against larder on sockets", against(SOCKETS), "{:.2f} ×", at_most=0.47),
        Goal("The same, against an echo on AF_XDP", against(ECHO), "{:.2f} ×", at_most=1.4),
        Goal("The same, against dnsdist on AF_XDP", against(DNSDIST), "{:.2f} ×", at_most=0.42),
        Goal("The whole machine's CPU a hit on AF_XDP, against larder on sockets", against(SOCKETS, "machine_us"),
             "{:.2f} ×", at_most=0.6)], pages={"xdp": "xdp.md"})


SECTION = Section("xdp", "hits through AF_XDP on veth, beside sockets, an echo and dnsdist", measure, report)
