"""larder-resolver beside six resolvers and a UDP echo, over real sockets."""

import time
from statistics import median

from bench.harness import Lab, Result, median_ratio
from bench.lab.environment import Failure
from bench.network import Trace
from bench.peers import RESOLVERS, Echo, Larder
from bench.process import memory_of
from bench.report import Bars, Goal, HeadlineRow, Report, Section, table
from bench.resolver import Resolver, compare

MISS_PEERS = ["dnsmasq", "Unbound", "Knot Resolver"]


def measure_overheads(lab: Lab) -> Result:
    """Measures a worker's memory and an idle larderd's CPU, after a load of misses and hits."""
    entries = lab.pick(200_000, 50_000)
    resolver = Resolver(lab, Larder(), 64 << 20)
    resolver.load(Trace("sequence", entries), queries=2 * entries)
    larderd, supervisor = resolver.processes
    worker_bytes = max(memory_of(pid, "Anonymous") for pid in supervisor.pids())
    time.sleep(1)
    seconds = lab.pick(5, 2)
    before = larderd.cpu()
    time.sleep(seconds)
    return {"worker_bytes": worker_bytes, "idle_cpu_share": (larderd.cpu() - before).total / seconds}


def measure(lab: Lab) -> Result:
    entries = lab.pick(500_000, 130_000)
    peers = compare(lab, [*RESOLVERS, Echo()], entries)
    echo = peers.pop(Echo.name)
    for name, figures in peers.items():
        if figures["cached_share"] < 0.9:
            raise Failure(f"{name} kept only {figures['cached_share']:.1%} of the entries")
    return {"entries": entries, "peers": peers, "echo": echo, **measure_overheads(lab)}


def goals(result: Result) -> list[Goal]:
    ours = result["peers"]["larder"]
    others = {name: figures for name, figures in result["peers"].items() if name != "larder"}
    best_user = min(others, key=lambda name: others[name]["hit_user_us"])
    best_hit = min(others, key=lambda name: median(others[name]["hit_cpu_us"]))
    best_miss = min(MISS_PEERS, key=lambda name: median(others[name]["miss_cpu_us"]))
    return [
        Goal(f"User CPU a hit, against the best resolver ({best_user})",
             ours["hit_user_us"] / others[best_user]["hit_user_us"], "{:.2f} ×", at_most=1 / 3),
        Goal("All CPU a hit, against the echo",
             median_ratio(ours["hit_cpu_us"], result["echo"]["hit_cpu_us"]), "{:.2f} ×", at_most=1.25),
        Goal(f"All CPU a hit, against the best resolver ({best_hit})",
             median_ratio(ours["hit_cpu_us"], others[best_hit]["hit_cpu_us"]), "{:.2f} ×", at_most=0.75),
        Goal(f"All CPU a miss, larderd included, against the best of dnsmasq, Unbound and Knot ({best_miss})",
             median_ratio(ours["miss_cpu_us"], others[best_miss]["miss_cpu_us"]), "{:.2f} ×", at_most=0.8),
        Goal("A worker's private memory", result["worker_bytes"] / 1e6, "{:.1f} MB", at_most=8),
        Goal("An idle larderd's CPU", result["idle_cpu_share"], "{:.2%}", at_most=0.005),
    ]


def speed_cells(figures: Result) -> list[str]:
    return [f"{figures['hit_user_us']:.2f}", f"{median(figures['hit_cpu_us']):.2f}", f"{figures['hits_a_second']:,.0f}",
            f"{figures['p50_us']:.0f}, {figures['p99_us']:.0f}",
            f"{figures['loaded_p50_us']:,.0f}, {figures['loaded_p99_us']:,.0f}"]


def report(result: Result) -> Report:
    peers = result["peers"]
    costs = table(
        ["", "Bytes an entry", "CPU µs a miss", "Entries kept", "Hits after kill -9"],
        ([name, f"{figures['bytes_an_entry']:,.0f}", f"{median(figures['miss_cpu_us']):.1f}",
          f"{figures['cached_share']:.1%}", f"{figures['hits_after_restart']:.0%}"] for name, figures in peers.items()))
    with_echo = {**peers, Echo.name: result["echo"]}
    speeds = table(
        ["", "User CPU µs a hit", "All CPU µs a hit", "Hits a second", "p50, p99 µs: alone", "Among 100"],
        ([name, *speed_cells(figures)] for name, figures in with_echo.items()))
    memory = {name: figures["bytes_an_entry"] for name, figures in peers.items()}
    cpu = {name: median(figures["hit_cpu_us"]) for name, figures in with_echo.items()}
    return Report(
        {"resolvers": f"{costs}\n\n{speeds}"}, goals(result),
        {"resolvers": [Bars("Bytes an entry", memory), Bars("CPU µs a hit over UDP", cpu, "{:.1f}")]},
        [HeadlineRow(6, "Hits after `kill -9` of every process",
                     {name: figures["hits_after_restart"] for name, figures in peers.items()}, "{:.0%}")])


SECTION = Section("resolvers", "memory, CPU, latency and restarts, beside six resolvers", measure, report)
