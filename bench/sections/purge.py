"""How long a purge takes on a large cache, and whether a resize drops inserts."""

import hashlib
import json
import socket
import struct
import time
from pathlib import Path
from statistics import median
from typing import Callable

import dns.message
import dns.rrset

from bench.caches import Arena
from bench.harness import CORES, MIB, Lab, Result
from bench.lab import resp
from bench.lab.environment import Failure
from bench.lab.process import LARDER_READY
from bench.report import Goal, Report, Section, table

ROUNDS = 5
LISTED_NAMES = 10_000
INSERT_RATE = 20_000
ONE_PASS = {"subtree": "A subtree", "list": f"{LISTED_NAMES:,} names",
            "subnets": "One name, beside subnets' entries", "subnets_list": f"{LISTED_NAMES:,} names, beside those",
            "unbound": "One name, beside a tenth as many of Unbound's entries"}


class Cache:
    """A full arena. Each purge takes names that no purge has taken yet."""

    def __init__(self, lab: Lab, entries: int) -> None:
        self.lab = lab
        self.arena = Arena(lab, entries, spare_bytes=8 * MIB + 10 * entries)
        self.arena.larderd.move_to(CORES)
        self.client = self.arena.client()
        self.client.fill(entries)
        self.names: list[str] = []
        self.segment = 0

    def larder(self, *words: object) -> Result:
        result: Result = json.loads(self.lab.run("larder", *words, "--json", "--dir", self.arena.directory))
        return result

    def take_names(self, count: int) -> list[str]:
        while len(self.names) < count:
            self.segment += 1
            dump = self.lab.run("larder", "dump", "--json", "--segment", self.segment, "--dir", self.arena.directory)
            self.names += (json.loads(line)["name"] for line in dump.splitlines())
        taken, self.names = self.names[:count], self.names[count:]
        return taken

    def take_list(self) -> Path:
        path = self.lab.folder() / "names"
        path.write_text("\n".join(self.take_names(LISTED_NAMES)))
        return path

    def seconds(self, command: Callable[[], list[object]], entries: int = 1) -> float:
        """Returns the median time of a command, which must find that many entries each time."""
        times = []
        for words in [command() for _ in range(ROUNDS)]:
            started_at = time.monotonic()
            found = self.larder(*words).get("entries", 1)
            times.append(time.monotonic() - started_at)
            if found != entries:
                raise Failure(f"larder {words[0]} found {found} entries in place of {entries}")
        return median(times)

    def purge_name(self, *flags: str) -> float:
        return self.seconds(lambda: ["purge", *self.take_names(1), *flags])

    def purge_list(self) -> float:
        return self.seconds(lambda: ["purge", "--from", self.take_list()], LISTED_NAMES)

    def load(self, entries: list[str]) -> None:
        path = self.lab.folder() / "dump"
        form = ";; ENTRY: {}\n;; ANSWER SECTION:\n{} 3600 IN A 192.0.2.1\n;; CACHED: fresh\n\n"
        path.write_text("".join(form.format(entry, entry.split()[0]) for entry in entries))
        if self.larder("load", path)["stored"] != len(entries):
            raise Failure("larder load did not store every entry")

    def store_for_unbound(self, count: int) -> None:
        """Stores entries through larder-cachedb, as Unbound would."""
        path = self.lab.folder() / "socket"
        self.lab.start("larder-cachedb", "--dir", self.arena.directory, "--listen", path, ready=LARDER_READY)
        response = dns.message.make_response(dns.message.make_query("00000000.unbound.example.", "A"))
        response.answer.append(dns.rrset.from_text(response.question[0].name, 3600, "IN", "A", "192.0.2.1"))
        template = response.to_wire() + struct.pack(">QQ", int(time.time()), int(time.time()) + 3600)
        before = self.larder("stats")["entries"]
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.connect(str(path))
            for first in range(0, count, 500):
                labels = [b"%08d" % number for number in range(first, first + 500)]
                connection.sendall(b"".join(resp.encode("SET", hashlib.sha256(label).hexdigest().upper(),
                                                        template.replace(b"00000000", label)) for label in labels))
                for _ in labels:
                    replies.readline()
        if self.larder("stats")["entries"] - before < 0.9 * count:
            raise Failure("larder-cachedb did not store Unbound's entries")


def measure_one_pass(cache: Cache) -> Result:
    seconds = {"subtree": cache.purge_name("--subtree"), "list": cache.purge_list()}
    networks = (".".join(map(str, struct.pack(">H", number))) for number in range(5000))
    cache.load([f"n{network}.subnets.example. A NOERROR subnet=10.{network}.0/24" for network in networks])
    seconds.update(subnets=cache.purge_name(), subnets_list=cache.purge_list())
    cache.larder("purge", "subnets.example", "--subtree")
    cache.store_for_unbound(cache.client.stored // 10)
    return {**seconds, "unbound": cache.purge_name()}


def measure_resize(cache: Cache) -> Result:
    """Grows the arena by half, under a steady stream of inserts."""
    before = cache.larder("stats")
    started_at = time.monotonic()
    resize = cache.lab.start("larder", "resize", cache.arena.bytes * 3 // 2, "--dir", cache.arena.directory)
    while resize.running:
        cache.client.process.request("stream", cache.client.stored, 1_000_000, INSERT_RATE, 1)
    took = time.monotonic() - started_at
    if resize.exit_code != 0:
        raise resize.failure("failed")
    return {"from_bytes": cache.arena.bytes, "seconds": took,
            "dropped": cache.larder("stats")["dropped_inserts"] - before["dropped_inserts"]}


def measure(lab: Lab) -> Result:
    result: Result = {"sizes": []}
    for entries in lab.pick([10_000_000, 45_000_000], [1_000_000]):
        with lab.scope():
            cache = Cache(lab, entries)
            result["sizes"].append({"entries": entries, "purge": cache.purge_name(),
                                    "get": cache.seconds(lambda: ["get", *cache.take_names(1)])})
            if "one_pass" not in result:
                result["one_pass"] = measure_one_pass(cache)
    with lab.scope():
        return {**result, "resize": measure_resize(Cache(lab, lab.pick(15_000_000, 1_000_000)))}


def report(result: Result) -> Report:
    sizes = {f"{size['entries'] / 1e6:g}M entries": size for size in result["sizes"]}
    first = next(iter(sizes))
    direct = table(["Milliseconds", "`larder purge NAME`", "`larder get NAME`"],
                   ([name, f"{size['purge'] * 1e3:.0f}", f"{size['get'] * 1e3:.0f}"] for name, size in sizes.items()))
    passes = table([f"Purge, at {first}", "Seconds"],
                   ([what, f"{result['one_pass'][key]:.2f}"] for key, what in ONE_PASS.items()))
    resize = result["resize"]
    growth = f"growing {resize['from_bytes'] / (1024 * MIB):.1f} GiB by half, at {INSERT_RATE:,} inserts a second"
    note = f"A resize, {growth}, dropped {resize['dropped']:,} inserts in {resize['seconds']:.0f} s."
    return Report({"purge": f"{direct}\n\n{passes}\n\n{note}"}, [
        *(Goal(f"The slower of `purge` and `get` of one name, at {name}", max(size["purge"], size["get"]) * 1e3,
               "{:.0f} ms", at_most=50) for name, size in sizes.items()),
        Goal(f"The slowest purge that takes a pass, at {first}", max(result["one_pass"].values()), "{:.2f} s",
             at_most=0.3),
        Goal(f"Inserts dropped while {growth}", resize["dropped"], "{:.0f}", at_most=0)])


SECTION = Section("purge", "purges at 10M and 45M entries, and a resize under inserts", measure, report)
