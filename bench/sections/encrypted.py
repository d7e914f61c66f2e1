"""The CPU of a hit over TLS and over HTTPS, beside Unbound and dnsdist."""

import base64
import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable

import dns.message

from bench.harness import LAST_CORE, MIB, Lab, Result, interleave, median_ratio
from bench.lab.environment import Failure
from bench.lab.network import free_port
from bench.lab.process import Argv
from bench.network import Upstream
from bench.peers import Dnsdist, Larder, Setup, Unbound
from bench.report import Goal, Report, Section, table
from bench.resolver import Resolver

CONNECTIONS, OUTSTANDING = 20, 100
TRANSPORTS = ["TLS", "HTTPS"]


@dataclass(frozen=True)
class Listeners:
    certificate: Path
    key: Path
    ports: dict[str, int]  # There is one for each transport.

    def address(self, transport: str) -> str:
        return f"127.0.0.1:{self.ports[transport]}"


class EncryptedLarder(Larder):
    def __init__(self, on: Listeners) -> None:
        super().__init__()
        self.flags = ["--listen", f"tls://{on.address('TLS')}", "--listen", f"https://{on.address('HTTPS')}",
                      "--tls-cert-file", on.certificate, "--tls-key-file", on.key]

    def commands(self, setup: Setup) -> list[Argv]:
        larderd, resolver = super().commands(setup)
        return [larderd, [*resolver, *self.flags]]


class EncryptedUnbound(Unbound):
    def __init__(self, on: Listeners) -> None:
        self.settings = f"""
            interface: 127.0.0.1@{on.ports["TLS"]}
            interface: 127.0.0.1@{on.ports["HTTPS"]}
            tls-port: {on.ports["TLS"]}
            https-port: {on.ports["HTTPS"]}
            tls-service-pem: "{on.certificate}"
            tls-service-key: "{on.key}"
            incoming-num-tcp: {5 * CONNECTIONS}"""

    def commands(self, setup: Setup) -> list[Argv]:
        return [self.unbound(setup, setup.cache_bytes, more=self.settings)]


class EncryptedDnsdist(Dnsdist):
    def __init__(self, on: Listeners) -> None:
        self.on = on

    def cache_configuration(self, setup: Setup) -> str:
        files = f'"{self.on.certificate}", "{self.on.key}"'
        return f"""{super().cache_configuration(setup)}
            setMaxTCPClientThreads(1)
            addTLSLocal("{self.on.address("TLS")}", {files}, {{maxInFlight = {OUTSTANDING}}})
            addDOHLocal("{self.on.address("HTTPS")}", {files}, "/dns-query")"""


class UpstreamWithTcp(Upstream):
    """Puts a larder-resolver before the benchmark's upstream, since dnsdist forwards over TCP what it gets over TLS."""

    def __init__(self, lab: Lab) -> None:
        self.front = Resolver(lab, Larder(), 16 * MIB)
        self.port = self.front.setup.port

    def count(self) -> int:
        stats = json.loads(self.front.lab.run("larder", "stats", "--json", "--dir", self.front.setup.folder / "cache"))
        return int(stats["hits"] + stats["misses"])


class Load:
    """Asks for each entry once if `is_filling`, and else for a second. Each method returns how many were answered."""

    def __init__(self, lab: Lab, entries: int) -> None:
        self.lab = lab
        self.entries = entries
        self.questions, self.paths = lab.folder() / "questions", lab.folder() / "paths"
        self.questions.write_text(lab.run("larder-bench", "questions", entries))
        queries = (dns.message.make_query(name, rdtype, use_edns=0, id=0).to_wire()
                   for name, rdtype in map(str.split, self.questions.read_text().splitlines()))
        self.paths.write_text("".join(f"/dns-query?dns={base64.urlsafe_b64encode(query).decode().rstrip('=')}\n"
                                      for query in queries))

    def over_tls(self, port: int, is_filling: bool) -> int:
        return self._answered(r"Queries sent: +(\d+).*NOERROR (\d+)", "dnsperf", "-m", "dot", "-s", "127.0.0.1",
                              "-p", port, "-d", self.questions, "-e", "-c", CONNECTIONS, "-q", OUTSTANDING,
                              "-n" if is_filling else "-l", 1)

    def over_https(self, port: int, is_filling: bool) -> int:
        """dnsperf would lose responses from dnsdist, which puts several in one TLS record."""
        limits = ["-m", 20, "-n", self.entries] if is_filling else [
            "-c", CONNECTIONS, "-m", OUTSTANDING // CONNECTIONS, "-D", 1]
        return self._answered(r"(\d+) done, (\d+) succeeded", "h2load", "--base-uri", f"https://127.0.0.1:{port}",
                              "--input-file", self.paths, *limits)

    def _answered(self, pattern: str, program: str, *arguments: object) -> int:
        output = self.lab.run(program, *arguments, cores=LAST_CORE)
        counts = re.search(pattern, output, re.DOTALL)
        if not counts or int(counts[2]) <= 0.99 * int(counts[1]):
            raise Failure(f"{program} got too few answers:\n{output[-1000:]}")
        return int(counts[2])


def cpu_us_a_hit(resolver: Resolver, ask: Callable[[bool], int]) -> float:
    asked, before = resolver.upstream.count(), resolver.cpu()
    answered = ask(False)
    cpu = resolver.cpu() - before
    if resolver.upstream.count() - asked > 0.01 * answered:
        raise Failure(f"{resolver.peer.name}: some of the timed queries were misses")
    return 1e6 * cpu.total / answered


def measure(lab: Lab) -> Result:
    certificate, key = lab.folder() / "cert.pem", lab.folder() / "key.pem"
    lab.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
            "/CN=dns.example", "-keyout", key, "-out", certificate)
    load, upstream = Load(lab, lab.pick(20_000, 2000)), UpstreamWithTcp(lab)
    trials, names = {}, []
    for kind in EncryptedLarder, EncryptedUnbound, EncryptedDnsdist:
        listeners = Listeners(certificate, key, {transport: free_port() for transport in TRANSPORTS})
        resolver = Resolver(lab, kind(listeners), 64 * MIB, upstream)
        names.append(resolver.peer.name)
        for transport, method in zip(TRANSPORTS, (load.over_tls, load.over_https)):
            ask = partial(method, listeners.ports[transport])
            ask(True)  # dnsdist keeps the answers for each transport apart.
            trials[f"{names[-1]} {transport}"] = partial(cpu_us_a_hit, resolver, ask)
    times = interleave(lab.pick(7, 3), trials)
    return {transport: {name: times[f"{name} {transport}"] for name in names} for transport in TRANSPORTS}


def report(result: Result) -> Report:
    names = list(result["TLS"])
    figures = table(["CPU µs a hit", *(f"Over {transport}" for transport in TRANSPORTS)],
                    ([name, *(f"{median(result[transport][name]):.1f}" for transport in TRANSPORTS)] for name in names))
    goals = []
    for transport, times in result.items():
        best = min((name for name in names if name != "larder"), key=lambda name: median(times[name]))
        goals.append(Goal(f"All CPU a hit over {transport}, against the better of Unbound and dnsdist ({best})",
                          median_ratio(times["larder"], times[best]), "{:.2f} ×", at_most=0.7))
    return Report({"encrypted": figures}, goals)


SECTION = Section("encrypted", "hits over TLS and HTTPS, beside Unbound and dnsdist", measure, report)
