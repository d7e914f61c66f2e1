"""larder against the best of Cloudflare's layouts, and against the memory's own latency."""

from functools import partial
from statistics import median

from bench.caches import MODES, ROUND_SECONDS, Arena, layout, main_entries
from bench.harness import FIRST_CORE, Lab, Result, interleave, median_ratio
from bench.report import Goal, Report, Section, table


def measure(lab: Lab) -> Result:
    entries = main_entries(lab)
    rounds, burst = lab.pick(9, 5), entries // 20
    arena = Arena(lab, entries)
    caches = {"larder": arena.client(), "step 5": layout(lab, 5, entries)}
    chase = lab.start("larder-bench", "chase", "--size", arena.bytes, cores=FIRST_CORE, interactive=True)
    for cache in caches.values():
        cache.fill(entries - 3 * burst)
    chase.request(ROUND_SECONDS)
    filling = interleave(3, {name: partial(cache.insert, burst) for name, cache in caches.items()})
    for cache in caches.values():
        cache.choose_among(entries)
    times = interleave(rounds, {
        **{f"{name} {mode}": partial(cache.look_up, mode) for mode in MODES for name, cache in caches.items()},
        "chase": lambda: chase.request(ROUND_SECONDS)["ns"]})

    for cache in caches.values():
        cache.fill(entries // 2)  # This gets past the first eviction, and past the copying of hot entries.
    server_cpu = arena.larderd.cpu()
    evicting = interleave(rounds, {name: partial(cache.insert, burst) for name, cache in caches.items()})
    return {
        "entries": entries,
        "dram_miss_ns": times["chase"],
        "chase_huge_page_share": chase.huge_page_share(),
        "larderd_ns_an_insert": 1e9 * (arena.larderd.cpu() - server_cpu).total / (rounds * burst),
        "caches": {name: {
            **{f"{mode}_ns": times[f"{name} {mode}"] for mode in MODES},
            "filling_a_second": [done["per_second"] for done in filling[name]],
            "evicting_a_second": [done["per_second"] for done in evicting[name]],
            "huge_page_share": cache.process.huge_page_share(),
        } for name, cache in caches.items()},
    }


def report(result: Result) -> Report:
    ours, theirs = result["caches"]["larder"], result["caches"]["step 5"]
    size = f"{result['entries'] / 1e6:g}M entries"
    two_misses = [2 * ns for ns in result["dram_miss_ns"]]
    figures = table(
        [size, "ns singly", "ns overlapped", "ns batched", "Inserts a second, filling", "Evicting", "On huge pages"],
        [*([name, *(f"{median(cache[f'{mode}_ns']):.0f}" for mode in MODES),
            f"{median(cache['filling_a_second']):,.0f}", f"{median(cache['evicting_a_second']):,.0f}",
            f"{cache['huge_page_share']:.0%}"] for name, cache in result["caches"].items()),
         ["Two dependent DRAM misses", f"{median(two_misses):.0f}", *[""] * 4,
          f"{result['chase_huge_page_share']:.0%}"]])
    note = (f"larder's inserts use two cores: the client encodes, and larderd takes "
            f"{result['larderd_ns_an_insert']:.0f} ns of CPU to apply each. Batch against batch, larder is "
            f"{median_ratio(theirs['batched_ns'], ours['batched_ns']):.1f} × as fast as step 5.")
    return Report(
        {"lookups": f"{figures}\n\n{note}"},
        [Goal(f"Single lookup at {size}: speed against step 5 on huge pages",
              median_ratio(theirs["singly_ns"], ours["singly_ns"]), "{:.2f} ×", at_least=1.4),
         Goal("Batched lookup: speed against the same single lookup in step 5",
              median_ratio(theirs["singly_ns"], ours["batched_ns"]), "{:.2f} ×", at_least=5),
         Goal("Single lookup: time against two dependent DRAM misses",
              median_ratio(ours["singly_ns"], two_misses), "{:.2f} ×", at_most=1.4),
         Goal("Inserts applied a second through the ring, evicting, against step 5",
              median_ratio(ours["evicting_a_second"], theirs["evicting_a_second"]), "{:.2f} ×", at_least=2)])


SECTION = Section("lookups", "lookups and inserts, beside step 5 and a DRAM miss", measure, report)
