"""A running resolver, and the comparison of several on the reference workload."""

from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Sequence

from bench.harness import CORES, FIRST_CORE, Lab, Result, interleave, in_parallel
from bench.lab.environment import Failure
from bench.lab.network import ask_raw, free_port
from bench.lab.process import LARDER_READY
from bench.network import Trace, Upstream, send_load
from bench.peers import Echo, Expiry, Peer, Setup
from bench.process import Cpu, Figures, MeasuredProcess

PROBE = b"\0\1\1\0\0\1\0\0\0\0\0\0\5ready\3net\0\0\1\0\1"


@dataclass(frozen=True)
class Round:
    load: Figures
    cpu: Cpu
    upstream_queries: int

    @property
    def cpu_us(self) -> float:
        return 1e6 * self.cpu.total / self.load["answered"]

    @property
    def hit_ratio(self) -> float:
        """Counts only the names that recur. A resolver may ask the upstream twice for one miss."""
        return max(0, 1 - self.upstream_queries / (self.load["sent"] - self.load["one_time"]))


class Resolver:
    """All of a peer's processes, together on one core, with an upstream of their own unless one is given."""

    def __init__(self, lab: Lab, peer: Peer, cache_bytes: int, upstream: Upstream | None = None,
                 expiry: Expiry = Expiry.DEFAULT) -> None:
        self.lab = lab
        self.peer = peer
        self.upstream = upstream or Upstream(lab)
        self.setup = Setup(lab.folder(), free_port(), self.upstream.port, cache_bytes, expiry)
        self.processes: list[MeasuredProcess] = []
        for command in peer.commands(self.setup):
            self.processes.append(lab.start(*command, cores=FIRST_CORE))
            self._wait_for(self.processes[-1])
        self._wait_until_it_answers()

    def _wait_for(self, process: MeasuredProcess) -> None:
        """Waits for a program to be ready, if the next program needs it."""
        if process.name == "larderd":
            process.wait_for_log(LARDER_READY)
        elif process.name == "kresd":
            process.wait_until(self._answers, "to answer")

    def _answers(self) -> bytes | None:
        return ask_raw(self.setup.port, PROBE, timeout=0.2)

    def _wait_until_it_answers(self) -> None:
        for process in reversed(self.processes):
            process.wait_until(self._answers, "to answer")

    def crash_and_restart(self) -> None:
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.start()
            self._wait_for(process)
        self._wait_until_it_answers()

    def move_to(self, cores: Sequence[int]) -> None:
        for process in self.processes:
            process.move_to(cores)

    def cpu(self) -> Cpu:
        return sum((process.cpu() for process in self.processes), Cpu())

    def memory(self) -> int:
        """Reads until two readings agree: shared pages count wrongly if a process maps or unmaps them meanwhile."""
        last = None
        while (shares := [process.memory() for process in self.processes]) != last:
            last = shares
        return sum(shares)

    def load(self, trace: Trace, *, queries: int | None = None, seconds: float | None = None, first_step: int = 0,
             outstanding: int = 100) -> Round:
        cpu, asked = self.cpu(), self.upstream.count()
        try:
            load = send_load(self.lab, self.setup.port, trace, queries=queries, seconds=seconds, first_step=first_step,
                             outstanding=outstanding, echo=isinstance(self.peer, Echo), shape=self.upstream.shape,
                             stale_ttl=self.setup.expiry.stale_ttl,
                             allowed_failures=self.peer.allowed_failures(self.setup.expiry))
        except Failure as failure:
            raise Failure(f"{self.peer.name}: {failure}") from failure
        return Round(load, self.cpu() - cpu, self.upstream.count() - asked)


def memory_without_cache(lab: Lab, peer: Peer) -> int:
    """Returns what the same programs take with their smallest cache, after a burst of misses."""
    with lab.scope():
        resolver = Resolver(lab, peer, peer.smallest_cache_bytes)
        resolver.load(Trace("sequence", peer.warm_up_queries), queries=peer.warm_up_queries)
        return resolver.memory() - (peer.smallest_cache_bytes if peer.sized_exactly else 0)


class ComparedResolver:
    """A resolver with room for `entries`, in a comparison. Any shape but the reference needs its own `cache_bytes`."""

    def __init__(self, lab: Lab, peer: Peer, entries: int, shape: str = "reference", expiry: Expiry = Expiry.DEFAULT,
                 cache_bytes: int = 0) -> None:
        self.bare_bytes = memory_without_cache(lab, peer)
        self.resolver = Resolver(lab, peer, cache_bytes or entries * peer.room_per_entry, Upstream(lab, shape), expiry)
        self.entries = entries
        self.step = 0

    def ask(self, order: str, queries: int | None = None, seconds: float | None = None,
            outstanding: int = 100) -> Round:
        done = self.resolver.load(Trace(order, self.entries), queries=queries, seconds=seconds, first_step=self.step,
                                  outstanding=outstanding)
        self.step += int(done.load["sent"])
        return done

    def fill_untimed(self, queries: int) -> None:
        self.resolver.move_to(CORES)
        self.ask("sequence", queries)
        self.resolver.move_to(FIRST_CORE)


def compare(lab: Lab, peers: Sequence[Peer], entries: int) -> Result:
    """Fills each with `entries`, asks for them, then kills it. Returns figures by name; lists hold one a round."""
    with lab.scope():
        compared = {peer.name: ComparedResolver(lab, peer, entries) for peer in peers}
        lab.say(f"  {entries:,} misses each")
        rounds, each = 5, entries // 25
        in_parallel(lambda one: one.fill_untimed(entries - rounds * each), reversed(compared.values()))
        misses = interleave(rounds, {name: partial(one.ask, "sequence", each) for name, one in compared.items()})
        lab.say("  hits")
        seconds = lab.pick(0.5, 0.2)
        hits = interleave(lab.pick(9, 3), {name: partial(one.ask, "uniform", None, seconds)
                                           for name, one in compared.items()})
        lone = interleave(3, {name: partial(one.ask, "uniform", None, 0.15, 1) for name, one in compared.items()})
        memory = {name: one.resolver.memory() - one.bare_bytes for name, one in compared.items()}
        lab.say("  kill -9 and restart")
        for one in compared.values():
            one.resolver.crash_and_restart()
            one.step = 0
        return {name: {
            "bytes_an_entry": memory[name] / entries,
            "miss_cpu_us": [done.cpu_us for done in misses[name]],
            "hit_cpu_us": [done.cpu_us for done in hits[name]],
            "hit_user_us": 1e6 * sum((done.cpu for done in hits[name]), Cpu()).user
            / sum(done.load["answered"] for done in hits[name]),
            "cached_share": min(done.hit_ratio for done in hits[name]),
            "hits_a_second": median(done.load["answered"] / done.load["seconds"] for done in hits[name]),
            **{key: median(done.load[key] for done in lone[name]) for key in ("p50_us", "p99_us")},
            **{f"loaded_{key}": median(done.load[key] for done in hits[name]) for key in ("p50_us", "p99_us")},
            "hits_after_restart": one.ask("sequence", min(entries, 5000)).hit_ratio,
        } for name, one in compared.items()}
