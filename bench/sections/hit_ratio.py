"""Compares the resolvers' hit ratios when each has the same memory."""

import math

from bench.equal_memory import OUTSTANDING, calibrate, start, warm_up
from bench.harness import MIB, Lab, Result, in_parallel
from bench.network import Trace
from bench.peers import RESOLVERS
from bench.report import Bars, Goal, HeadlineRow, Report, Section, table
from bench.resolver import Resolver, memory_without_cache

TRACES = {"Zipf 0.9": 0.0, "with 30% one-time names": 0.3}
TURNOVERS = 2


def measure(lab: Lab) -> Result:
    budget, names, queries = lab.pick((32 * MIB, 1_000_000, 100_000), (8 * MIB, 250_000, 40_000))
    bare = {peer.name: memory_without_cache(lab, peer) for peer in RESOLVERS}
    lab.say("  finding each peer's setting")
    settings = calibrate(lab, RESOLVERS, budget, bare)

    def steady_state(run: tuple[Resolver, float]) -> Result:
        resolver, trace = run[0], Trace("zipf", names, one_time=run[1])
        warm_up(resolver, trace, TURNOVERS * budget / resolver.peer.entry_bytes)
        # Start far along the trace, so that every peer is counted on the same queries.
        counted = resolver.load(trace, queries=queries, seconds=lab.pick(10, 3), first_step=1 << 32,
                                outstanding=OUTSTANDING)
        return {"hit_ratio": counted.hit_ratio, "queries": counted.load["sent"] - counted.load["one_time"],
                "cpu_us": counted.cpu_us, "growth_bytes": resolver.memory() - bare[resolver.peer.name]}

    peers = {}
    for peer in RESOLVERS:
        lab.say(f"  {peer.name}")
        with lab.scope():
            runs = [(start(lab, peer, settings[peer.name]), share) for share in TRACES.values()]
            peers[peer.name] = dict(zip(TRACES, in_parallel(steady_state, runs)))
    return {"budget_bytes": budget, "names": names, "peers": peers}


def margin(run: Result) -> float:
    """Returns two standard errors of the hit ratio."""
    return 2 * math.sqrt(run["hit_ratio"] * (1 - run["hit_ratio"]) / run["queries"])


def best_peer(peers: Result, trace: str) -> str:
    """Compares the low end of each margin, so that a small sample does not win by luck."""
    runs = {name: runs[trace] for name, runs in peers.items() if name != "larder"}
    return max(runs, key=lambda name: runs[name]["hit_ratio"] - margin(runs[name]))


def cells(run: Result) -> list[str]:
    return [f"{run['hit_ratio']:.1%} ± {100 * margin(run):.1f}", f"{run['growth_bytes'] / MIB:.0f}"]


def report(result: Result) -> Report:
    peers = result["peers"]
    figures = table(["", *(heading for trace in TRACES for heading in (f"Hits, {trace}", "MiB"))],
                    ([name, *(cell for run in runs.values() for cell in cells(run))] for name, runs in peers.items()))
    misses = {trace: {name: 1 - runs[trace]["hit_ratio"] for name, runs in peers.items()} for trace in TRACES}
    best = {trace: best_peer(peers, trace) for trace in TRACES}
    return Report(
        {"hit-ratio": figures},
        [Goal(f"Misses at equal memory, {trace}, against the best resolver ({best[trace]})",
              shares["larder"] / shares[best[trace]], "{:.2f} ×", at_most=0.75) for trace, shares in misses.items()],
        {"hit-ratio": [Bars(f"Misses, {trace}", shares, "{:.1%}") for trace, shares in misses.items()]},
        [HeadlineRow(5, f"Misses with {result['budget_bytes'] // MIB} MiB for {result['names']:,} names",
                     misses["Zipf 0.9"], "{:.0%}")])


SECTION = Section("hit-ratio", "misses at equal memory, beside six resolvers", measure, report)
