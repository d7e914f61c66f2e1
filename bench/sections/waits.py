"""How many queries wait for the upstream when answers expire, and each resolver may only give fresh ones."""

from statistics import median

from bench.harness import MIB, Lab, Result
from bench.peers import Bind, Expiry, Knot, Larder, PowerDns, Unbound
from bench.report import Goal, HeadlineRow, Report, Section, table
from bench.waits import Traffic, against_best, cells, count_waits, start

OTHER_BUDGETS = [Larder(f"larder, `prefetch_budget = {budget}`", f"prefetch_budget = {budget}") for budget in (0, 60)]
# dnsdist and dnsmasq have no prefetch.
PEERS = [Larder(), *OTHER_BUDGETS, Knot(), Unbound(), PowerDns(), Bind()]
# With these sizes, nothing is evicted.
ARENA_BYTES, PEER_BYTES = 16 * MIB, 256 * MIB
UPSTREAMS = {"direct": False, "cached": True}


def measure(lab: Lab) -> Result:
    traffic = lab.pick(Traffic(20_000, rate=1500, round_seconds=20, warm_up_rounds=2, rounds=3),
                       Traffic(4000, rate=300, round_seconds=10, warm_up_rounds=1, rounds=1))
    runs = [(upstream, peer) for upstream in UPSTREAMS for peer in PEERS]
    resolvers = [start(lab, peer, ARENA_BYTES if peer.sized_exactly else PEER_BYTES, Expiry.PREFETCH, traffic,
                       UPSTREAMS[upstream]) for upstream, peer in runs]
    result: Result = {upstream: {} for upstream in UPSTREAMS}
    for (upstream, peer), figures in zip(runs, count_waits(resolvers, traffic)):
        result[upstream][peer.name] = figures
    return result


def report(result: Result) -> Report:
    direct, cached = result["direct"], result["cached"]
    figures = table(["", "Queries that wait", "Upstream queries per 100", "Behind a cache: queries that wait",
                     "Upstream queries per 100"],
                    ([name, *cells(direct[name]), *cells(cached[name])] for name in direct))
    best, ratios = against_best(direct)
    best_cached, cached_ratios = against_best(cached)
    waits = {name: median(one["waits"]) for name, one in direct.items()}
    return Report(
        {"waits": figures},
        [Goal(f"Waits with fresh answers only, against the best resolver with prefetch ({best})",
              ratios["waits"], "{:.2f} ×", at_most=0.8),
         Goal("Upstream queries meanwhile, against the same resolver", ratios["upstream"], "{:.2f} ×", at_most=1.35),
         Goal(f"Waits behind a caching upstream, against the best resolver with prefetch ({best_cached})",
              cached_ratios["waits"], "{:.2f} ×", at_most=0.99)],
        headline=[HeadlineRow(2, "Queries that wait, with prefetch and no stale answers", waits, "{:.0%}")])


SECTION = Section("waits", "queries that wait for fresh answers, beside four resolvers with prefetch", measure, report)
