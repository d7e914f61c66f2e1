"""The Grafana dashboard's queries, on a real Prometheus that scrapes real traffic."""

import itertools
import json
import math
import re
import urllib.parse

from harness import ROOT, free_port, http_get, require, wait_until
from resolver.support import WWW, start, unused_address

DASHBOARD = json.loads((ROOT / "packaging/grafana/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]


def start_prometheus(lab, targets):
    """Returns a function that calls its API."""
    jobs = [{"job_name": job, "static_configs": [{"targets": [target]}]} for job, target in targets.items()]
    settings = {"global": {"scrape_interval": "500ms"}, "scrape_configs": jobs}
    (lab.path / "prometheus.yml").write_text(json.dumps(settings))
    port = free_port()
    lab.start(require("prometheus"), "--config.file", lab.path / "prometheus.yml", "--storage.tsdb.path",
              lab.path / "data", "--web.listen-address", f"127.0.0.1:{port}").wait_for_log("ready to receive")

    def call(path, parameters):
        status, text = http_get(port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]
    return call


def test_every_query_of_every_panel_has_data(lab):
    larderd = f"127.0.0.1:{free_port()}"
    lab.larderd("--metrics", larderd)
    (lab.path / "ads").write_text("ads.example\n")
    resolver = start(lab, lab.upstream(),
                     settings=f'block_lists = "ads"\nforward."dead.example" = "{unused_address()}"')
    metrics = resolver.argv[resolver.argv.index("--metrics") + 1]
    call = start_prometheus(lab, {"larderd": larderd, "larder-resolver": metrics})
    serials = itertools.count()

    def values(target, variables):
        query = re.sub(r"\$(\w+)", lambda found: variables[found[1]], target["expr"])
        series = call("query", {"query": query})["result"]
        for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
            assert all(label in each["metric"] for each in series)
        return [value for each in series if not math.isnan(value := float(each["value"][1]))]

    def variables_once_scraped():
        """Gives each variable its first choice, as Grafana would find them."""
        variables = {"__rate_interval": "1m"}
        for variable in DASHBOARD["templating"]["list"]:
            if variable["type"] == "query":
                metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
                if not (choices := call(f"label/{label}/values", {"match[]": metric})):
                    return None
                variables[variable["name"]] = choices[0]
        return variables

    def has_rates_after_more_traffic():
        serial = next(serials)
        for name in WWW, f"{serial}.example", f"{serial}.dead.example", "ads.example", "localhost":
            resolver.ask(name)
        return all(sum(values({"expr": f"rate({metric}[1m])", "legendFormat": ""}, {})) > 0 for metric in (
            "larder_hits_total", "larder_inserts_total", "larder_resolver_hits_total"))

    variables = wait_until(variables_once_scraped, "both to be scraped")
    wait_until(has_rates_after_more_traffic, "Prometheus to see the traffic")
    results = {panel["title"]: [values(target, variables) for target in panel["targets"]] for panel in PANELS}
    assert len(results) == len(PANELS) > 10
    assert [title for title, targets in results.items() if not all(targets)] == []
    # This traffic overloads nothing, and its misses may all have ended by the time of a scrape.
    idle = {title for title, targets in results.items() if not any(map(any, targets))}
    assert idle <= {"Turned away", "Open work"}
    assert results["Upstreams down"] == [[1]] and 0 < results["SERVFAIL"][0][0] < 1


def test_no_two_panels_overlap_or_share_an_id():
    cells = [(x, y) for panel in DASHBOARD["panels"] for place in [panel["gridPos"]]
             for x in range(place["x"], place["x"] + place["w"]) for y in range(place["y"], place["y"] + place["h"])]
    assert len(cells) == len(set(cells)) and max(x for x, _ in cells) < 24
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
