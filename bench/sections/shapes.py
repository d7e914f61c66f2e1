"""What aliases and denials add to the time of a hit."""

from functools import partial
from statistics import median

from bench.caches import Arena, Cache, fill_all
from bench.harness import MIB, Lab, Result, interleave, median_ratio
from bench.report import Goal, Report, Section, table

PLAIN = "two-addresses"
TITLES = {PLAIN: "Two addresses", "two-aliases": "Two aliases, then two addresses", "denial": "NXDOMAIN with an SOA"}
MODES = ["singly", "batched"]


def measure(lab: Lab) -> Result:
    entries = lab.pick(1_000_000, 500_000)
    # An answer behind two aliases is larger than one of the reference workload, which the arenas are sized for.
    arenas = {shape: Arena(lab, entries, spare_bytes=32 * MIB) for shape in TITLES}
    caches = {shape: Cache(lab, "larder", "--path", arena.directory, "--shape", shape)
              for shape, arena in arenas.items()}
    fill_all(caches.values(), entries)
    times = interleave(lab.pick(15, 5), {f"{shape} {mode}": partial(cache.look_up, mode)
                                         for mode in MODES for shape, cache in caches.items()})
    return {"entries": entries,
            "shapes": {shape: {f"{mode}_ns": times[f"{shape} {mode}"] for mode in MODES} for shape in TITLES}}


def report(result: Result) -> Report:
    shapes = result["shapes"]

    def against_plain(shape: str, mode: str) -> float:
        return median_ratio(shapes[shape][f"{mode}_ns"], shapes[PLAIN][f"{mode}_ns"])

    def cells(shape: str, mode: str) -> list[str]:
        return [f"{median(shapes[shape][f'{mode}_ns']):.0f}", f"{against_plain(shape, mode):.2f} ×"]

    figures = table(
        [f"{result['entries'] / 1e6:g}M entries of each", "ns singly", "Against two addresses", "ns batched",
         "Against two addresses"],
        ([title, *cells(shape, "singly"), *cells(shape, "batched")] for shape, title in TITLES.items()))
    return Report({"shapes": figures}, [
        Goal("Batched hit behind two aliases: time against two plain addresses",
             against_plain("two-aliases", "batched"), "{:.2f} ×", at_most=1.7),
        Goal("Batched hit for a denial: time against two plain addresses",
             against_plain("denial", "batched"), "{:.2f} ×", at_most=1.4)])


SECTION = Section("shapes", "hits behind aliases and for denials, beside plain ones", measure, report)
