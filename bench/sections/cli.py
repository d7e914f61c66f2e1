"""How long the commands that an operator types take on a large cache."""

import json
import time
from functools import partial
from statistics import median

from bench.caches import Arena
from bench.harness import Lab, Result, interleave
from bench.lab.environment import Failure
from bench.report import Goal, Report, Section, table


def measure(lab: Lab) -> Result:
    entries = lab.pick(10_000_000, 1_000_000)
    arena = Arena(lab, entries)
    client = arena.client()
    client.fill(entries)
    client.choose_among(entries)
    larder = partial(lab.run, "larder", "--dir", arena.directory)
    held = json.loads(larder("stats", "--json"))["entries"]
    if held != entries:
        raise Failure(f"larder stats shows {held} of {entries} entries")

    def seconds_for(*words: str) -> float:
        started_at = time.monotonic()
        larder(*words)
        return time.monotonic() - started_at

    name = json.loads(lab.run("larder-bench", "name", entries // 2))["name"]
    commands = {"stats": ["stats"], "get": ["get", name], "top": ["top"]}
    return {"entries": entries,
            "seconds": interleave(3, {command: partial(seconds_for, *words) for command, words in commands.items()})}


def report(result: Result) -> Report:
    size = f"{result['entries'] / 1e6:g}M entries"
    figures = table([size, "Seconds: median", "Slowest"],
                    ([f"`larder {command}`", f"{median(times):.2f}", f"{max(times):.2f}"]
                     for command, times in result["seconds"].items()))
    slowest = max(max(times) for times in result["seconds"].values())
    note = "`stats` and `top` may sample a cache this large, and then say so. `top` is timed to its first frame."
    return Report({"cli": f"{figures}\n\n{note}"},
                  [Goal(f"The slowest of `larder stats`, `get` and `top` on {size}", slowest, "{:.2f} s", at_most=1)])


SECTION = Section("cli", "larder stats, get and top on 10M entries", measure, report)
