"""Whether lookups stay as fast in an arena that has long been in use, or is being written."""

from functools import partial
from statistics import median

from bench.caches import BUSY_RATE, Arena, look_up_beside, main_entries
from bench.harness import LAST_CORE, Lab, Result, interleave, median_ratio
from bench.report import Goal, Report, Section, table

TURNOVERS = 20


def measure(lab: Lab) -> Result:
    entries = main_entries(lab)
    written = Arena(lab, entries)
    fresh, churned, busy = Arena(lab, entries).client(), Arena(lab, entries).client(), written.client()
    writer = written.client(LAST_CORE)
    fresh.fill(entries)
    busy.fill(entries * 11 // 10)
    lab.say(f"  {TURNOVERS} turnovers")
    churned.turn_over(written.room, TURNOVERS)
    fresh.survey()
    churned.survey()

    def beside_the_writer(rates: list[float]) -> float:
        busy.survey()  # The last round's inserts have evicted some.
        done = look_up_beside(writer, busy.stored, 1 << 32, [busy])
        rates.append(done["inserts_a_second"])
        return done["ns"]

    rates: list[float] = []
    times = interleave(lab.pick(9, 3), {"fresh_ns": partial(fresh.look_up, "singly"),
                                        "churned_ns": partial(churned.look_up, "singly"),
                                        "busy_ns": partial(beside_the_writer, rates)})
    return {"entries": entries, "inserts_a_second": median(rates), **times}


def report(result: Result) -> Report:
    states = {"Fresh and quiet": result["fresh_ns"], f"After {TURNOVERS} turnovers": result["churned_ns"],
              f"Beside {BUSY_RATE:,} evicting inserts a second": result["busy_ns"]}
    ratios = {state: median_ratio(times, result["fresh_ns"]) for state, times in states.items()}
    figures = table([f"{result['entries'] / 1e6:g}M entries", "ns singly", "Against fresh"],
                    ([state, f"{median(times):.0f}", f"{ratios[state]:.2f} ×"] for state, times in states.items()))
    goals = [Goal(f"Single lookup {state.lower()}: time against fresh and quiet", ratio, "{:.2f} ×", at_most=1.15)
             for state, ratio in list(ratios.items())[1:]]
    rate = Goal("The rate that the writer kept up", result["inserts_a_second"], "{:,.0f}", at_least=0.95 * BUSY_RATE)
    return Report({"steady": figures}, goals if rate.met else [*goals, rate])


SECTION = Section("steady", "lookups after 20 turnovers, and beside a busy writer", measure, report)
