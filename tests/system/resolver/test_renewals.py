"""Popular answers are fetched again as they expire, although no query comes just then.

The tests that use `start_either` run on the library's example too.
"""

import collections
import math
import time

from harness import rdata, wait_until
from resolver.support import Client, address, start

TTL = 5
NAMES = [f"n{i}.example.com." for i in range(40)]


def make_popular(resolver, names):
    """Asks for each name so often that renewing it costs next to nothing."""
    with Client(resolver) as client:
        for _ in range(40):
            for name in names:
                client.send(name)
            for _ in names:
                client.receive()


def asked(upstream):
    return collections.Counter(request.name for request in list(upstream.requests))


def test_a_popular_answer_is_renewed_by_one_worker_and_an_unasked_one_is_not(lab, start_either):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=TTL))
    resolver = start_either(lab, upstream, workers=3)
    wait_until(lambda: len(lab.stats()["clients"]) >= 1, "the workers to attach")
    resolver.ask("unasked.example.com.")
    make_popular(resolver, NAMES[:10])
    before = asked(upstream)
    upstream.handler = address(2)
    wait_until(lambda: len(asked(upstream) - before) >= 5, "renewals")
    renewed = asked(upstream) - before
    misses = lab.stats()["misses"]
    for name in renewed:
        wait_until(lambda: "192.0.2.2" in lab.cli("get", name, check=False).stdout, "the new answer")
        assert rdata(resolver.ask(name)) == ["192.0.2.2"]
    assert set((asked(upstream) - before).values()) == {1} and asked(upstream)["unasked.example.com."] == 1
    assert lab.stats()["misses"] == misses and lab.stats()["renewals"] >= 5


def test_only_a_resolver_with_a_budget_renews_and_only_its_own_tag(lab):
    lab.larderd()
    upstream = lab.upstream(address(1, ttl=TTL))
    settings = {"on": "", "zero": "prefetch_budget = 0", "off": "prefetch = false"}
    resolvers = {tag: start(lab, upstream, "--tag", tag, settings=text) for tag, text in settings.items()}
    for tag in ("zero", "off", "on"):
        make_popular(resolvers[tag], [f"n{i}.{tag}.example." for i in range(5)])
    before = asked(upstream)
    wait_until(lambda: asked(upstream) - before, "a renewal")
    time.sleep(1)
    assert {name.split(".")[1] for name in asked(upstream) - before} == {"on"}


class CachingUpstream:
    """Counts each answer's TTL down, as a cache does, and notes the queries that come before it has run out."""

    def __init__(self):
        self.expiries = {}
        self.lives = collections.Counter()
        self.early = collections.Counter()

    def __call__(self, request):
        now = math.floor(time.clock_gettime(time.CLOCK_BOOTTIME))
        if self.expiries.get(request.name, 0) <= now:
            self.expiries[request.name] = now + TTL
            self.lives[request.name] += 1
        else:
            self.early[self.lives[request.name]] += 1
        return address(self.lives[request.name], self.expiries[request.name] - now)(request)


def test_behind_a_cache_renewals_learn_to_wait_for_the_expiry(lab):
    lab.larderd()
    cache = CachingUpstream()
    resolver = start(lab, lab.upstream(cache), settings="prefetch_budget = 1000")
    for life in (1, 2):
        make_popular(resolver, NAMES)
        wait_until(lambda: sum(cache.lives[name] > life for name in NAMES) >= 30, "renewals that gain")
    assert cache.early[1] >= 16 and cache.early[2] <= 10
