"""Metrics and alert rules, as judged by Prometheus's own programs."""

import json
import re
import urllib.parse

import pytest

from harness import ROOT, free_port, http_get, require, run, wait_until

ALERTS = ROOT / "packaging/prometheus/alerts.yml"
MANUAL = ROOT / "docs/monitoring.md"


def fetch(address, path):
    status, text = http_get(int(address.rpartition(":")[2]), path)
    assert status == 200, text
    return text


def families(address):
    return set(re.findall(r"^# TYPE (\w+)", fetch(address, "/metrics"), re.M))


@pytest.fixture(scope="module")
def targets(module_lab):
    """Provides where larderd and a resolver serve their metrics, after one miss and two hits."""
    larderd, resolver = (f"127.0.0.1:{free_port()}" for _ in range(2))
    module_lab.larderd("--metrics", larderd, "--snapshot", module_lab.path / "snapshot")
    server = module_lab.resolver(module_lab.upstream(), "--metrics", resolver, "--valkey", f"127.0.0.1:{free_port()}")
    server.ask("www.example.")
    wait_until(lambda: "\nlarder_entries 1\n" in fetch(larderd, "/metrics"), "the answer to be stored")
    server.ask("www.example.")
    server.ask("www.example.")
    return larderd, resolver


def test_the_metrics_pass_promtool(targets):
    for address in targets:
        run(require("promtool"), "check", "metrics", input=fetch(address, "/metrics"))


def test_each_alert_fires_when_it_should_and_not_before():
    cases = ROOT / "tests/system/packaging/alerts_test.yml"
    run(require("promtool"), "test", "rules", cases)
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(re.findall(r'name="(\w+)"', cases.read_text()))


def test_the_alerts_use_only_metrics_that_exist(targets):
    used = set(re.findall(r"\blarder_\w+", ALERTS.read_text()))
    assert used and used <= families(targets[0]) | families(targets[1])


def test_the_manual_names_each_metric_of_larderd_and_each_alert(targets):
    rows = "\n".join(re.findall(r"^\| (`.*?) \|", MANUAL.read_text(), re.M))
    assert set(re.findall(r"larder_\w+", rows)) == families(targets[0])
    assert set(re.findall(r"Larder\w+", rows)) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))


def test_prometheus_scrapes_with_the_manuals_settings(lab, targets):
    settings = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)[1]
    settings = settings.replace("127.0.0.1:9153", targets[0]).replace("127.0.0.1:9154", targets[1])
    settings = settings.replace("/usr/share/larder/alerts.yml", str(ALERTS))
    (lab.path / "prometheus.yml").write_text("global: {scrape_interval: 1s}\n" + settings)
    address = f"127.0.0.1:{free_port()}"
    prometheus = lab.start(require("prometheus"), "--config.file", lab.path / "prometheus.yml",
                           "--storage.tsdb.path", lab.path / "data", "--web.listen-address", address)
    prometheus.wait_for_log("ready to receive")

    def values(expression):
        page = fetch(address, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return [float(sample["value"][1]) for sample in json.loads(page)["data"]["result"]]

    wait_until(lambda: values("up") == [1, 1] and values("larder_hits_total") == [2], "both to be scraped")
    assert values("larder_entries") == [1]
    assert values("larder_resolver_hits_total") == [2]
    assert values("sum(larder_arena_use_bytes)") == values("larder_arena_bytes") == [8 << 20]
    assert "LarderdDown" in fetch(address, "/api/v1/rules")
