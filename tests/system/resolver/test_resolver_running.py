"""The supervisor: workers that die or hang, reloads, privileges, metrics and the query log."""

import json
import os
import pwd
import re
import resource
import signal
import socket
from pathlib import Path

import dns.message
import pytest

from harness import frame, make_query, rdata, read_frame, require, wait_until
from resolver.support import WWW, Client, address, dnsperf, own_network, perf_result, silence, start


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def reload(resolver, settings=None):
    if settings is not None:
        resolver.settings.write_text(settings)
    done = resolver.log.count("reloaded")
    resolver.signal(signal.SIGHUP)
    resolver.wait_until(lambda: resolver.log.count("reloaded") > done, "to reload")


def test_queries_queued_for_a_killed_worker_are_answered_from_the_cache(lab):
    lab.larderd()
    upstream = lab.upstream()
    resolver = start(lab, upstream)
    resolver.ask(WWW)
    wait_until(lambda: lab.stats()["entries"])
    [worker] = resolver.workers()
    os.kill(worker, signal.SIGSTOP)
    wait_until(lambda: "\nState:\tT" in Path(f"/proc/{worker}/status").read_text())
    with Client(resolver) as client:
        for number in range(100):
            client.send(WWW, id=number)
        os.kill(worker, signal.SIGKILL)
        assert {client.receive().id for _ in range(100)} == set(range(100))
    assert (upstream.count(), resolver.metric("worker_restarts_total")) == (1, 1)


def test_a_hung_worker_is_replaced(lab):
    resolver = lab.resolver(lab.upstream())
    [worker] = resolver.workers()
    os.kill(worker, signal.SIGSTOP)
    resolver.wait_for_log(f"worker {worker} has hung")
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"] and is_gone(worker)


def test_a_crash_loop_backs_off_and_is_not_ready_meanwhile(lab):
    resolver = start(lab, lab.upstream())
    for deaths in range(1, 8):
        os.kill(wait_until(resolver.workers)[0], signal.SIGKILL)
        wait_until(lambda: resolver.log.count("starting another") == deaths)
    assert (resolver.page("/readyz")[0], resolver.page("/healthz")[0]) == (503, 200)
    assert re.findall(r"another in (\d+) ms", resolver.log) == ["100", "200", "400", "800", "1600"]
    wait_until(lambda: resolver.page("/readyz")[0] == 200)


@pytest.mark.parametrize("number, exit_code", [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_no_worker_outlives_its_supervisor(lab, number, exit_code):
    resolver = lab.resolver(lab.upstream(), workers=3)
    workers = resolver.workers()
    resolver.signal(number)
    assert (len(workers), resolver.wait()) == (3, exit_code)
    wait_until(lambda: all(map(is_gone, workers)), "the workers to end")


def test_the_service_manager_is_told_when_it_is_ready(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(30)
        manager.bind(str(lab.path / "notify"))
        lab.resolver(lab.upstream(), env={"NOTIFY_SOCKET": lab.path / "notify"})
        assert manager.recv(100) == b"READY=1"


def test_a_low_limit_on_descriptors_is_pointed_out(lab):
    resolver = lab.resolver(lab.upstream(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024)))
    assert "may open 1024 descriptors and can need 5096; raise the hard limit" in resolver.log
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]


def test_a_reload_applies_the_file_and_keeps_the_cache_and_the_counts(lab):
    lab.larderd()
    resolver = start(lab, None, settings=f'upstream = "{lab.upstream(address(1)).address}"', workers=3)
    resolver.ask(WWW)
    old = resolver.workers()
    (lab.path / "ads").write_text("ads.example\n")
    reload(resolver, f'upstream = "{lab.upstream(address(2)).address}"\nblock_lists = "ads"')
    assert [rdata(resolver.ask(name)) for name in (WWW, "new.example", "ads.example")] == [
        ["192.0.2.1"], ["192.0.2.2"], []]
    wait_until(lambda: all(map(is_gone, old)))
    assert (len(resolver.workers()), resolver.metric("queries_total", type="A")) == (3, 4)
    assert resolver.metric("worker_restarts_total") == 0


def test_a_bad_file_leaves_the_old_settings_running(lab):
    resolver = start(lab, lab.upstream(), settings="max_ttl = 7")
    [worker] = resolver.workers()
    resolver.settings.write_text("max_ttl = 9\nmin_tl = 1")
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log(r"keeping the old settings: .*toml:2: unknown key 'min_tl'")
    assert (resolver.workers(), resolver.metric("reloads_total", result="failed")) == ([worker], 1)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: is_gone(worker))
    assert resolver.ask(WWW).answer[0].ttl == 7


def test_a_reload_says_what_needs_a_restart(lab):
    resolver = start(lab, lab.upstream(), settings="workers = 1", workers=None)
    reload(resolver, "workers = 2")
    assert "restart to change them" in resolver.log and resolver.metric("workers") == 1


def test_a_reload_finishes_pending_misses_and_keeps_connections_open(lab):
    upstream = lab.upstream(silence)
    resolver = start(lab, upstream)
    [old] = resolver.workers()
    halved = frame(make_query("halved.example.com").to_wire())
    with Client(resolver) as client, socket.create_connection(("127.0.0.1", resolver.port), timeout=30) as connection:
        client.send("udp.example.com")
        connection.sendall(frame(make_query("tcp.example.com").to_wire()) + halved[:9])
        wait_until(lambda: upstream.count("udp.example.com") and upstream.count("tcp.example.com"))
        reload(resolver)
        upstream.handler = address(1)
        for request in list(upstream.requests):
            request.send(address(1)(request))
        assert rdata(client.receive()) == rdata(dns.message.from_wire(read_frame(connection))) == ["192.0.2.1"]
        wait_until(lambda: is_gone(old))
        connection.sendall(halved[9:])
        assert rdata(dns.message.from_wire(read_frame(connection))) == ["192.0.2.1"]


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_reloads_under_load_lose_no_query(lab, transport):
    lab.larderd()
    resolver = start(lab, lab.nsd({"example.": "* A 192.0.2.1"}), workers=3)
    load = dnsperf(lab, resolver, [f"n{i}.example" for i in range(4000)], "-m", transport, "-c", 8, "-Q", 4000, "-n", 1)
    wait_until(lambda: resolver.metric("misses_total") > 0)
    for _ in range(5):
        reload(resolver)
    assert perf_result(load) == {"NOERROR": 4000}


def test_root_is_dropped_after_binding_and_a_reload_still_works(lab):
    account = pwd.getpwnam("nobody")
    lab.path.chmod(0o755)
    with own_network():
        resolver = start(lab, lab.upstream(), "--user", "nobody", settings='query_log = "log"', port=53)
        reload(resolver, 'query_log = "log"\nmax_ttl = 7')
        assert resolver.ask(WWW).answer[0].ttl == 7
    for pid in resolver.pid, *wait_until(lambda: len(workers := resolver.workers()) == 1 and workers):
        status = dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        assert status["Uid"].split() + status["Gid"].split() == [str(account.pw_uid)] * 4 + [str(account.pw_gid)] * 4
        assert "0" not in status["Groups"].split() and int(status["CapPrm"], 16) == 0
    wait_until(lambda: WWW in (lab.path / "log").read_text())
    resolver.settings.chmod(0o600)
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log(f"keeping the old settings: .*Permission denied; let user {account.pw_uid} read it")


def test_metrics_are_summed_over_the_workers(lab):
    lab.larderd()
    upstream = lab.upstream(lambda r: r.respond(rcode="NXDOMAIN") if r.rdtype != "A" else address(1)(r))
    resolver = start(lab, upstream, workers=4)
    resolver.ask(WWW)
    wait_until(lambda: lab.stats()["entries"])
    for rdtype in ["A"] * 20 + ["AAAA", "TYPE999", "TYPE100"]:
        resolver.ask(WWW, rdtype)
    assert [resolver.metric("queries_total", type=name) for name in ("A", "AAAA", "other")] == [21, 1, 2]
    assert [resolver.metric("responses_total", rcode=name) for name in ("NOERROR", "NXDOMAIN")] == [21, 3]
    assert [resolver.metric(name) for name in ("hits_total", "misses_total", "workers")] == [20, 4, 4]
    assert resolver.metric("upstream_latency_seconds_count", upstream=upstream.address) == 4
    assert resolver.metric("upstream_latency_seconds_sum", upstream=upstream.address) > 0
    assert resolver.metric("upstream_up", upstream=upstream.address) == resolver.metric("cache_connected") == 1
    lab.run(require("promtool"), "check", "metrics", input=resolver.page("/metrics")[1])


def test_the_query_log_is_json_lines_and_follows_a_rotation(lab):
    lab.larderd()
    log = lab.path / "queries.jsonl"
    resolver = start(lab, lab.upstream(lambda request: request.respond(rcode="NXDOMAIN")),
                     settings=f'query_log = "{log}"')
    odd = 'a\\"b\\\\c\\010\\255.example.'
    resolver.ask(odd, "HTTPS", tcp=True)
    resolver.ask_raw(make_query(WWW).to_wire()[:15])
    wait_until(lambda: log.read_text().count("\n") == 2)
    first, second = map(json.loads, log.read_text().splitlines())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", first.pop("time"))
    assert first.pop("duration_ms") > 0 and first.pop("upstream").startswith("127.0.0.1:")
    assert first == {"client": "127.0.0.1", "transport": "tcp", "name": odd, "type": "HTTPS", "rcode": "NXDOMAIN",
                     "source": "upstream"}
    assert (second["name"], second["rcode"], second["source"]) == ("", "FORMERR", "rejected")
    log.rename(lab.path / "rotated")
    reload(resolver)
    resolver.ask(WWW)
    wait_until(lambda: WWW in log.read_text())
