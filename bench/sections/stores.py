"""LMDB, Redis and memcached, each holding step 5's bytes."""

from functools import partial
from statistics import median

from bench.caches import Arena, Cache, fill_all, main_entries
from bench.harness import FIRST_CORE, LAST_CORE, Lab, Result, interleave, median_ratio
from bench.lab import peers
from bench.process import MeasuredProcess
from bench.report import Goal, Report, Section, table

MODES = ["singly", "batched"]


def start_servers(lab: Lab, entries: int) -> tuple[dict[str, MeasuredProcess], dict[str, Cache]]:
    redis, memcached = lab.folder() / "socket", lab.folder() / "socket"
    servers = {
        "Redis": lab.start(*peers.valkey(redis.parent, 0, "--unixsocket", redis), ready=peers.VALKEY_READY),
        "memcached": lab.start("memcached", "--unix-socket", memcached, "--user", "root", "--threads", 1,
                               "--memory-limit", 64 + entries // 2000)}
    servers["memcached"].wait_until(memcached.exists, "to listen")
    return servers, {"Redis": Cache(lab, "redis", "--path", redis),
                     "memcached": Cache(lab, "memcached", "--path", memcached)}


def look_up(cache: Cache, mode: str, server: MeasuredProcess | None) -> float:
    """A server is tried on its client's core and on another, and the better counts."""
    if server is None:
        return cache.look_up(mode)
    times = []
    for cores in (FIRST_CORE, LAST_CORE):
        server.move_to(cores)
        times.append(cache.look_up(mode))
    return min(times)


def measure(lab: Lab) -> Result:
    entries = main_entries(lab)
    arena = Arena(lab, entries)
    lmdb_file = lab.folder() / "lmdb"
    servers, clients = start_servers(lab, entries)
    bare = {name: server.memory() for name, server in servers.items()}
    lmdb = Cache(lab, "lmdb", "--path", lmdb_file, "--capacity", entries)
    caches = {"larder": arena.client(), "LMDB": lmdb, **clients}
    fill_all(caches.values(), entries)
    memory = {"larder": arena.bytes, "LMDB": lmdb_file.stat().st_blocks * 512,
              **{name: server.memory() - bare[name] for name, server in servers.items()}}
    times = interleave(lab.pick(5, 3), {f"{name} {mode}": partial(look_up, cache, mode, servers.get(name))
                                        for mode in MODES for name, cache in caches.items()})
    return {"entries": entries, "stores": {
        name: {"bytes_an_entry": memory[name] / entries, **{f"{mode}_ns": times[f"{name} {mode}"] for mode in MODES}}
        for name in caches}}


def report(result: Result) -> Report:
    stores = result["stores"]

    def speedup(name: str) -> float:
        return median_ratio(stores[name]["singly_ns"], stores["larder"]["singly_ns"])

    figures = table(
        [f"{result['entries'] / 1e6:g}M entries", "Bytes an entry", "ns singly", "ns batched"],
        ([name, f"{store['bytes_an_entry']:.0f}", *(f"{median(store[f'{mode}_ns']):,.0f}" for mode in MODES)]
         for name, store in stores.items()))
    return Report({"stores": figures},
                  [Goal("Single lookup: speed against LMDB", speedup("LMDB"), "{:.1f} ×", at_least=3),
                   Goal("Single lookup: speed against a Redis GET", speedup("Redis"), "{:.1f} ×", at_least=20)])


SECTION = Section("stores", "lookups and memory, beside LMDB, Redis and memcached", measure, report)
