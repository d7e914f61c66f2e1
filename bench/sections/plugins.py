"""dnsdist, Unbound and Knot Resolver on larder, each beside its own cache."""

from statistics import median

from bench.harness import MIB, Lab, Result, median_ratio
from bench.lab import peers
from bench.lab.environment import Failure
from bench.lab.process import Argv
from bench.peers import Dnsdist, Knot, Larder, Peer, Setup, Unbound, larderd_command
from bench.report import Goal, Report, Section, table
from bench.resolver import compare


class OnLarder(Peer):
    """A peer that uses larder as its cache, so that cache_bytes is the arena's size."""

    room_per_entry = 128  # An arena takes all its memory at once, so any slack would count as the entries'.
    smallest_cache_bytes = Larder.smallest_cache_bytes
    sized_exactly = True

    def larderd(self, setup: Setup) -> Argv:
        return larderd_command(setup.folder / "cache", setup.cache_bytes)


class DnsdistOnLarder(OnLarder, Dnsdist):
    name = "dnsdist on larder"

    def cache_configuration(self, setup: Setup) -> str:
        return peers.plugin_line("dnsdist", setup.folder / "cache")

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.larderd(setup), *Dnsdist.commands(self, setup)]


class KnotOnLarder(OnLarder, Knot):
    """Its own LMDB has 4 MiB, and kresd empties it when full. kres-cache-gc would exit on finding it full."""

    name = "Knot Resolver on larder"

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.larderd(setup), self.kresd(setup, 4 * MIB, peers.plugin_line("knot", setup.folder / "cache"))]


class NewUnbound(Unbound):
    """Debian 13's Unbound, which has cachedb."""

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.unbound(setup, setup.cache_bytes, program=peers.debian13("unbound"))]


class UnboundOnBackend(Unbound):
    """Its own cache is too small to matter, so a hit is a hit in the backend. Each key has an expiry."""

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.unbound(setup, 256 * 1024, "cachedb iterator", f"""
            cachedb:
              backend: redis
              redis-server-path: "{setup.folder}/backend"
              redis-expire-records: yes
            """, peers.debian13("unbound"))]


class UnboundOnRedis(UnboundOnBackend):
    name = "Unbound on Redis"

    def commands(self, setup: Setup) -> list[Argv]:
        return [peers.valkey(setup.folder, 0, "--unixsocket", setup.folder / "backend"), *super().commands(setup)]


class UnboundOnLarder(OnLarder, UnboundOnBackend):
    name = "Unbound on larder"
    room_per_entry = 168

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.larderd(setup),
                ["larder-cachedb", "--dir", setup.folder / "cache", "--listen", setup.folder / "backend"],
                *UnboundOnBackend.commands(self, setup)]


def measure(lab: Lab) -> Result:
    comparisons: list[tuple[list[Peer], int]] = [
        ([Dnsdist(), DnsdistOnLarder()], lab.pick(520_000, 125_000)),
        ([NewUnbound(), UnboundOnRedis(), UnboundOnLarder()], lab.pick(97_000, 46_000)),
        ([Knot(), KnotOnLarder()], 60_000),
    ]
    result: Result = {}
    for group, entries in comparisons:
        for name, figures in compare(lab, group, entries).items():
            if figures["cached_share"] < 0.99:
                raise Failure(f"{name} kept only {figures['cached_share']:.1%} of the entries")
            result[name] = {"entries": entries, **figures}
    return result


def report(result: Result) -> Report:
    def memory(ours: str, theirs: str) -> float:
        return float(result[ours]["bytes_an_entry"] / result[theirs]["bytes_an_entry"])

    def cpu(ours: str, theirs: str, key: str = "hit_cpu_us") -> float:
        return median_ratio(result[ours][key], result[theirs][key])

    dnsdist, unbound = (DnsdistOnLarder.name, Dnsdist.name), (UnboundOnLarder.name, UnboundOnRedis.name)
    rows = ([name, f"{figures['entries']:,}", f"{figures['bytes_an_entry']:,.0f}",
             f"{median(figures['hit_cpu_us']):.1f}", f"{median(figures['miss_cpu_us']):.1f}",
             f"{figures['hits_after_restart']:.0%}"] for name, figures in result.items())
    headings = ["", "Entries", "Bytes an entry", "CPU µs a hit", "CPU µs a miss", "Hits after kill -9"]
    return Report({"plugins": table(headings, rows)}, [
        Goal("dnsdist's memory, against its packet cache", memory(*dnsdist), "{:.2f} ×", at_most=1 / 3),
        Goal("dnsdist's CPU a hit, against its packet cache", cpu(*dnsdist), "{:.2f} ×", at_most=1.1),
        Goal("The memory of Unbound's backend, against Redis", memory(*unbound), "{:.2f} ×", at_most=0.5),
        Goal("CPU a hit of Unbound and its backend, against Redis", cpu(*unbound), "{:.2f} ×", at_most=1),
        Goal("CPU a miss of Unbound and its backend, against Redis", cpu(*unbound, "miss_cpu_us"), "{:.2f} ×",
             at_most=1),
    ])


SECTION = Section("plugins", "dnsdist, Unbound and Knot Resolver on larder, beside their own caches", measure, report)
