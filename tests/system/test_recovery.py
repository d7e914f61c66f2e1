"""larderd's next start after a crash or damage."""

import re
import time

from harness import wait_until
from reliability_support import Workers, cached, cpu_seconds, fill, overwrite, soak_only

ENTRIES = 20_000


def test_a_dead_server_hides_nothing_and_its_successor_has_every_entry(lab):
    server = lab.larderd()
    fill(lab, ENTRIES)
    server.kill()
    assert cached(lab, ENTRIES) == ENTRIES
    server.start()
    assert f"recovered {ENTRIES} entries" in server.log and "damaged" not in server.log
    assert cached(lab, ENTRIES) == lab.stats()["inserts"] == ENTRIES


def test_clients_read_on_and_reconnect_by_themselves(lab):
    server = lab.larderd()
    workers = Workers(lab, ENTRIES)
    workers.see_write()
    server.kill()
    workers.see_read()
    server.start()
    wait_until(lambda: len(lab.stats()["clients"]) == 2, "both to reconnect")
    workers.finish()


def test_damage_to_entries_costs_those_entries_and_is_logged(lab):
    server = lab.larderd()
    fill(lab, ENTRIES)
    server.kill()
    arena = lab.cache_dir / "arena"
    overwrite(arena, arena.read_bytes().index(b"k" + (10_000).to_bytes(4, "little") + b"...."), b"\xa5" * 4096)
    assert lab.cli("verify", check=False).returncode == 1

    server.start()
    lost = int(re.search(r"was damaged: (\d+) entries are lost", server.log)[1])
    assert 0 < lost <= 4096 // 20
    assert cached(lab, ENTRIES) == ENTRIES - lost == ENTRIES - lab.stats()["damaged"]
    lab.cli("verify")


def test_a_wiped_header_and_tables_cost_nothing(lab):
    server = lab.larderd()
    fill(lab, ENTRIES)
    server.kill()
    overwrite(lab.cache_dir / "arena", 0, bytes(128 << 10))
    assert "0 entries are lost" in server.start().log and "and the header" in server.log
    assert cached(lab, ENTRIES) == ENTRIES
    lab.cli("verify")


@soak_only
def test_it_is_ready_within_a_second_for_each_million_entries(lab):
    millions = 4
    server = lab.larderd(size="384M")
    fill(lab, millions * 1_000_000)
    server.kill()
    started = time.monotonic()
    server.start()
    seconds = time.monotonic() - started
    print(f"ready after {seconds / millions:.2f} s for each million entries, "
          f"{cpu_seconds(server) / millions:.2f} s of CPU")
    assert f"recovered {millions * 1_000_000} entries" in server.log
    assert seconds < millions
