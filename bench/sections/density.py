"""How much an arena holds. These run the server's store in one process, on a simulated clock."""

import os
from pathlib import Path

from bench.harness import MIB, Lab, Result, in_parallel
from bench.report import Goal, Report, Section, table

QUERY_RATES = [1_000, 10_000]
CLOUDFLARE_BYTES = {"Cloudflare's step 0, as published": 953, "Cloudflare's step 5, as published": 420}
FLEET_ENTRIES = 250e9


def measure_real(lab: Lab) -> Result | None:
    data = os.environ.get("LARDER_TEST_DATA")
    if not data:
        lab.say("  skipping real responses: set LARDER_TEST_DATA to a folder with responses.bin")
        return None
    path = Path(data) / "responses.bin"
    return {"all": lab.measure("real", path), "from resolvers": lab.measure("real", path, "--recursive")}


def measure(lab: Lab) -> Result:
    cases = [(shape, size) for shape in ("reference", "small") for size in lab.pick(["64M", "256M", "1G"], ["64M"])]
    fills = in_parallel(lambda case: lab.measure("fill", "--shape", case[0], "--size", case[1]), cases)
    lab.say("  churn")
    churn = in_parallel(lambda rate: lab.measure("churn", "--rate", rate), lab.pick(QUERY_RATES, QUERY_RATES[:1]))
    return {"fills": [{"shape": shape, **fill} for (shape, _), fill in zip(cases, fills)],
            "churn": [{"rate": rate, **run} for rate, run in zip(QUERY_RATES, churn)],
            "real": measure_real(lab)}


def each(fill: Result, part: str = "arena") -> float:
    return float(fill[f"{part}_bytes"] / fill["entries"])


def real_bytes(real: Result, reference: Result) -> float:
    """Returns an entry's bytes, with its share of an index that is as full as the reference workload leaves it."""
    return each(real, "blob") + each(reference, "index")


def fill_table(fills: list[Result]) -> str:
    return table(
        ["Workload", "Arena", "Entries at first eviction", "Bytes an entry", "Payload", "Entry", "Index", "The rest"],
        ([fill["shape"], f"{fill['arena_bytes'] // MIB:,} MiB", f"{fill['entries']:,}",
          *(f"{each(fill, part):.1f}" for part in ("arena", "payload", "blob", "index")),
          f"{each(fill) - each(fill, 'blob') - each(fill, 'index'):.1f}"] for fill in fills))


def real_table(real: Result | None, reference: Result) -> str:
    if real is None:
        return "Real responses were not measured: `LARDER_TEST_DATA` was not set."
    return table(
        ["Real responses", "Cacheable", "Bytes on the wire", "Entry and index", "Ratio"],
        ([name, f"{some['entries']}", f"{each(some, 'wire'):.1f}", f"{real_bytes(some, reference):.1f}",
          f"{real_bytes(some, reference) / each(some, 'wire'):.2f}"] for name, some in real.items()))


def churn_table(runs: list[Result]) -> str:
    return table(
        ["Queries a simulated second", "Simulated hours", "Live", "Expired", "Index", "Dead or free", "Hits"],
        ([f"{run['rate']:,}", f"{run['seconds'] / 3600:.1f}",
          *(f"{run[f'{part}_share']:.1%}" for part in ("live", "expired", "index")),
          f"{1 - run['live_share'] - run['expired_share'] - run['index_share']:.1%}", f"{run['hit_ratio']:.1%}"]
         for run in runs))


def sizing_table(costs: dict[str, float]) -> str:
    return table(["Answers like", "Bytes an entry", "Entries in 256 MiB", "`--size` for a million"],
                 ([name, f"{cost:.0f}", f"{256 * MIB / cost / 1e6:.1f} million", f"{cost * 1e6 / MIB + 0.5:.0f}M"]
                  for name, cost in costs.items()))


def fleet_table(costs: dict[str, float]) -> str:
    return table(["", "Bytes an entry", "250 billion entries"],
                 ([name, f"{cost:.0f}", f"{cost * FLEET_ENTRIES / 1e12:.0f} TB"] for name, cost in costs.items()))


def report(result: Result) -> Report:
    fills, real = result["fills"], result["real"]
    reference, small = (max((fill for fill in fills if fill["shape"] == shape), key=each)
                        for shape in ("reference", "small"))
    live_share = min(run["live_share"] for run in result["churn"])
    churned = each(reference, "blob") / live_share
    costs = {"One A record": each(small), "The reference workload": each(reference),
             "The same, with short TTLs (unexpired entries only)": churned}
    goals = [
        Goal("Arena bytes an entry at first eviction, reference workload", each(reference), "{:.1f}", at_most=130),
        Goal("The same, against the payload", each(reference) / each(reference, "payload"), "{:.3f} ×", at_most=1.2),
        Goal("Small entries: bytes beyond the payload", each(small) - each(small, "payload"), "{:.1f}", at_most=22)]
    if real:
        costs["Real answers from resolvers"] = real_bytes(real["from resolvers"], reference)
        goals.append(Goal("Real responses, entry and index slot, against their size on the wire",
                          real_bytes(real["all"], reference) / each(real["all"], "wire"), "{:.2f} ×", at_most=0.8))
    goals.append(Goal("Live share of the arena under churn, at the worst rate", live_share, "{:.1%}", at_least=0.8))
    fleet = {**CLOUDFLARE_BYTES, "larder, full": each(reference), "larder, counting only unexpired entries": churned}
    return Report({"density": f"{fill_table(fills)}\n\n{real_table(real, reference)}",
                   "churn": churn_table(result["churn"]), "sizing": sizing_table(costs), "scale": fleet_table(fleet)},
                  goals)


SECTION = Section("density", "bytes an entry, and the live share under churn", measure, report)
