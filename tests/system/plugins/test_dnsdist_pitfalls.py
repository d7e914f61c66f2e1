"""The mistakes that DNS caches make, with dnsdist and its plug-in in larder-resolver's place."""

import pytest

from harness.peers import dnsdist_program, start_dnsdist
from resolver import pitfalls
from resolver.pitfalls import *  # noqa: F401,F403


@pytest.fixture(params=["host", "debian13-security"])
def serve(request, lab):
    program = dnsdist_program(request.param)
    lab.larderd()
    return lambda upstream: start_dnsdist(lab, program, upstream)


def after_a_miss(given, rdtype):
    """dnsdist passes a backend's response on as it is, so the cache decides only the replies after that."""
    def start(*records, **options):
        server, upstream = given(*records, **options)
        server.ask(pitfalls.WWW, rdtype)
        return server, upstream
    return start


def test_a_ttl_with_its_top_bit_set_is_zeroed_or_capped(given):
    pitfalls.test_a_ttl_with_its_top_bit_set_is_zeroed_or_capped(after_a_miss(given, "A"))


def test_an_srv_target_is_whole_and_not_compressed(given):
    pitfalls.test_an_srv_target_is_whole_and_not_compressed(after_a_miss(given, "SRV"))
