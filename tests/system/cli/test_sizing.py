"""`larder stats` and the metrics say why lookups miss, and what another size would change."""

import re
import time

import pytest

from harness import free_port, http_get, wait_until


def test_misses_are_split_by_cause_and_the_estimates_agree_everywhere(lab):
    port = free_port()
    lab.larderd("--metrics", f"127.0.0.1:{port}")
    upstream = lab.upstream(lambda request: request.respond(f"{request.name} {request.name.split('.')[1]} A 192.0.2.1"))
    resolver = lab.resolver(upstream)
    assert "recent_hit_ratio" not in lab.stats()
    for name in ("a.1.", "b.1.", "c.300."):
        resolver.ask(name)
    time.sleep(2.2)  # An entry's bytes count as expired a second late.
    for name in ("a.1.", "b.1.", "c.300.", "c.300.", "c.300."):
        resolver.ask(name)

    wait_until(lambda: lab.stats().get("recent_hit_ratio") == pytest.approx(3 / 8, abs=0.001), "the estimate")
    stats = lab.stats()
    assert [stats[f"misses_{cause}"] for cause in ("never_seen", "expired", "evicted")] == [3, 2, 0]
    assert stats["hit_ratio_at_half_size"] == stats["hit_ratio_at_twice_size"] == stats["recent_hit_ratio"]
    text, page = lab.cli("stats").stdout, http_get(port, "/metrics")[1]
    assert re.search(r"^expired +2 +40\.0%", text, re.M) and re.search(r"^at twice +16.* 37\.5%$", text, re.M)
    assert "larder_misses_expired_total 2\n" in page and 'larder_estimated_hit_ratio{size="2"} 0.375\n' in page
