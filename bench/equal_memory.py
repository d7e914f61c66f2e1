"""Gives resolvers the same real memory, and fills it."""

from typing import Sequence

from bench.harness import CORES, Lab, in_parallel
from bench.network import Trace, Upstream
from bench.peers import Expiry, Peer
from bench.resolver import Resolver

OUTSTANDING = 24  # With so few, even a very slow peer answers in time.
SLOW_US = 150  # A peer that takes more CPU than this for a query has begun to evict.


def start(lab: Lab, peer: Peer, cache_bytes: int, shape: str = "reference",
          expiry: Expiry = Expiry.DEFAULT) -> Resolver:
    resolver = Resolver(lab, peer, cache_bytes, Upstream(lab, shape), expiry)
    resolver.move_to(CORES)
    return resolver


def warm_up(resolver: Resolver, trace: Trace, misses: float) -> None:
    """Sends load until the resolver has had this many misses. A peer that is slow when full stops at that point."""
    step = 0
    while misses > 0:
        done = resolver.load(trace, seconds=0.5, first_step=step, outstanding=OUTSTANDING)
        step += int(done.load["sent"])
        misses -= done.upstream_queries + done.load["one_time"]
        if resolver.peer.slow_when_full and done.cpu_us > SLOW_US:
            return


def calibrate(lab: Lab, peers: Sequence[Peer], budget: int, bare: dict[str, int], shape: str = "reference",
              expiry: Expiry = Expiry.DEFAULT) -> dict[str, int]:
    """Returns the setting with which each peer's memory really grows by `budget`, found by overfilling it once."""
    def setting(resolver: Resolver) -> int:
        warm_up(resolver, Trace("sequence", 1 << 32), 1.5 * budget / resolver.peer.entry_bytes)
        return budget * budget // (resolver.memory() - bare[resolver.peer.name])

    guessed = [peer for peer in peers if not peer.sized_exactly]
    with lab.scope():
        settings = in_parallel(setting, [start(lab, peer, budget, shape, expiry) for peer in guessed])
    return {peer.name: budget for peer in peers} | {peer.name: size for peer, size in zip(guessed, settings)}
