"""A flood of random names below a zone that never answers. The unit tests of FairShares have more kinds of flood."""

import itertools

from harness import make_query, rdata, wait_until
from resolver.support import address, flood, start


def test_other_names_on_the_same_upstream_resolve_and_the_log_names_the_zone(lab):
    lab.larderd()
    # The test for the dead zone comes before the query is parsed, so that the upstream keeps up.
    upstream = lab.upstream(lambda request: None if b"\4dead" in request.wire else address(1)(request))
    resolver = start(lab, upstream)
    template, numbers = make_query("0000000.dead.example").to_wire(), itertools.count()

    def overloads_after(count):
        flood(resolver, (template.replace(b"0000000", b"%07d" % next(numbers)) for _ in range(count)))
        return resolver.metric("overloads_total")
    wait_until(lambda: overloads_after(1000), "the table to fill")
    for number in range(20):
        overloads_after(100)
        assert rdata(resolver.ask(f"n{number}.example")) == ["192.0.2.1"]
    assert "are for names in 'dead.example.', from 127.0.0.1" in resolver.log
    assert resolver.metric("pending_misses") <= 4096
    assert resolver.metric("worker_restarts_total") == 0
