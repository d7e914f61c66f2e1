"""What a block list of a million names adds to a hit, and how long one takes to load in each form."""

import base64
import random
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable, Sequence

import dns.message

from bench.harness import FIRST_CORE, MIB, Lab, Result, in_parallel, interleave, median_ratio
from bench.lab.environment import Failure
from bench.lab.network import ask_raw, free_port
from bench.lab.process import LARDER_READY, Argv
from bench.network import Upstream
from bench.peers import Dnsmasq, Echo, Larder, Peer, Setup, Unbound
from bench.report import Goal, Report, Section, table
from bench.resolver import ComparedResolver

SHAPE = "realistic-long"
ARENA_BYTES = 32 * MIB
NO_LIST, WITH_LIST = "larder", "larder with the list"


def larder_with(path: Path) -> Peer:
    return Larder(WITH_LIST, f'block_lists = ["{path}"]')


class DnsmasqWith(Dnsmasq):
    def __init__(self, flag: str, path: Path) -> None:
        self.flag = f"{flag}={path}"

    def commands(self, setup: Setup) -> list[Argv]:
        return [[*command, self.flag] for command in super().commands(setup)]


class UnboundWith(Unbound):
    def __init__(self, modules: str, settings: str, path: Path) -> None:
        self.modules = modules
        self.settings = settings.format(path)

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.unbound(setup, setup.cache_bytes, self.modules, self.settings)]


@dataclass(frozen=True)
class Form:
    line: str
    peer: Callable[[Path], Peer] | None = None  # This makes another resolver that reads the form.
    header: str = ""


FORMS = {
    "Hosts": Form("0.0.0.0 {}", partial(DnsmasqWith, "--addn-hosts")),
    "Bare names": Form("{}"),
    "AdGuard": Form("||{}^"),
    "dnsmasq": Form("local=/{}/", partial(DnsmasqWith, "--conf-file")),
    "Unbound": Form('local-zone: "{}." always_nxdomain', partial(UnboundWith, "iterator", 'include: "{}"')),
    "RPZ": Form("{} CNAME .", partial(UnboundWith, "respip iterator", 'rpz:\nname: "rpz."\nzonefile: "{}"'),
                "$TTL 300\n@ SOA localhost. root.localhost. 1 3600 600 86400 300\n@ NS localhost.\n"),
}


def blocked_names(count: int) -> list[str]:
    """Makes names of two and three labels, in no order, under the same top-level domains as the workload's."""
    letters = base64.b32encode(random.Random(0).randbytes(10 * count)).decode().lower()
    domains = ("com", "com", "net", "org", "com")
    return [f"{letters[at:at + 4] + '.' if at % 32 else ''}{letters[at + 4:at + 16]}.{domains[at % 5]}"
            for at in range(0, 16 * count, 16)]


def blocks(port: int, name: str) -> bool:
    """The upstream gives these names NOERROR and no records, so a denial or an address comes from the list."""
    reply = ask_raw(port, dns.message.make_query(name, "A").to_wire(), timeout=0.05)
    return reply is not None and (reply[3] & 15 == 3 or reply[7] > 0)


def seconds_to_load(lab: Lab, peer: Peer, upstream: Upstream, names: Sequence[str]) -> float:
    """Returns the time from a resolver's start until it blocks the list's last name."""
    with lab.scope():
        setup = Setup(lab.folder(), free_port(), upstream.port, 8 * MIB)
        *daemons, command = peer.commands(setup)
        for daemon in daemons:
            lab.start(*daemon, ready=LARDER_READY)
        started_at = time.monotonic()
        resolver = lab.start(*command, cores=FIRST_CORE)
        resolver.wait_until(partial(blocks, setup.port, names[-1]), "to block the last name", interval=0.01)
        seconds = time.monotonic() - started_at
        for name in names[::len(names) // 20]:
            resolver.wait_until(partial(blocks, setup.port, name), f"to block {name}")
        return seconds


def measure_hits(lab: Lab, path: Path, last_name: str) -> Result:
    entries = lab.pick(200_000, 20_000)
    with lab.scope():
        compared = {peer.name: ComparedResolver(lab, peer, entries, SHAPE, cache_bytes=ARENA_BYTES)
                    for peer in (Larder(NO_LIST), larder_with(path), Echo())}
        listed = compared[WITH_LIST].resolver
        listed.processes[-1].wait_until(partial(blocks, listed.setup.port, last_name), "to block the last name")
        in_parallel(lambda one: one.fill_untimed(entries), compared.values())
        hits = interleave(lab.pick(15, 3), {name: partial(one.ask, "uniform", None, 0.3)
                                            for name, one in compared.items()})
        if any(done.hit_ratio < 0.99 for rounds in hits.values() for done in rounds):
            raise Failure("some of the timed queries were misses")
        return {"hit_cpu_us": {name: [done.cpu_us for done in rounds] for name, rounds in hits.items()},
                "list_bytes": listed.memory() - compared[NO_LIST].resolver.memory()}


def measure(lab: Lab) -> Result:
    names = blocked_names(lab.pick(1_000_000, 50_000))
    paths = {title: lab.folder() / "list" for title in FORMS}
    for title, form in FORMS.items():
        paths[title].write_text(form.header + "\n".join(map(form.line.format, names)) + "\n")
    result = measure_hits(lab, paths["Bare names"], names[-1])
    lab.say("  loading each form")
    upstream = Upstream(lab)
    loads = {}
    for title, form in FORMS.items():
        peers = [larder_with(paths[title]), *([form.peer(paths[title])] if form.peer else [])]
        loads[title] = {peer.name: seconds_to_load(lab, peer, upstream, names) for peer in peers}
    return {"names": len(names), **result, "load_seconds": loads}


def load_row(title: str, seconds: dict[str, float]) -> list[str]:
    ours = seconds[WITH_LIST]
    peer = [cell for name, theirs in seconds.items() if name != WITH_LIST
            for cell in (name, f"{theirs:.2f}", f"{ours / theirs:.2f} ×")]
    return [title, f"{ours:.2f}", *(peer or ["", "", ""])]


def report(result: Result) -> Report:
    cpu, loads, size = result["hit_cpu_us"], result["load_seconds"], f"{result['names']:,}"
    hits = table(["", "CPU µs a hit", "Against the echo"],
                 ([name, f"{median(times):.2f}", f"{median_ratio(times, cpu[Echo.name]):.2f} ×"]
                  for name, times in cpu.items()))
    memory = f"The list of {size} names takes {result['list_bytes'] / MIB:.0f} MiB."
    loading = table(["Form", "Seconds to load", "Peer", "Its seconds", "larder against it"],
                    (load_row(title, seconds) for title, seconds in loads.items()))
    return Report({"blocking": f"{hits}\n\n{memory}\n\n{loading}"}, [
        Goal(f"All CPU a hit with {size} names blocked, against none",
             median_ratio(cpu[WITH_LIST], cpu[NO_LIST]), "{:.2f} ×", at_most=1.1),
        Goal(f"Loading a list of {size} names, in the slowest form",
             max(seconds[WITH_LIST] for seconds in loads.values()), "{:.1f} s", at_most=5)])


SECTION = Section("blocking", "hits beside a block list of a million names, and its load time", measure, report)
