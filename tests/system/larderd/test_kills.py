"""Random kills and stops of the server and its clients, under load."""

import os
import random
import time

import pytest

from cli.support import address, load, numbered
from harness import binary, wait_until
from larderd.support import SOAK_FACTOR, Workers, descriptors, rings
from resolver.support import dnsperf, perf_result, unused_address

SEED = int(os.environ.get("LARDER_SOAK_SEED", 1))
UDP_BATCH = 32


class Chaos:
    def __init__(self, lab, server, workers):
        self.lab, self.server, self.workers = lab, server, workers
        self.random = random.Random(SEED)

    def strike(self):
        self.sleep_randomly()
        self.random.choice([self.kill_server, self.kill_server, self.kill_recovering_server, self.kill_resizing_server,
                            self.stop_server, self.kill_worker, self.kill_worker, self.stop_worker])()
        for process in self.server, *self.workers.processes:
            assert process.running, f"seed {SEED}: {process.name}: {process.log}"
        assert "damaged" not in self.server.log

    def sleep_randomly(self, most=0.06):
        """Sleeps for a random time, so that the next kill or stop comes at a different instant."""
        time.sleep(self.random.uniform(0, most))

    def wait_for_service(self):
        self.workers.wait_for_reads()
        self.lab.cli("verify")

    def kill_server(self):
        self.server.kill()
        self.wait_for_service()
        self.server.start()

    def kill_recovering_server(self):
        self.server.kill()
        self.server.start(wait=False)
        self.sleep_randomly(0.015)
        self.kill_server()

    def kill_resizing_server(self):
        resize = self.lab.start(binary("larder"), "resize", self.random.choice(["8M", "10M", "12M"]))
        self.sleep_randomly()
        self.kill_server()
        assert resize.wait() in (0, 2)

    def stop_server(self):
        self.server.pause()
        self.wait_for_service()
        self.server.resume()

    def kill_worker(self):
        worker = self.random.choice(self.workers.processes)
        assert worker.running, worker.log
        worker.restart()

    def stop_worker(self):
        worker = self.random.choice(self.workers.processes)
        worker.pause()
        self.workers.wait_for_reads(but=[worker])
        self.sleep_randomly(0.2)
        worker.resume()


@pytest.mark.parametrize("entries, has_room", [(40_000, True), (300_000, False)], ids=["with room", "evicting"])
def test_no_kill_or_stop_gives_a_wrong_answer_loses_an_entry_or_leaks(lab, entries, has_room):
    lab.larderd().terminate()
    server = lab.larderd(size=None)
    idle_descriptors = descriptors(server)
    workers = Workers(lab, entries, count=3, has_room=has_room)
    wait_until(lambda: workers.stored() > 200_000, "the arena to turn over")
    chaos = Chaos(lab, server, workers)
    strikes = 20 * SOAK_FACTOR
    for _ in range(strikes):
        chaos.strike()

    # A server that has just started has had no time to leak.
    for _ in range(5):
        chaos.kill_worker()
        workers.wait_for_reads()
    wait_until(lambda: (rings(server), descriptors(server)) == (3, idle_descriptors + 3), "a ring for each worker")
    assert all(rings(worker) == 1 and descriptors(worker) <= 7 for worker in workers.processes)
    workers.finish()
    wait_until(lambda: (rings(server), descriptors(server)) == (0, idle_descriptors), "the rings to go")
    lab.cli("verify")
    stats = lab.stats()
    assert (stats["evictions"] == 0) == has_room and stats["moved"] > 0 and stats["damaged"] == 0
    assert sorted(os.listdir(lab.cache_dir)) == ["arena", "control", "lock"]
    print(f"seed {SEED}: {strikes} kills and stops, {stats['inserts']} inserts, {stats['evictions']} evictions, "
          f"{sum(map(workers.lookups, range(3)))} checked lookups")


def test_a_killed_resolver_worker_costs_at_most_its_batch_and_a_killed_server_nothing(lab):
    server = lab.larderd()
    load(lab, numbered(address("000000.example.", ttl=3600), 1000))
    resolver = lab.resolver(unused_address(), workers=2)
    names = [f"{number:06}.example" for number in range(1000)]

    def under_load(blow):
        hits = lab.stats()["hits"]
        perf = dnsperf(lab, resolver, names, "-l", 1, "-t", 3, "-c", 8, "-q", 150, "-Q", 20_000)
        wait_until(lambda: lab.stats()["hits"] > hits + 200, "the load to start")
        blow()
        result = perf_result(perf)
        lost = result.pop("lost", 0)
        assert list(result) == ["NOERROR"]
        return lost

    def kill_worker():
        os.kill(random.choice(resolver.workers()), 9)

    assert under_load(server.restart) == 0
    losses = [under_load(kill_worker) for _ in range(1 + SOAK_FACTOR // 2)]
    assert max(losses) <= UDP_BATCH
    print(f"queries lost to each killed worker: {losses}")
