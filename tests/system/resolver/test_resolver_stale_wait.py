"""`stale_wait_ms = 0`. The unit tests of StaleAnswers cover other values, and a full table."""

import time

from harness import rdata, wait_until
from resolver.support import WWW, address, errors, has_table, start

STALE = (["192.0.2.1"], 30, [3])


def summary(reply):
    return rdata(reply), reply.answer and reply.answer[0].ttl, errors(reply)


def start_with_expired_answer(lab, settings="", **options):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=1))
    resolver = start(lab, upstream, "--serve-stale", "1h", settings=f"stale_wait_ms = 0\n{settings}", **options)
    wait_until(lambda: has_table(resolver))
    resolver.ask(WWW)
    time.sleep(1.1)
    upstream.requests.clear()
    return resolver, upstream


def test_the_stale_answer_comes_first_even_if_the_upstream_is_quick(lab):
    resolver, upstream = start_with_expired_answer(lab, "prefetch = false")
    upstream.handler = address(2)
    assert summary(resolver.ask(WWW, use_edns=0, tcp=True)) == STALE
    assert [resolver.metric(f"{name}_total") for name in ("stale_answers", "misses", "hits")] == [1, 2, 0]
    wait_until(lambda: lab.cli("get", WWW, check=False).returncode == 0, "the refresh")
    assert summary(resolver.ask(WWW, use_edns=0))[::2] == (["192.0.2.2"], [])


def test_one_of_the_workers_refreshes(lab):
    resolver, upstream = start_with_expired_answer(lab, workers=4)
    upstream.handler = lambda request: request.respond(rcode="SERVFAIL")
    started = time.monotonic()
    assert [summary(resolver.ask(WWW, use_edns=0)) for _ in range(30)] == [STALE] * 30
    # A refresh that fails is tried again in the next period of 5 s.
    assert 1 <= wait_until(upstream.count) <= 2 + (time.monotonic() - started) // 5
