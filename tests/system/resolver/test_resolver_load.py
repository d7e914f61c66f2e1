"""The resolver under dnsperf, in front of NSD."""

import itertools
import os
import re
import signal
import time
from pathlib import Path

from harness import SANITIZED, wait_until
from resolver.support import dnsperf, perf_result, start


def names(count):
    return [f"n{i}.example" for i in range(count)]


def ask_until(resolver, condition):
    """Sends new misses until the condition holds. The earlier load has usually made it hold already."""
    fresh_names = (f"later{number}.example" for number in itertools.count())
    wait_until(lambda: condition() or not all(resolver.ask(next(fresh_names)).answer for _ in range(50)))
    assert condition()


def test_200000_names_outlive_the_resolver_and_serve_another(lab):
    lab.larderd(size="32M")
    nsd = lab.nsd({"example.": "* 3600 A 192.0.2.1"})
    resolver = lab.resolver(nsd, workers=4)
    queries = names(200_000)

    def resolve_all(server):
        assert perf_result(dnsperf(lab, server, queries, "-n", 1, "-c", 16, "-q", 500, "-b", 1024)) == {
            "NOERROR": len(queries)}

    def is_stored_or_dropped():
        stats = lab.stats()
        return stats["entries"] + stats["dropped_inserts"] >= len(queries) + dropped and stats

    # A ring overflows if larderd gets no CPU for half a second. The next round fetches what was dropped.
    dropped = 0
    for _ in range(3):
        resolve_all(resolver)
        stats = wait_until(is_stored_or_dropped, "every answer to be stored, or counted as dropped")
        if stats["entries"] == len(queries):
            break
        dropped = stats["dropped_inserts"]
    assert stats["entries"] == len(queries)
    asked = nsd.count()
    assert asked >= len(queries)
    for worker in [] if SANITIZED else resolver.workers():
        assert int(re.search(r"Private_Dirty: +(\d+) kB", Path(f"/proc/{worker}/smaps_rollup").read_text())[1]) < 8192

    resolver.kill()
    resolve_all(resolver.restart())
    resolve_all(lab.resolver(nsd, workers=4))
    assert nsd.count() == asked


def test_no_query_fails_as_one_upstream_goes_and_cached_names_survive_both(lab):
    lab.larderd()
    servers = [lab.nsd({"example.": "* 1 A 192.0.2.1"}) for _ in range(2)]
    resolver = start(lab, servers[0], "--upstream", servers[1].address, "--serve-stale", 3600, workers=2)
    queries = names(6000)
    load = dnsperf(lab, resolver, queries, "-n", 1, "-c", 8, "-Q", 4000)
    wait_until(lambda: resolver.metric("misses_total") > 500)
    servers.sort(key=lambda server: resolver.metric("upstream_queries_total", upstream=server.address))
    servers[1].kill()
    assert perf_result(load) == {"NOERROR": len(queries)}
    wait_until(lambda: lab.stats()["entries"] == len(queries))
    ask_until(resolver, lambda: resolver.metric("upstream_up", upstream=servers[1].address) == 0)

    servers[0].kill()
    time.sleep(1.1)
    assert perf_result(dnsperf(lab, resolver, queries, "-n", 1, "-c", 8)) == {"NOERROR": len(queries)}
    assert resolver.metric("stale_answers_total") == len(queries)


def test_no_query_fails_as_one_upstream_falls_silent(lab):
    servers = [lab.nsd({"example.": "* A 192.0.2.1"}) for _ in range(2)]
    resolver = start(lab, servers[0], "--upstream", servers[1].address, workers=2)
    load = dnsperf(lab, resolver, names(4000), "-n", 1, "-c", 8, "-Q", 4000)
    wait_until(lambda: resolver.metric("misses_total") > 200)
    busier = max(servers, key=lambda server: resolver.metric("upstream_queries_total", upstream=server.address))
    os.killpg(busier.pid, signal.SIGSTOP)
    assert perf_result(load) == {"NOERROR": 4000}
    ask_until(resolver, lambda: resolver.metric("upstream_failures_total", upstream=busier.address))
