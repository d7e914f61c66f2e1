"""The query log says why a reply was blocked, slow or a failure."""

import json
import time

import dns.edns
import pytest

from harness import wait_until
from resolver.support import EXTENDED_ERROR, WWW, refusal, silence, start, unused_address

COMMON_KEYS = {"time", "client", "transport", "name", "type", "rcode", "duration_ms"}


def logged(lab, count):
    log = lab.path / "queries"
    wait_until(lambda: log.read_text().count("\n") >= count, "the lines")
    return [json.loads(line) for line in log.read_text().splitlines()]


def causes(line):
    return {key: value for key, value in line.items() if key not in COMMON_KEYS}


def by_name(request):
    """Treats each name as its first label says."""
    label = request.name.partition(".")[0]
    if label == "slow":
        time.sleep(0.3)
    if label == "alias":
        return request.respond(f"{request.name} 300 CNAME cdn.ads.example.", "cdn.ads.example. 300 A 192.0.2.1")
    if label in ("bogus", "hostile"):
        response = request.respond(rcode="SERVFAIL")
        text = b"bad signature" if label == "bogus" else b'"}\n\x1b[2J\xff' * 100
        response.use_edns(options=[dns.edns.GenericOption(EXTENDED_ERROR, b"\0\6" + text)])
        return response
    return request.respond(f"{request.name} 300 A 192.0.2.1")


def test_a_block_names_its_list_and_the_rule_that_won(lab):
    lab.larderd()
    (lab.path / "ads").write_text("ads.example\n0.0.0.0 exact.example\n||track*.example^\n")
    (lab.path / "more").write_text(
        "||deep.ads.example^\n||*.below.example^\n||worst.example^$important\n-ad.example^\n")
    resolver = start(lab, lab.upstream(by_name),
                     settings='query_log = "queries"\nblock_lists = ["ads", "more"]\nexact_hosts_lines = true')
    cases = [("a.b.ADS.example", "ads", "||ads.example^"), ("x.deep.ads.example", "more", "||deep.ads.example^"),
             ("exact.example", "ads", "|exact.example^"), ("tracker.example", "ads", "||track*.example^"),
             ("a.below.example", "more", "||*.below.example^"), ("worst.example", "more", "||worst.example^$important"),
             ("my-ad.example", "more", "-ad.example^")]
    for name in [name for name, _, _ in cases] + ["alias.example"] * 2:
        resolver.ask(name)
    *direct, missed, hit = map(causes, logged(lab, len(cases) + 2))
    assert direct == [{"source": "blocked", "ede": 15, "list": str(lab.path / file), "rule": rule}
                      for _, file, rule in cases]
    assert missed.pop("upstream") and missed == hit == {**direct[0], "alias_target": "cdn.ads.example."}


def test_a_miss_names_its_upstream_and_its_wait_and_a_failure_its_error(lab):
    lab.larderd()
    upstream, dead = lab.upstream(by_name), unused_address()
    resolver = start(lab, upstream, settings=f'query_log = "queries"\n[forward]\n"corp.example" = "{dead}"')
    for name in "slow.example", "slow.example", "bogus.example", "bogus.example", "a.corp.example", "hostile.example":
        resolver.ask(name)
    slow, hit, bogus, remembered, unreachable, hostile = logged(lab, 6)
    assert causes(slow) == {"source": "upstream", "upstream": upstream.address} and slow["duration_ms"] >= 300
    assert causes(hit) == {"source": "cache"} and hit["duration_ms"] == 0
    assert causes(remembered) == {"source": "failure", "ede": 6, "ede_text": "bad signature"}
    assert causes(bogus) == {**causes(remembered), "upstream": upstream.address}
    assert (unreachable["upstream"], unreachable["ede"]) == (dead, 23)
    assert hostile["ede_text"].startswith('"}\\010\\027[2J\\255') and len(hostile["ede_text"]) <= 300

    assert resolver.metric("reply_duration_seconds_count") == 6
    assert 1 <= resolver.metric("reply_duration_seconds_bucket", le="0.0001") <= 5
    assert resolver.metric("reply_duration_seconds_bucket", le="0.25") == sum(
        line["duration_ms"] <= 250 for line in logged(lab, 6))
    assert resolver.metric("reply_duration_seconds_sum") == pytest.approx(
        sum(line["duration_ms"] for line in logged(lab, 6)) / 1000)


def test_a_stale_answer_names_the_upstream_that_it_waited_for(lab):
    lab.larderd()
    upstream = lab.upstream(lambda request: request.respond(f"{WWW} 1 A 192.0.2.1"))
    resolver = start(lab, upstream, "--serve-stale", 60, "--stale-wait-ms", 150,
                     settings='query_log = "queries"\nquery_log_only = "slow"')
    resolver.ask(WWW)
    upstream.handler = silence
    wait_until(lambda: resolver.ask(WWW).answer[0].ttl == 30, "a stale answer")
    line = wait_until(lambda: [line for line in logged(lab, 1) if line["source"] == "stale"])[0]
    assert causes(line) == {"source": "stale", "upstream": upstream.address, "ede": 3}


@pytest.mark.parametrize("kinds, labels", [
    (["failed"], ["bogus"]), (["blocked"], ["ads"]), (["slow", "Blocked"], ["ads", "slow"])])
def test_the_log_can_be_limited(lab, kinds, labels):
    (lab.path / "ads").write_text("ads.example\n")
    resolver = start(lab, lab.upstream(by_name), settings=f"""query_log = "queries"
        block_lists = "ads"
        query_log_only = {json.dumps(kinds)}
        query_log_slow_ms = 290""")
    for label in "www", "ads", "bogus", "slow":
        resolver.ask(f"{label}.example")
    assert resolver.terminate() == 0
    assert [line["name"] for line in logged(lab, 1)] == [f"{label}.example." for label in labels]


def test_an_unknown_kind_is_refused_with_the_choices(lab):
    (lab.path / "bad.toml").write_text('upstream = "192.0.2.53"\nquery_log_only = ["errors"]')
    assert """bad.toml:2: query_log_only: 'errors' will not do; write "failed", "blocked" or "slow\"""" in refusal(
        lab, "--config", lab.path / "bad.toml", "--check-config")
