"""The counting upstream and the load generator."""

from dataclasses import dataclass
from typing import Sequence

from bench.harness import LAST_CORE, Lab
from bench.lab.environment import Failure
from bench.lab.network import free_port
from bench.process import Figures


class Upstream:
    """Answers every name of the workload, and counts what it is asked."""

    def __init__(self, lab: Lab, shape: str = "reference", command: Sequence[object] = ("upstream",)) -> None:
        self.shape = shape
        self.port = free_port()
        self.process = lab.start("larder-bench", *command, self.port, "--shape", shape, cores=LAST_CORE,
                                 interactive=True)
        self.count()

    def count(self) -> int:
        """Returns the queries so far, apart from those for one-time names and for names outside the workload."""
        return int(self.process.request()["regular"])


@dataclass(frozen=True)
class Trace:
    """An endless series of queries for `names` entries, of which `first` is the first and the most popular."""

    order: str  # sequence, uniform, zipf or visits
    names: int
    first: int = 0
    one_time: float = 0


def send_load(lab: Lab, port: int, trace: Trace, *, queries: int | None = None, seconds: float | None = None,
              first_step: int = 0, outstanding: int = 100, echo: bool = False, shape: str = "reference",
              stale_ttl: int = 0, allowed_failures: float = 0.01) -> Figures:
    """Returns sent, one_time, answered, wrong, lost, seconds, p50_us and p99_us. Every reply is checked."""
    flags = {"order": trace.order, "names": trace.names, "first": trace.first, "one-time": trace.one_time,
             "first-step": first_step, "outstanding": outstanding, "queries": queries, "seconds": seconds,
             "shape": shape, "stale-ttl": stale_ttl}
    arguments = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
    load = lab.measure("load", port, *arguments, *["--echo"] * echo, cores=LAST_CORE)
    if load["answered"] < (1 - allowed_failures) * load["sent"]:
        raise Failure(f"of {load['sent']} queries, {load['wrong']} got a wrong reply and {load['lost']} none")
    return load
