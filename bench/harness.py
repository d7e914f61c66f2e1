"""What every section uses: programs that are pinned to cores, and rounds that take turns."""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, Sequence, TypeVar

from bench.lab.environment import T, find_program
from bench.lab.process import Argv, check_exit, run
from bench.lab.scope import Scopes
from bench.process import Figures, MeasuredProcess

MIB = 1 << 20

CORES = sorted(os.sched_getaffinity(0))
# What is measured runs on the first core. Load generators, upstreams and writers run on the last.
FIRST_CORE = CORES[:1]
LAST_CORE = CORES[-1:]

Result = dict[str, Any]
Item = TypeVar("Item")


class Lab(Scopes):
    """What a section starts its programs through. Each section runs in a scope of its own."""

    def __init__(self, short: bool) -> None:
        super().__init__()
        self.short = short
        self._started_at = time.monotonic()

    def pick(self, full: T, short: T) -> T:
        return short if self.short else full

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started_at), 60)
        print(f"[{minutes:2}:{seconds:02}] {text}", file=sys.stderr, flush=True)

    def start(self, name: object, *arguments: object, cores: Sequence[int] = CORES, ready: str = "",
              interactive: bool = False) -> MeasuredProcess:
        """Starts a program, and waits until its log matches `ready`. An interactive one takes requests on a pipe."""
        folder = self.folder()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} if interactive else {}
        process = MeasuredProcess(_pinned(cores, name, *arguments), folder / f"{Path(str(name)).name}.log", None, ready,
                                  cwd=folder, **pipes)
        self.at_scope_exit(process.kill)
        process.start()
        return process

    def run(self, name: str, *arguments: object, cores: Sequence[int] = CORES) -> str:
        """Runs a program to its end, and returns its output."""
        return str(check_exit(run(*_pinned(cores, name, *arguments))).stdout)

    def measure(self, *arguments: object, cores: Sequence[int] = CORES) -> Figures:
        """Runs one command of larder-bench."""
        figures: Figures = json.loads(self.run("larder-bench", *arguments, cores=cores))
        return figures


def _pinned(cores: Sequence[int], name: object, *arguments: object) -> Argv:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), find_program(str(name)), *arguments]


def interleave(rounds: int, trials: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Runs each trial once a round, so that all meet the same noise. Every other round goes backwards."""
    results: dict[str, list[T]] = {name: [] for name in trials}
    for number in range(rounds):
        for name in list(trials)[:: -1 if number % 2 else 1]:
            results[name].append(trials[name]())
    return results


def in_parallel(task: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """Runs untimed tasks, as many at once as there are cores. Requires that no task opens a scope."""
    pool = ThreadPoolExecutor(len(CORES))
    try:
        return list(pool.map(task, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def median_ratio(above: Iterable[float], below: Iterable[float]) -> float:
    """Returns the median of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))
