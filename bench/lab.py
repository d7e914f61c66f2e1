"""What every section works in: the build, a scratch folder in memory, and processes that end with their scope."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

import psutil

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20

CORES = sorted(os.sched_getaffinity(0))
# What is measured runs on the first. Load, upstreams and writers run on the last.
FIRST_CORE = CORES[:1]
LAST_CORE = CORES[-1:]

Argv = Sequence[object]
Figures = dict[str, float]
Result = dict[str, Any]
T = TypeVar("T")
Item = TypeVar("Item")


class Failure(Exception):
    """A measurement that cannot be trusted or cannot go on."""


@dataclass(frozen=True)
class Cpu:
    """Seconds. The total is exact; the kernel samples how it divides, so pool many rounds for user time."""

    total: float = 0
    sampled: float = 0
    sampled_user: float = 0

    def __add__(self, other: Cpu) -> Cpu:
        return Cpu(self.total + other.total, self.sampled + other.sampled, self.sampled_user + other.sampled_user)

    def __sub__(self, other: Cpu) -> Cpu:
        return Cpu(self.total - other.total, self.sampled - other.sampled, self.sampled_user - other.sampled_user)

    @property
    def user(self) -> float:
        return self.total * self.sampled_user / self.sampled if self.sampled else 0


def cpu_of(pid: int) -> Cpu:
    # A process has three CPU clocks, numbered as clock_getcpuclockid() does.
    sampled, sampled_user, total = (time.clock_gettime(~pid << 3 | clock) for clock in range(3))
    return Cpu(total, sampled, sampled_user)


def memory_of(pid: int, *fields: str) -> int:
    """The sum of these fields of smaps_rollup, in bytes."""
    lines = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) * 1024 for words in lines if words[0].rstrip(":") in fields)


class Process:
    """A program and its children, on the given cores. A talker answers each line of input with one of JSON."""

    def __init__(self, argv: Argv, log: Path, cores: Sequence[int], talker: bool, env: Mapping[str, str]) -> None:
        self.name = Path(str(argv[0])).name
        self.log = log
        self.argv = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, argv)]
        self.talker = talker
        self.env = {**os.environ, **env}
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log:
            stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if self.talker else (subprocess.DEVNULL, log.fileno())
            self.child = subprocess.Popen(self.argv, stdin=stdin, stdout=stdout, stderr=log, cwd=self.log.parent,
                                          env=self.env, text=True, start_new_session=True)

    def kill(self) -> None:
        if self.child.returncode is None:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.communicate()

    def failure(self, what: str) -> Failure:
        return Failure(f"{self.name} {what}: " + " | ".join(self.log.read_text(errors="replace").splitlines()[-3:]))

    def wait_until(self, condition: Callable[[], object], seconds: float = 180) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.02)

    def wait_for_log(self, text: str) -> None:
        self.wait_until(lambda: text in self.log.read_text(errors="replace"))

    def tell(self, *words: object) -> None:
        assert self.child.stdin
        with contextlib.suppress(BrokenPipeError):  # listen() says why.
            os.write(self.child.stdin.fileno(), (" ".join(map(str, words)) + "\n").encode())

    def listen(self) -> Figures:
        assert self.child.stdout
        line = self.child.stdout.readline()
        if not line:
            raise self.failure("failed")
        figures: Figures = json.loads(line)
        return figures

    def ask(self, *words: object) -> Figures:
        self.tell(*words)
        return self.listen()

    def pids(self) -> list[int]:
        if self.child.poll() is not None:
            raise self.failure("has ended")
        return [self.child.pid, *(child.pid for child in psutil.Process(self.child.pid).children(recursive=True))]

    def move_to(self, cores: Sequence[int]) -> None:
        for pid in self.pids():
            for thread in psutil.Process(pid).threads():
                os.sched_setaffinity(thread.id, cores)

    def cpu(self) -> Cpu:
        return sum(map(cpu_of, self.pids()), Cpu())

    def memory(self) -> int:
        """Heap and shared memory, with each shared page counted once. Program text is left out."""
        return sum(memory_of(pid, "Pss_Anon", "Pss_Shmem") for pid in self.pids())

    def huge_page_share(self) -> float:
        return memory_of(self.child.pid, "AnonHugePages", "ShmemPmdMapped") / memory_of(self.child.pid, "Rss")


class Lab:
    def __init__(self, build: Path, short: bool) -> None:
        self.build = build
        self.short = short
        self._scopes: list[contextlib.ExitStack] = []
        self._ports = itertools.count(5300)  # The network namespace is ours alone.
        self._started_at = time.monotonic()

    def pick(self, full: T, short: T) -> T:
        return short if self.short else full

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started_at), 60)
        print(f"[{minutes:2}:{seconds:02}] {text}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Ends the processes and removes the folders that were made within. Each section runs in one."""
        with contextlib.ExitStack() as stack:
            self._scopes.append(stack)
            stack.callback(self._scopes.pop)
            yield

    def folder(self) -> Path:
        return Path(self._scopes[-1].enter_context(tempfile.TemporaryDirectory(prefix="larder-bench-", dir="/dev/shm")))

    def port(self) -> int:
        return next(self._ports)

    def program(self, name: str) -> str:
        """One of ours, or else one that is installed."""
        path = shutil.which(name, path=f"{self.build}/bin:{os.environ['PATH']}:/usr/sbin")
        if path is None:
            raise Failure(f"there is no program '{name}'; run the benchmark as ./dev bench")
        return path

    def start(self, name: str, *arguments: object, cores: Sequence[int] = CORES, talker: bool = False,
              env: Mapping[str, str] | None = None) -> Process:
        process = Process([self.program(name), *arguments], self.folder() / "log", cores, talker, env or {})
        self._scopes[-1].callback(process.kill)
        return process

    def run(self, name: str, *arguments: object, cores: Sequence[int] = CORES) -> str:
        """Returns the program's output."""
        argv = ["taskset", "--cpu-list", ",".join(map(str, cores)), self.program(name), *map(str, arguments)]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Failure(f"{name} failed with status {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def measure(self, *arguments: object, cores: Sequence[int] = CORES) -> Figures:
        """Runs one command of larder-bench."""
        figures: Figures = json.loads(self.run("larder-bench", *arguments, cores=cores))
        return figures


def interleave(rounds: int, trials: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Runs each trial once a round, so that all meet the same noise. Every other round goes backwards."""
    results: dict[str, list[T]] = {name: [] for name in trials}
    for number in range(rounds):
        for name in list(trials)[:: -1 if number % 2 else 1]:
            results[name].append(trials[name]())
    return results


def side_by_side(task: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """For work that is not timed: as many at once as there are cores. The task must not open a scope."""
    pool = ThreadPoolExecutor(len(CORES))
    try:
        return list(pool.map(task, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def median_ratio(above: Iterable[float], below: Iterable[float]) -> float:
    """The median of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))
