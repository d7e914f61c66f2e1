"""How well eviction copes with shifts and floods. This runs the server's store on a simulated clock."""

from bench.harness import Lab, Result, in_parallel
from bench.report import Goal, Report, Section, table

SIZE = "16M"
PATTERNS = {
    "steady": "Steady",
    "one-time": "With 30% one-time names",
    "expiring": "With the churn workload's TTLs",
    "rare-shifts": "All names replaced every 15 arenas",
    "shifts": "All names replaced every 5 arenas",
    "drift": "Names start popular, and sink",
    "new-sets": "Half an arena in turn, replaced every 5 arenas",
    "loop": "A loop over 1.25 arenas",
    "flood": "Floods that come and go",
    "retries": "A flood with retries at once",
    "late-retries": "A flood with late retries",
}


def measure(lab: Lab) -> Result:
    names = lab.pick(list(PATTERNS), ["steady", "shifts"])
    runs = in_parallel(lambda name: lab.measure("pattern", name, "--size", SIZE), names)
    return {"patterns": dict(zip(names, runs)), **lab.measure("learn", "--size", SIZE)}


def report(result: Result) -> Report:
    runs = result["patterns"]
    behind = {name: 100 * (max(run["lru"], run["s3_fifo"]) - run["larder"]) for name, run in runs.items()}
    errors = {name: 100 * abs(run["estimated_at_twice"] - run["at_twice"]) for name, run in runs.items()}
    policies = table(
        ["Hits", "larder", "LRU", "S3-FIFO", "Unbounded", "Points against the better of the two"],
        ([PATTERNS[name], *(f"{run[key]:.1%}" for key in ("larder", "lru", "s3_fifo", "unbounded")),
          f"{-behind[name]:+.1f}"] for name, run in runs.items()))
    estimates = table(
        ["Hits", "At half the size", "Estimated", "At twice the size", "Estimated"],
        ([PATTERNS[name], *(f"{run[key]:.1%}" for key in ("at_half", "estimated_at_half", "at_twice",
                                                          "estimated_at_twice"))] for name, run in runs.items()))
    return Report({"eviction": policies, "estimates": estimates}, [
        Goal("Hits on a new set, from its fourth pass", result["from_fourth_pass"], "{:.0%}", at_least=0.9),
        Goal("Hot set left after a flood of ten arenas, asked once", result["left_after_once"], "{:.0%}",
             at_least=0.95),
        Goal("The same, asked twice", result["left_after_twice"], "{:.0%}", at_least=0.95),
        Goal("Points of hit ratio below the better of LRU and S3-FIFO, on the worst pattern", max(behind.values()),
             "{:.1f}", at_most=1),
        Goal("Points between the estimated and the true hit ratio at twice the size, on the worst pattern",
             max(errors.values()), "{:.1f}", at_most=2)])


SECTION = Section("eviction", "shifts and floods, beside models of LRU and S3-FIFO", measure, report)
