"""Measures the CPU time and the memory of running programs."""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import psutil

from bench.lab.process import Process

Figures = dict[str, float]


@dataclass(frozen=True)
class Cpu:
    """Holds CPU seconds. The total is exact, but the kernel only samples user time, so add up many rounds for that."""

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
    """Returns the sum of these fields of smaps_rollup, in bytes."""
    lines = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) * 1024 for words in lines if words[0].rstrip(":") in fields)


class MeasuredProcess(Process):
    """A program, measured together with its children. An interactive one replies to each line with a line of JSON."""

    def send(self, *words: object) -> None:
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # receive() reports why the program ended.
            os.write(self._child.stdin.fileno(), (" ".join(map(str, words)) + "\n").encode())

    def receive(self) -> Figures:
        assert self._child.stdout
        line = self._child.stdout.readline()
        if not line:
            raise self.failure("failed")
        figures: Figures = json.loads(line)
        return figures

    def request(self, *words: object) -> Figures:
        self.send(*words)
        return self.receive()

    def pids(self) -> list[int]:
        if not self.running:
            raise self.failure("has ended")
        return [self.pid, *(child.pid for child in psutil.Process(self.pid).children(recursive=True))]

    def move_to(self, cores: Sequence[int]) -> None:
        for pid in self.pids():
            for thread in psutil.Process(pid).threads():
                os.sched_setaffinity(thread.id, cores)

    def cpu(self) -> Cpu:
        return sum(map(cpu_of, self.pids()), Cpu())

    def memory(self) -> int:
        """Returns the bytes of heap and shared memory, with each shared page counted once. Code is left out."""
        return sum(memory_of(pid, "Pss_Anon", "Pss_Shmem") for pid in self.pids())

    def huge_page_share(self) -> float:
        return memory_of(self.pid, "AnonHugePages", "ShmemPmdMapped") / memory_of(self.pid, "Rss")
