"""How many queries wait for the upstream when stale answers are given at once, and memory is too small for all."""

from statistics import median

from bench.equal_memory import calibrate, warm_up
from bench.harness import MIB, Lab, Result, in_parallel
from bench.network import Trace
from bench.peers import RESOLVERS, Expiry, Larder, Unbound
from bench.report import Goal, HeadlineRow, Report, Section, table
from bench.resolver import Resolver, memory_without_cache
from bench.waits import SHAPE, Traffic, against_best, cells, count_waits, start

BUDGET_BYTES = 8 * MIB
# The realistic workload has 69 names for each 100 entries.
ENTRIES, NAMES = 250_000, 172_500


def measure(lab: Lab) -> Result:
    peers = lab.pick(RESOLVERS, [Larder(), Unbound()])
    # dnsmasq cannot answer much faster than this once its cache is full.
    traffic = lab.pick(Traffic(NAMES, rate=400, round_seconds=15, warm_up_rounds=2, rounds=3),
                       Traffic(NAMES, rate=1000, round_seconds=5, warm_up_rounds=1, rounds=1))
    bare = {peer.name: memory_without_cache(lab, peer) for peer in peers}
    lab.say("  finding each peer's setting")
    settings = calibrate(lab, peers, BUDGET_BYTES, bare, SHAPE, Expiry.STALE)
    resolvers = [start(lab, peer, settings[peer.name], Expiry.STALE, traffic) for peer in peers]

    def turn_over(resolver: Resolver) -> None:
        warm_up(resolver, Trace("visits", ENTRIES), lab.pick(3, 1) * BUDGET_BYTES / resolver.peer.entry_bytes)

    lab.say("  turning each cache over")
    in_parallel(turn_over, resolvers)
    lab.say("  counting")
    return {resolver.peer.name: {**figures, "growth_bytes": resolver.memory() - bare[resolver.peer.name]}
            for resolver, figures in zip(resolvers, count_waits(resolvers, traffic))}


def report(result: Result) -> Report:
    figures = table(["", "Queries that wait", "Upstream queries per 100", "Wrong or no reply", "MiB"],
                    ([name, *cells(one), f"{median(one['failed']):.2%}", f"{one['growth_bytes'] / MIB:.1f}"]
                     for name, one in result.items()))
    best, ratios = against_best(result)
    return Report({"stale": figures}, [
        Goal(f"Waits with stale answers at once, at equal memory, against the best resolver ({best})",
             ratios["waits"], "{:.2f} ×", at_most=0.6)],
        headline=[HeadlineRow(1, f"Queries that wait, with stale answers at once and {BUDGET_BYTES // MIB} MiB",
                              {name: median(one["waits"]) for name, one in result.items()}, "{:.0%}")])


SECTION = Section("stale", "queries that wait with stale answers at once, at equal memory", measure, report)
