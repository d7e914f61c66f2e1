"""Counts the queries that wait for the upstream, for several resolvers side by side."""

from dataclasses import dataclass
from statistics import median
from typing import Mapping, Sequence

from bench.harness import CORES, Lab, Result, median_ratio
from bench.lab.environment import Failure
from bench.network import Upstream
from bench.peers import Expiry, Peer
from bench.process import Figures
from bench.resolver import Resolver

SHAPE = "realistic-short"


@dataclass(frozen=True)
class Traffic:
    names: int
    rate: int  # This many queries are sent each second.
    round_seconds: int
    warm_up_rounds: int
    rounds: int


def start(lab: Lab, peer: Peer, cache_bytes: int, expiry: Expiry, traffic: Traffic,
          upstream_is_cache: bool = False) -> Resolver:
    """Starts a resolver whose upstream can also play its clients. Waits are counts, so both run on any core."""
    upstream = Upstream(lab, SHAPE, ["waits", "--names", traffic.names, "--rate", traffic.rate,
                                     "--round-seconds", traffic.round_seconds, "--stale-ttl", expiry.stale_ttl,
                                     *["--upstream-is-cache"] * upstream_is_cache])
    upstream.process.move_to(CORES)
    resolver = Resolver(lab, peer, cache_bytes, upstream, expiry)
    resolver.move_to(CORES)
    return resolver


def checked_shares(resolver: Resolver, counts: Figures, traffic: Traffic) -> Figures:
    """Returns one round's counts as shares of its queries. A query with no right reply has waited."""
    name = resolver.peer.name
    failed = counts["wrong"] + counts["lost"]
    queries = counts["at_once"] + counts["waited"] + failed
    if failed > resolver.peer.allowed_failures(resolver.setup.expiry) * queries:
        raise Failure(f"{name}: of {queries} queries, {counts['wrong']} got a wrong reply and {counts['lost']} none")
    if counts["seconds"] > traffic.round_seconds + 1:
        raise Failure(f"{name}: a round took {counts['seconds']:.1f} s, not {traffic.round_seconds}; "
                      "the machine is too busy for this rate")
    if counts["one_time_at_once"] > 0.01 * counts["one_time"]:
        raise Failure(f"{name}: {counts['one_time_at_once']} queries for new names were not seen to wait")
    return {"waits": 1 - counts["at_once"] / queries, "upstream": counts["upstream_queries"] / queries,
            "failed": failed / queries}


def count_waits(resolvers: Sequence[Resolver], traffic: Traffic) -> list[Result]:
    """Sends all of them the same queries at the same time. Returns the shares for each, with one value a round."""
    def read(resolver: Resolver) -> Result:
        counts = [resolver.upstream.process.receive() for _ in range(all_rounds)][traffic.warm_up_rounds:]
        rounds = [checked_shares(resolver, one, traffic) for one in counts]
        return {key: [shares[key] for shares in rounds] for key in rounds[0]}

    all_rounds = traffic.warm_up_rounds + traffic.rounds
    for resolver in resolvers:
        resolver.upstream.process.send(resolver.setup.port, all_rounds)
    return [read(resolver) for resolver in resolvers]


def against_best(peers: Mapping[str, Result]) -> tuple[str, Figures]:
    """Returns the other resolver with the fewest waits, and larder's waits and upstream queries as ratios to its."""
    best = min((name for name in peers if "larder" not in name), key=lambda name: median(peers[name]["waits"]))
    return best, {key: median_ratio(peers["larder"][key], peers[best][key]) for key in ("waits", "upstream")}


def cells(figures: Result) -> list[str]:
    return [f"{median(figures['waits']):.1%}", f"{100 * median(figures['upstream']):.1f}"]
