"""Lookups from 100,000 entries to 50 million, where the arena is past 4 GiB."""

from functools import partial
from statistics import median

from bench.caches import Arena, fill_all, look_up_beside, look_up_together
from bench.harness import CORES, LAST_CORE, MIB, Lab, Result, interleave
from bench.report import Report, Section, table

# This maps each number of entries to the turnovers that there is time for. A turnover replaces every entry.
SIZES = {100_000: 20, 1_000_000: 20, 10_000_000: 1, 50_000_000: 1}
SHORT_SIZES = {100_000: 20, 1_000_000: 2}
SPARE_BYTES = 8 * MIB  # With this much to spare, the writer's refreshes evict nothing.


def measure_size(lab: Lab, entries: int, turnovers: int) -> Result:
    arena = Arena(lab, entries, spare_bytes=SPARE_BYTES)
    readers = [arena.client([core]) for core in CORES]
    reader, writer = readers[0], arena.client(LAST_CORE)
    with lab.scope():
        on_small_pages = Arena(lab, entries, huge_pages=False, spare_bytes=SPARE_BYTES)
        small = on_small_pages.client()
        on_small_pages.larderd.move_to(CORES)  # This larderd is never timed.
        fill_all([reader, small], entries)
        for other in readers[1:]:
            other.choose_among(entries)
        quiet = interleave(3, {"singly_ns": partial(reader.look_up, "singly"),
                               "batched_ns": partial(reader.look_up, "batched"),
                               "small_pages_singly_ns": partial(small.look_up, "singly"),
                               "small_pages_batched_ns": partial(small.look_up, "batched"),
                               "all_readers_ns": partial(look_up_together, readers)})
    busy = interleave(3, {"busy": partial(look_up_beside, writer, 0, entries, [reader]),
                          "all_readers_busy": partial(look_up_beside, writer, 0, entries, readers)})
    reader.turn_over(arena.room, turnovers)
    reader.survey()
    return {
        "entries": entries, "arena_bytes": arena.bytes, "turnovers": turnovers,
        "huge_page_share": reader.process.huge_page_share(),
        **{key: median(times) for key, times in quiet.items()},
        **{f"{name}_{key}": median(done[key] for done in rounds) for name, rounds in busy.items() for key in rounds[0]},
        "churned_ns": median(reader.look_up("singly") for _ in range(3)),
    }


def measure(lab: Lab) -> Result:
    sizes = []
    for entries, turnovers in lab.pick(SIZES, SHORT_SIZES).items():
        lab.say(f"  {entries:,} entries")
        with lab.scope():
            sizes.append(measure_size(lab, entries, turnovers))
    return {"readers": len(CORES), "sizes": sizes}


def report(result: Result) -> Report:
    sizes = {f"{size['entries']:,}": size for size in result["sizes"]}
    times = table(
        ["Entries", "Arena", "ns singly", "Small pages", "ns batched", "Small pages", "Singly, churned (turnovers)"],
        ([name, f"{size['arena_bytes'] // MIB:,} MiB",
          *(f"{size[f'{pages}{mode}_ns']:.0f}" for mode in ("singly", "batched") for pages in ("", "small_pages_")),
          f"{size['churned_ns']:.0f} ({size['turnovers']})"] for name, size in sizes.items()))

    def busy(size: Result, name: str) -> str:
        return f"{1e3 / size[f'{name}_ns']:.1f} ({size[f'{name}_inserts_a_second'] / 1e6:.2f})"

    rates = table(
        ["Millions of single lookups a second", "One reader", "With a writer (its rate)",
         f"{result['readers']} readers", "With a writer (its rate)"],
        ([f"{name} entries", f"{1e3 / size['singly_ns']:.1f}", busy(size, "busy"),
          f"{1e3 / size['all_readers_ns']:.1f}", busy(size, "all_readers_busy")] for name, size in sizes.items()))
    return Report({"growth": f"{times}\n\n{rates}"}, [])


SECTION = Section("growth", "100,000 to 50M entries; readers, a writer, page sizes, churn", measure, report)
