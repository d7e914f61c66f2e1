"""Cloudflare's steps 0 to 5, with huge pages and without."""

from functools import partial
from statistics import median

from bench.caches import Arena, Cache, fill_all, layout, main_entries
from bench.harness import Lab, Result, interleave, median_ratio
from bench.report import Bars, Report, Section, table

ROUNDS = 5
PAGES = {"huge": True, "small": False}


def time_inserts(caches: dict[str, Cache], burst: int) -> Result:
    inserts = interleave(ROUNDS, {pages: partial(cache.insert, burst) for pages, cache in caches.items()})
    return {"allocations": median(done["allocations"] for done in inserts["huge"]),
            "inserts_a_second": {pages: median(done["per_second"] for done in inserts[pages]) for pages in PAGES}}


def measure_step(lab: Lab, step: int, entries: int, larder: Cache) -> Result:
    caches = {pages: layout(lab, step, entries, huge) for pages, huge in PAGES.items()}
    fill_all(caches.values(), entries)
    heap, resident = caches["small"].process.request("heap"), caches["small"].process.memory()
    times = interleave(ROUNDS, {name: partial(cache.look_up, "singly")
                                for name, cache in {**caches, "larder": larder}.items()})
    return {
        "counted_bytes": heap["live_bytes"] / entries,
        "resident_bytes": resident / entries,
        "full_table_bytes": (heap["live_bytes"] - heap["spare_table_bytes"]) / entries,
        "huge_page_share": caches["huge"].process.huge_page_share(),
        "ns": {pages: median(times[pages]) for pages in PAGES},
        "against_larder": median_ratio(times["huge"], times["larder"]),
        **time_inserts(caches, entries // 100),
    }


def measure(lab: Lab) -> Result:
    entries = main_entries(lab)
    arenas = {pages: Arena(lab, entries, huge) for pages, huge in PAGES.items()}
    ours = {pages: arena.client() for pages, arena in arenas.items()}
    fill_all(ours.values(), entries)
    rows = {}
    for step in range(6):
        lab.say(f"  step {step}")
        with lab.scope():
            rows[f"step {step}"] = measure_step(lab, step, entries, ours["huge"])

    times = interleave(ROUNDS, {pages: partial(cache.look_up, "singly") for pages, cache in ours.items()})
    resident = arenas["small"].larderd.memory() + ours["small"].process.memory()
    for cache in ours.values():
        cache.fill(entries // 2)
    rows["larder"] = {
        "counted_bytes": arenas["huge"].bytes / entries,
        "resident_bytes": resident / entries,
        "full_table_bytes": arenas["huge"].bytes / ours["huge"].survey(),
        "huge_page_share": ours["huge"].process.huge_page_share(),
        "ns": {pages: median(times[pages]) for pages in PAGES},
        "against_larder": 1,
        **time_inserts(ours, entries // 100),
    }
    return {"entries": entries, "layouts": rows}


def report(result: Result) -> Report:
    rows = result["layouts"]
    size = f"{result['entries'] / 1e6:g}M entries"
    memory = table(
        [size, "Bytes an entry: counted", "Resident", "Counted, when full", "Allocations an insert"],
        ([name, *(f"{row[key]:.0f}" for key in ("counted_bytes", "resident_bytes", "full_table_bytes")),
          f"{row['allocations']:.1f}"] for name, row in rows.items()))
    speed = table(
        [size, "ns a lookup: huge pages", "Small pages", "Time against larder, huge pages",
         "Inserts a second: huge pages", "Small pages", "Share that was huge"],
        ([name, *(f"{row['ns'][pages]:.0f}" for pages in PAGES), f"{row['against_larder']:.2f} ×",
          *(f"{row['inserts_a_second'][pages]:,.0f}" for pages in PAGES), f"{row['huge_page_share']:.0%}"]
         for name, row in rows.items()))
    return Report({"layouts": f"{memory}\n\n{speed}"}, [], {"layouts": [
        Bars("Bytes an entry, when full", {name: row["full_table_bytes"] for name, row in rows.items()}),
        Bars(f"ns a single lookup, {size}", {name: row["ns"]["huge"] for name, row in rows.items()})]})


SECTION = Section("layouts", "memory and speed of Cloudflare's steps 0 to 5", measure, report)
