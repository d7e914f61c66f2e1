"""larderd's next start after a crash or damage."""

import os
import re
import tempfile
import time
import uuid

from harness import binary, unavailable, wait_until
from larderd.support import CLIENT, Workers, cached, cpu_seconds, fill, overwrite, soak_only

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
    workers.wait_for_writes()
    server.kill()
    workers.wait_for_reads()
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


def in_container(lab, *argv):
    """Returns the command, with a boot id that is made up as LXC and systemd-nspawn do it."""
    if lab.run("unshare", "--mount", "true", check=False).returncode != 0:
        unavailable("cannot make a mount namespace")
    made_up = lab.path / str(uuid.uuid4())
    made_up.write_text(made_up.name + "\n")
    script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, made_up, *argv


def larderd_in_container(lab, *flags):
    server = lab.start(*in_container(lab, binary("larderd"), "--size", "8M", *flags))
    server.wait_for_log("ready")
    return server


def test_containers_with_boot_ids_of_their_own_share_an_arena_with_the_host(lab):
    server = lab.larderd()
    fill(lab, 100)
    assert lab.run(*in_container(lab, CLIENT, "count", 0, 100)).stdout.strip() == "100"
    server.kill()
    assert "recovered 100 entries" in larderd_in_container(lab).log
    lab.cli("resize", "10M")  # The larderd in the container makes the new arena.
    assert cached(lab, 100) == 100


def test_without_a_boot_id_an_arena_on_disk_is_kept_only_if_it_was_written_since_the_boot(lab):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if lab.run("stat", "--file-system", "--format", "%T", folder).stdout.strip() == "tmpfs":
            unavailable("/var/tmp is not on a disk")
        larderd_in_container(lab, "--dir", folder).kill()
        server = larderd_in_container(lab, "--dir", folder)
        assert "recovered" in server.log
        server.kill()
        before_the_boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - 86400
        os.utime(f"{folder}/arena", (before_the_boot, before_the_boot))
        assert "before the last boot" in lab.cli("stats", "--dir", folder, check=False).stderr
        server = larderd_in_container(lab, "--dir", folder)
        assert "before the last boot, and is replaced" in server.log
        server.kill()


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
