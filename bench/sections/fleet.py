"""Hosts that share answers through one redis-server: upstream queries, warming, a miss's latency, and purges."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import Sequence

from bench.caches import Cache
from bench.harness import CORES, LAST_CORE, MIB, Lab, Result, interleave
from bench.lab import peers, resp
from bench.lab.environment import Failure
from bench.lab.network import free_port, http_get
from bench.lab.process import Argv
from bench.network import Trace, Upstream, send_load
from bench.peers import Larder, Setup
from bench.process import Figures
from bench.report import Goal, Report, Section, table
from bench.resolver import Resolver

HOSTS = 3
CACHE_BYTES = 32 * MIB
LONE_MISSES = 1000


class Valkey:
    def __init__(self, lab: Lab) -> None:
        self.port = free_port()
        self.process = lab.start(*peers.valkey(lab.folder(), self.port), cores=LAST_CORE, ready=peers.VALKEY_READY)

    def info(self, *fields: str) -> int:
        """Returns the sum of these fields of INFO."""
        lines = (line.partition(":") for line in resp.call(self.port, "INFO").decode().splitlines())
        return sum(int(value) for field, _, value in lines if field in fields)


class FleetLarder(Larder):
    """A larder-resolver that uses Valkey, with every other fleet setting at its default."""

    def __init__(self, valkey: Valkey) -> None:
        super().__init__()
        self.valkey = valkey
        self.metrics_port = free_port()

    def commands(self, setup: Setup) -> list[Argv]:
        larderd, resolver = super().commands(setup)
        return [larderd, [*resolver, "--valkey", f"127.0.0.1:{self.valkey.port}",
                          "--metrics", f"127.0.0.1:{self.metrics_port}"]]


class Host(Resolver):
    def __init__(self, lab: Lab, valkey: Valkey, upstream: Upstream, cache_bytes: int = CACHE_BYTES) -> None:
        self.larder = FleetLarder(valkey)
        super().__init__(lab, self.larder, cache_bytes, upstream)
        self.directory = self.setup.folder / "cache"

    def metric(self, name: str) -> float:
        lines = http_get(self.larder.metrics_port, "/metrics")[1].splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"larder_resolver_{name} "))


def split_load(lab: Lab, hosts: Sequence[Resolver], trace: Trace, queries: int) -> int:
    """Each host gets an equal part of the trace, all at once. Returns the queries that reached their one upstream."""
    each, before = queries // len(hosts), hosts[0].upstream.count()
    with ThreadPoolExecutor(len(hosts)) as pool:
        list(pool.map(lambda n: send_load(lab, hosts[n].setup.port, trace, queries=each, first_step=n * each),
                      range(len(hosts))))
    return hosts[0].upstream.count() - before


def time_purge(lab: Lab, hosts: Sequence[Host], *target: str) -> Figures:
    """Returns the seconds from the start of the command until the last host has applied it, the entries that the first
    host lost, and whether every host stayed on Valkey. The command has no cache of its own."""
    def matches(host: Host) -> int:
        found = lab.run("larder", "--dir", host.directory, "purge", "--dry-run", *target, "--json")
        return int(json.loads(found)["entries"])

    def has_applied(host: Host) -> bool:
        valkey_up.append(host.metric("valkey_up"))
        return host.metric("fleet_purges_total") > applied

    entries = list(map(matches, hosts))
    if not all(entries):
        raise Failure(f"some host has nothing to purge for {' '.join(target)}")
    valkey_up: list[float] = []
    applied, started_at = hosts[0].metric("fleet_purges_total"), time.monotonic()
    command = lab.start("larder", "purge", "--fleet", *target, "--dir", lab.folder(),
                        "--valkey", f"127.0.0.1:{hosts[0].larder.valkey.port}")
    for host in hosts:
        host.processes[-1].wait_until(partial(has_applied, host), "to apply the purge", interval=0.02)
    seconds = time.monotonic() - started_at
    if command.wait() != 0 or any(map(matches, hosts)):
        raise command.failure(f"left some of {' '.join(target)}")
    return {"seconds": seconds, "entries": entries[0], "stayed_on_valkey": all(valkey_up)}


def measure_sharing(lab: Lab, upstream: Upstream) -> Result:
    trace, queries = Trace("zipf", lab.pick(100_000, 30_000)), lab.pick(210_000, 60_000)
    result: Result = {"names": trace.names, "queries": queries}
    for name, count in ("single", 1), ("apart", HOSTS):
        with lab.scope():
            result[name] = split_load(lab, [Resolver(lab, Larder(), CACHE_BYTES, upstream) for _ in range(count)],
                                      trace, queries)
    valkey = Valkey(lab)
    hosts = [Host(lab, valkey, upstream) for _ in range(HOSTS)]
    empty_bytes, cpu_before = valkey.info("used_memory"), valkey.process.cpu()
    result["fleet"] = split_load(lab, hosts, trace, queries)
    cpu = (valkey.process.cpu() - cpu_before).total
    result["pipelined_cpu_us"] = 1e6 * cpu / valkey.info("keyspace_hits", "keyspace_misses")
    result["keys"] = resp.call(valkey.port, "DBSIZE")
    result["bytes_a_key"] = (valkey.info("used_memory") - empty_bytes) / result["keys"]

    lab.say("  a new host, and purges")
    hosts.append(Host(lab, valkey, upstream))
    result["newcomer"] = split_load(lab, hosts[-1:], trace, queries)
    result["newcomer_hits"] = hosts[-1].metric('valkey_lookups_total{result="hit"}')

    for host in hosts:
        host.move_to(CORES)
    result["purge_seconds"] = [time_purge(lab, hosts, "--subtree", zone)["seconds"] for zone in ("org", "net", "com")]
    if hosts[0].load(Trace("sequence", 1000), queries=1000).upstream_queries != 1000:
        raise Failure("a purged answer came back")
    return result


def measure_misses(lab: Lab, upstream: Upstream) -> Result:
    """Sends one query at a time, so that nothing is pipelined. That is the worst case for Valkey's CPU."""
    up, gone, stopped = Valkey(lab), Valkey(lab), Valkey(lab)
    hosts = {name: Host(lab, valkey, upstream)
             for name, valkey in {"absent": up, "present": up, "gone": gone, "stopped": stopped}.items()}
    steps = dict.fromkeys(["without", *hosts], 0)

    def ask(name: str, resolver: Resolver) -> Figures:
        traffic = "total_net_input_bytes", "total_net_output_bytes"
        bytes_before, cpu_before = up.info(*traffic), up.process.cpu()
        # "present" asks for what "absent" did in the round before.
        first = steps[name] + (LONE_MISSES if name == "absent" else 0)
        done = resolver.load(Trace("sequence", 1_000_000), queries=LONE_MISSES, first_step=first, outstanding=1)
        cpu = (up.process.cpu() - cpu_before).total
        steps[name] += LONE_MISSES
        if abs(done.upstream_queries - (0 if name == "present" else LONE_MISSES)) > LONE_MISSES / 100:
            raise Failure(f"with the answer or Valkey {name}, {done.upstream_queries} queries went upstream")
        return {"p50_us": done.load["p50_us"], "p99_us": done.load["p99_us"], "valkey_cpu_us": 1e6 * cpu / LONE_MISSES,
                "valkey_bytes": (up.info(*traffic) - bytes_before) / LONE_MISSES}

    hosts["absent"].load(Trace("sequence", LONE_MISSES), queries=LONE_MISSES)
    gone.process.kill()
    stopped.process.pause()
    first = hosts["stopped"].load(Trace("sequence", 3, first=2_000_000), queries=3, outstanding=1)
    resolvers = {"without": Resolver(lab, Larder(), CACHE_BYTES, upstream), **hosts}
    rounds = interleave(lab.pick(5, 3), {name: partial(ask, name, one) for name, one in resolvers.items()})
    medians = {name: {key: median(done[key] for done in all_done) for key in all_done[0]}
               for name, all_done in rounds.items()}
    return {"misses": medians, "before_breaker_us": first.load["p50_us"]}


def measure_large_purges(lab: Lab, upstream: Upstream) -> Result:
    """On one large host, times three purges of names, three of subtrees, and one of a quarter of the entries."""
    entries = lab.pick(20_000_000, 1_000_000)
    host = Host(lab, Valkey(lab), upstream, entries * Larder.room_per_entry)
    host.move_to(CORES)
    with lab.scope():
        Cache(lab, "larder", "--path", host.directory, cores=CORES).fill(entries)
    held = json.loads(lab.run("larder", "--dir", host.directory, "stats", "--json"))["entries"]
    if held < entries:
        raise Failure(f"the host holds {held} of {entries} entries")
    host.processes[-1].wait_until(lambda: host.metric("valkey_up"), "to reach Valkey")

    names = [json.loads(lab.run("larder-bench", "name", entries * n // 7))["name"] for n in range(1, 7)]
    domains = [".".join(name.rstrip(".").split(".")[-2:]) for name in names[3:]]
    return {"entries": entries, "purges": {
        "name": [time_purge(lab, [host], name) for name in names[:3]],
        "subtree": [time_purge(lab, [host], "--subtree", domain) for domain in domains],
        "top_level": [time_purge(lab, [host], "--subtree", "org")],
    }}


def measure(lab: Lab) -> Result:
    upstream = Upstream(lab)
    with lab.scope():
        sharing = measure_sharing(lab, upstream)
    lab.say("  purges of a large arena")
    with lab.scope():
        large = measure_large_purges(lab, upstream)
    lab.say("  the latency of a miss")
    return {**sharing, "large": large, **measure_misses(lab, upstream)}


def sizing(result: Result) -> str:
    hosts, workers, misses_a_host, answers, polls_a_host = 1000, 8, 1000, 100_000_000, 5
    found, absent = result["misses"]["present"], result["misses"]["absent"]
    lookups = hosts * misses_a_host
    least_us, most_us = result["pipelined_cpu_us"], (found["valkey_cpu_us"] + absent["valkey_cpu_us"]) / 2
    least_cores, most_cores = lookups * least_us / 1e6, lookups * most_us / 1e6
    gigabits = lookups * (found["valkey_bytes"] + absent["valkey_bytes"]) / 2 * 8 / 1e9
    return table(["", "From", "Estimate"], [
        ["Lookups", f"{hosts:,} hosts × {misses_a_host:,} local misses a second, half of them found",
         f"{lookups:,} a second"],
        ["Valkey's CPU", f"A lookup and its share of the writes: {least_us:.1f} µs pipelined, {most_us:.0f} µs alone",
         f"{least_cores:.0f} to {most_cores:.0f} cores"],
        ["Primaries", "One core each, half busy",
         f"{math.ceil(2 * least_cores)} to {math.ceil(2 * most_cores)}, each with a replica"],
        ["Memory", f"{answers:,} answers × {result['bytes_a_key']:.0f} bytes",
         f"{answers * result['bytes_a_key'] / 1e9:.0f} GB, and as much for replicas"],
        ["Traffic", f"{found['valkey_bytes']:.0f} and {absent['valkey_bytes']:.0f} bytes, before TCP and TLS",
         f"{gigabits:.1f} Gbit/s"],
        ["Connections", f"{workers} workers and a follower on each host", f"{hosts * (workers + 1):,} to each primary"],
        ["Polls for purges", f"{polls_a_host} a second from each host, each taken to cost a lookup",
         f"{hosts * polls_a_host * found['valkey_cpu_us'] / 1e6:.0%} of one primary's core"],
    ], text_columns=2)


def report_large_purges(large: Result) -> tuple[str, list[Goal]]:
    size = f"{large['entries'] / 1e6:g}M entries"
    kinds = {"name": "a name", "subtree": "a subtree", "top_level": "a top-level domain"}
    purges = {what: large["purges"][kind] for kind, what in kinds.items()}
    slowest = {what: max(one["seconds"] for one in runs) for what, runs in purges.items()}
    figures = table(
        [f"A fleet purge of a host with {size}", "Entries purged", "Slowest, in seconds", "Stayed on Valkey"],
        ([what.capitalize(), f"{max(one['entries'] for one in runs):,}", f"{slowest[what]:.2f}",
          "yes" if all(one["stayed_on_valkey"] for one in runs) else "**no**"] for what, runs in purges.items()))
    dropped = sum(not one["stayed_on_valkey"] for runs in purges.values() for one in runs)
    goals = [Goal(f"A fleet purge of {what} is applied to {size}", seconds, "{:.2f} s", at_most=1)
             for what, seconds in slowest.items()]
    return figures, [*goals, Goal("Those purges that took the host off Valkey", dropped, "{:,.0f}", at_most=0)]


def report(result: Result) -> Report:
    single, misses = result["single"], result["misses"]
    sharing = table(
        [f"{result['queries']:,} queries for {result['names']:,} names", "Upstream queries", "Against one host"],
        ([what, f"{result[key]:,}", f"{result[key] / single:.3f} ×"] for key, what in {
            "single": "One host sees them all", "apart": "Three hosts, each alone", "fleet": "Three hosts and Valkey",
            "newcomer": f"Then a new host sees them all, and takes {result['newcomer_hits']:,.0f} answers from Valkey",
        }.items()))
    latency = table(
        ["A local miss", "p50 µs", "p99 µs", "Added at p50"],
        ([what, f"{misses[key]['p50_us']:.0f}", f"{misses[key]['p99_us']:.0f}",
          f"{misses[key]['p50_us'] - misses['without']['p50_us']:+.0f}"] for key, what in {
            "without": "With no Valkey", "present": "Valkey has the answer", "absent": "Valkey lacks it",
            "gone": "Valkey is killed", "stopped": "Valkey is stopped, and the breaker open"}.items()))
    purges = ", ".join(f"{seconds:.2f}" for seconds in result["purge_seconds"])
    remarks = (f"Until the breaker opened, a stopped Valkey made a miss take "
               f"{result['before_breaker_us'] / 1000:.0f} ms. "
               f"Three purges, which together covered the {result['keys']:,} keys in Valkey, had reached all four "
               f"hosts after {purges} s.")
    goals = [
        Goal("Upstream queries of three hosts with Valkey, against one host", result["fleet"] / single, "{:.3f} ×",
             at_most=1.1),
        Goal("A new host's upstream queries for what the fleet holds", result["newcomer"], "{:,.0f}", at_most=0),
        Goal("A purge reaches every host", max(result["purge_seconds"]), "{:.2f} s", at_most=1),
    ]
    large, more_goals = report_large_purges(result["large"])
    parts = [sharing, latency, remarks, large]
    goals += more_goals
    return Report({"fleet": "\n\n".join(parts), "fleet-size": sizing(result)}, goals, pages={"fleet-size": "fleet.md"})


SECTION = Section("fleet", "upstream queries, latency and purges of hosts that share a Valkey", measure, report)
