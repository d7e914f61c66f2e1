"""A flood of random subdomains."""

from harness import SANITIZED
from larderd.support import CLIENT, SOAK_FACTOR, private_kib


def test_ten_arenas_of_random_subdomains_leave_the_hot_set_cached_and_memory_flat(lab):
    size = 8 if SOAK_FACTOR == 1 else 64
    server = lab.larderd(size=f"{size}M")
    flood = lab.start(CLIENT, "flood", 10)
    flood.wait_for_log(r"(\d\.\d+\n){2}")
    early_kib = private_kib(server)
    assert flood.wait(timeout=500) == 0, flood.log

    hit_ratios = [float(line) for line in flood.log.split()]
    growth_kib = private_kib(server) - early_kib
    stats = lab.stats()
    print(f"{stats['inserts']} inserts; the hot set hit {min(hit_ratios):.2%} at worst; larderd grew {growth_kib} KiB")
    assert len(hit_ratios) == 10 and min(hit_ratios) >= 0.95
    assert stats["evictions"] > 9 * stats["entries"]
    assert growth_kib < 1024 or SANITIZED
    assert (lab.cache_dir / "arena").stat().st_blocks * 512 == size << 20
    lab.cli("verify")
