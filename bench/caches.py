"""Caches that are measured through a library call: each is a larder-bench process that takes commands."""

from typing import Iterable, Sequence

from bench.harness import CORES, FIRST_CORE, LAST_CORE, Lab, in_parallel
from bench.lab.environment import Failure
from bench.lab.process import LARDER_READY
from bench.peers import Larder, larderd_command
from bench.process import Figures

MODES = ["singly", "overlapped", "batched"]
ROUND_SECONDS = 0.1
# Each round starts with untimed lookups, since other caches' rounds have pushed this index out of the CPU's caches.
REWARM_SECONDS = 0.04
BUSY_RATE = 500_000


def main_entries(lab: Lab) -> int:
    return lab.pick(4_000_000, 1_000_000)


class Cache:
    def __init__(self, lab: Lab, kind: str, *flags: object, cores: Sequence[int] = FIRST_CORE) -> None:
        self.kind = kind
        self.process = lab.start("larder-bench", "cache", kind, *flags, cores=cores, interactive=True)
        self.stored = 0  # Entries are stored in the order of their numbers.

    def _store(self, command: str, count: int) -> Figures:
        self.stored += count
        return self.process.request(command, self.stored - count, count)

    def fill(self, count: int) -> None:
        self._store("fill", count)

    def insert(self, count: int) -> Figures:
        """Like fill(), but timed. Returns per_second and allocations."""
        return self._store("insert", count)

    def turn_over(self, room: int, turnovers: int) -> None:
        """Stores new names, and hits some of them, so that the arena both evicts and copies forward."""
        for _ in range(2 * turnovers):
            self.fill(room // 2)
            self.process.request("among", self.stored - room // 2, room // 2)
            self.process.request("batched", room / 2e8)

    def choose_among(self, count: int) -> None:
        """Makes lookups choose among the first `count` entries, and runs some so that the pages are faulted in."""
        self.process.request("among", 0, count)
        self.process.request("batched", REWARM_SECONDS + count / 25e6)

    def survey(self) -> int:
        """Lookups will choose among what larder's arena holds now. Returns how many entries that is."""
        return int(self.process.request("survey")["entries"])

    def start_round(self, mode: str) -> None:
        self.process.send("batched", REWARM_SECONDS)
        self.process.send(mode, ROUND_SECONDS)

    def finish_round(self, least_hit_share: float = 0.999) -> float:
        self.process.receive()
        figures = self.process.receive()
        if figures["hit_share"] < least_hit_share:
            raise Failure(f"only {figures['hit_share']:.1%} of the lookups in {self.kind} were hits")
        return figures["ns"]

    def look_up(self, mode: str) -> float:
        """Times one round, and returns the nanoseconds for a lookup."""
        self.start_round(mode)
        return self.finish_round()


def fill_all(caches: Iterable[Cache], entries: int) -> None:
    """Fills the caches on every core, since this is not timed. Lookups will choose among these entries."""
    def fill(cache: Cache) -> None:
        cache.process.move_to(CORES)
        cache.fill(entries)
        cache.process.move_to(FIRST_CORE)
        cache.choose_among(entries)

    in_parallel(fill, caches)


def layout(lab: Lab, step: int, entries: int, huge_pages: bool = True) -> Cache:
    return Cache(lab, f"step{step}", "--capacity", entries, *["--small-pages"] * (not huge_pages))


class Arena:
    """A larderd on the last core, with room for `entries` of the reference workload."""

    def __init__(self, lab: Lab, entries: int, huge_pages: bool = True, spare_bytes: int = 0) -> None:
        self.lab = lab
        self.directory = lab.folder() / "cache"
        _, *flags = larderd_command(self.directory, entries * Larder.room_per_entry + spare_bytes)
        self.larderd = lab.start("larderd", *flags, "--hugepages", "auto" if huge_pages else "off", cores=LAST_CORE,
                                 ready=LARDER_READY)
        self.bytes = (self.directory / "arena").stat().st_size
        self.room = self.bytes // Larder.entry_bytes

    def client(self, cores: Sequence[int] = FIRST_CORE) -> Cache:
        return Cache(self.lab, "larder", "--path", self.directory, cores=cores)


def look_up_beside(writer: Cache, first: int, count: int, readers: Sequence[Cache]) -> Figures:
    """Times one round of single lookups while the writer stores this range repeatedly, at BUSY_RATE."""
    writer.process.send("stream", first, count, BUSY_RATE, REWARM_SECONDS + ROUND_SECONDS + 0.01)
    ns = look_up_together(readers, least_hit_share=0.9)
    return {"ns": ns, "inserts_a_second": writer.process.receive()["per_second"]}


def look_up_together(readers: Sequence[Cache], least_hit_share: float = 0.999) -> float:
    """Returns the nanoseconds between single lookups, counting those of all readers."""
    for reader in readers:
        reader.start_round("singly")
    return 1 / sum(1 / reader.finish_round(least_hit_share) for reader in readers)
