"""The memory and the CPU of a hit for answers like real ones, with aliases and denials, beside six resolvers."""

from functools import partial
from statistics import median

from bench.harness import MIB, Lab, Result, in_parallel, interleave, median_ratio
from bench.lab.environment import Failure
from bench.peers import RESOLVERS, Dnsdist, Echo, Expiry, Larder
from bench.report import Goal, HeadlineRow, Report, Section, table
from bench.resolver import ComparedResolver

SHAPE = "realistic-long"
# An arena takes all its memory at once, so any slack counts as the entries'. This leaves just enough to evict none,
# with the bytes that stale answers and the records for renewals take.
FULLNESS = 0.945


def measure(lab: Lab) -> Result:
    arena_bytes = lab.pick(16 * MIB, 8 * MIB)
    entries = int(FULLNESS * lab.measure("fill", "--shape", SHAPE, "--size", f"{arena_bytes // MIB}M")["entries"])
    compared = {peer.name: ComparedResolver(lab, peer, entries, SHAPE, Expiry.STALE,
                                            arena_bytes if peer.sized_exactly else entries * peer.realistic_room)
                for peer in [*lab.pick(RESOLVERS, [Larder(), Dnsdist()]), Echo()]}
    lab.say(f"  {entries:,} misses each")
    in_parallel(lambda one: one.fill_untimed(entries), reversed(compared.values()))
    lab.say("  hits")
    hits = interleave(lab.pick(7, 3), {name: partial(one.ask, "uniform", None, 0.3) for name, one in compared.items()})
    peers: Result = {name: {"bytes_an_entry": (one.resolver.memory() - one.bare_bytes) / entries,
                            "hit_cpu_us": [done.cpu_us for done in hits[name]],
                            "cached_share": min(done.hit_ratio for done in hits[name])}
                     for name, one in compared.items()}
    for name, figures in peers.items():
        if figures["cached_share"] < 0.98:
            raise Failure(f"{name} kept only {figures['cached_share']:.1%} of the entries")
    return {"entries": entries, "echo_cpu_us": peers.pop(Echo.name)["hit_cpu_us"], "peers": peers}


def report(result: Result) -> Report:
    peers, echo = result["peers"], result["echo_cpu_us"]
    figures = table(
        [f"{result['entries']:,} entries", "Bytes an entry", "Entries kept", "CPU µs a hit", "Against the echo"],
        ([name, f"{one['bytes_an_entry']:,.0f}", f"{one['cached_share']:.1%}", f"{median(one['hit_cpu_us']):.2f}",
          f"{median_ratio(one['hit_cpu_us'], echo):.2f} ×"] for name, one in peers.items()))
    ours = peers["larder"]
    rivals = [name for name in peers if name != "larder"]
    smallest = min(rivals, key=lambda name: peers[name]["bytes_an_entry"])
    fastest = min(rivals, key=lambda name: median(peers[name]["hit_cpu_us"]))
    return Report({"realistic": figures}, [
        Goal(f"Bytes an entry, realistic workload, against the best resolver ({smallest})",
             ours["bytes_an_entry"] / peers[smallest]["bytes_an_entry"], "{:.2f} ×", at_most=0.45),
        Goal(f"All CPU a hit, realistic workload, against the best resolver ({fastest})",
             median_ratio(ours["hit_cpu_us"], peers[fastest]["hit_cpu_us"]), "{:.2f} ×", at_most=0.75)],
        headline=[HeadlineRow(3, "Bytes an answer", {name: one["bytes_an_entry"] for name, one in peers.items()},
                              "{:,.0f}"),
                  HeadlineRow(4, "CPU µs a hit over UDP",
                              {name: median(one["hit_cpu_us"]) for name, one in peers.items()}, "{:.1f}")])


SECTION = Section("realistic", "memory and CPU with aliases and denials, beside six resolvers", measure, report)
