"""What `larder top` and `larder doctor` learn from running resolvers, none of which serves metrics."""

import os
import shutil
import signal
import socket

import pytest

from cli.support import address, load, numbered, objects
from harness import binary, make_query, unavailable, wait_until
from resolver.support import WWW, unused_address

NOBODY = 65534
CACHE_GROUP = 54321


def top(lab):
    return objects(lab, "top")[0]


def top_when(lab, condition):
    return wait_until(lambda: condition(frame := top(lab)) and frame, "top to show the traffic")


def counted(frame, rate):
    """Returns how many queries a rate stands for."""
    return round(rate * frame["resolvers"]["seconds"])


def total(frame, key="queries"):
    return counted(frame, frame["resolvers"][key])


def ask_from(source, resolver, names):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.bind((source, 0))
        for name in names:
            client.sendto(make_query(name).to_wire(), ("127.0.0.1", resolver.port))
            client.recv(65535)


def configured(lab, upstream, settings, *flags, **options):
    path = lab.new_folder() / "resolver.toml"
    path.write_text(settings)
    resolver = lab.resolver(upstream, "--config", path, *flags, **options)
    resolver.settings = path
    return resolver


def test_light_traffic_is_counted_exactly_across_workers_and_a_reload(lab):
    lab.larderd()
    resolver = lab.resolver(lab.upstream(), workers=2)
    ask_from("127.0.0.2", resolver, ["hot.example."] * 25 + ["warm.example."] * 10)
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("reloaded")
    ask_from("127.0.0.3", resolver, ["HOT.example."] * 25 + ["\\027[2J.example."])
    frame = top_when(lab, lambda frame: total(frame) == 61)
    assert [(row["name"], counted(frame, row["rate"])) for row in frame["rising"]] == [
        ("hot.example.", 50), ("warm.example.", 10), ("\\027[2j.example.", 1)]
    assert [(row["address"], counted(frame, row["queries"])) for row in frame["resolvers"]["clients"]] == [
        ("127.0.0.2", 35), ("127.0.0.3", 26)]
    text = lab.cli("top").stdout
    assert "\\027[2j.example. A" in text and "\x1b" not in text and max(map(len, text.splitlines())) == 100


def test_a_flood_into_a_dead_zone_is_named_with_its_client_and_a_healthy_zone_is_not(lab):
    lab.larderd()
    load(lab, numbered(address("000000.healthy.example."), 3000))
    upstream, dead = lab.upstream(), unused_address()
    resolver = configured(lab, upstream, f'[forward]\n"corp.example" = "{dead}"')
    ask_from("127.0.0.2", resolver, [WWW] * 100)
    ask_from("127.0.0.66", resolver, (f"{number}.x.dead.corp.example." for number in range(1500)))
    frame = top_when(lab, lambda frame: total(frame, "failures") > 1200)
    resolvers = frame["resolvers"]
    assert [(zone["name"], zone["ede"], zone["flood"]) for zone in resolvers["failing_zones"]] == [
        ("x.dead.corp.example.", 23, True)]
    assert [(row["address"], row["up"]) for row in resolvers["upstreams"]] == [(dead, False), (upstream.address, True)]
    flooder = resolvers["clients"][0]
    assert flooder["address"] == "127.0.0.66" and flooder["failures"] == flooder["queries"]
    assert frame["zones"][0]["name"] == "healthy.example."
    assert [line.split()[0] for line in lab.cli("top").stdout.splitlines() if "FLOOD?" in line] == [
        "x.dead.corp.example."]

    assert lab.cli("doctor", check=False).returncode == 1
    assert f"no upstream works for 'corp.example.'; down: {dead}" == lab.diagnosis("upstreams")["finding"]
    assert "'x.dead.corp.example.' (Network Error)" in lab.diagnosis("failures")["finding"]


def test_the_resolvers_of_one_cache_are_added_up_and_a_successor_replaces_its_predecessor(lab):
    lab.larderd()
    upstream = lab.upstream()
    first, second = lab.resolver(upstream), lab.resolver(upstream)
    elsewhere = configured(lab, upstream, f'dir = "{lab.new_cache_dir()}"')
    for resolver, count in (first, 3), (second, 4), (elsewhere, 20):
        ask_from("127.0.0.1", resolver, [WWW] * count)
    frame = top_when(lab, lambda frame: frame["rising"] and frame["rising"][0]["hits"] >= 5)
    assert (frame["resolvers"]["count"], len(frame["rising"]), len(frame["resolvers"]["upstreams"])) == (2, 1, 1)

    successor = lab.resolver(upstream, "--takeover", port=first.port)
    assert first.wait() == 0
    elsewhere.settings.write_text("")
    elsewhere.signal(signal.SIGHUP)
    top_when(lab, lambda frame: frame["resolvers"]["count"] == 3)
    findings = [row["finding"] for row in objects(lab, "doctor", check=False) if row["check"] == "resolver"]
    assert {int(finding.split()[1]) for finding in findings} == {successor.pid, second.pid, elsewhere.pid}


def test_a_resolver_is_found_if_it_started_before_the_cache_and_wherever_the_cache_is_mounted(lab):
    if lab.run("unshare", "--mount", "true", check=False).returncode != 0:
        unavailable("cannot make a mount namespace")
    lab.cache_dir.rmdir()
    resolver = lab.resolver(lab.upstream())
    assert f"process {resolver.pid} serves" in lab.diagnosis("resolver")["finding"]
    lab.larderd()
    script = 'mount --bind "$LARDER_DIR" "$1" && exec "$2" top --json --dir "$1"'
    command = "unshare", "--mount", "sh", "-c", script, "sh", lab.new_folder(), binary("larder")
    wait_until(lambda: '"resolvers":{"count":1,' in lab.run(*command).stdout, "top to find it")


def test_a_client_whose_queries_are_dropped_is_still_seen(lab):
    lab.larderd()
    resolver = lab.resolver(lab.upstream(), "--deny", "127.0.0.9")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as denied:
        denied.bind(("127.0.0.9", 0))
        denied.sendto(make_query(WWW).to_wire(), ("127.0.0.1", resolver.port))
    assert top_when(lab, total)["resolvers"]["clients"][0]["address"] == "127.0.0.9"


def test_clients_are_shown_only_to_administrators_and_a_stranger_is_neither_told_nor_believed(lab):
    if os.geteuid() != 0:
        unavailable("only root can run as other users")
    lab.path.chmod(0o755)
    os.chown(lab.cache_dir, 0, CACHE_GROUP)
    lab.cache_dir.chmod(0o2750)
    lab.start("setpriv", "--regid", CACHE_GROUP, "--clear-groups", binary("larderd"), "--size", "8M", ready="ready")
    upstream = lab.upstream()
    ask_from("127.0.0.2", lab.resolver(upstream), [WWW])
    program = shutil.copy(binary("larder"), lab.path)

    def as_nobody(command, *groups):
        return lab.run(program, command, user=NOBODY, group=NOBODY, extra_groups=list(groups), check=False).stdout

    top_when(lab, lambda frame: frame["resolvers"]["clients"])
    text = as_nobody("top", CACHE_GROUP)
    assert upstream.address in text and WWW in text and "127.0.0.2" not in text and "clients" not in text
    assert "does not report to this user" in as_nobody("doctor")

    stranger = lab.resolver(upstream, "--user", "nobody")
    assert top(lab)["resolvers"]["count"] == 1
    assert f"process {stranger.pid} runs as user {NOBODY}, who may not" in lab.cli("doctor", check=False).stdout


def test_doctor_passes_a_host_before_the_first_start_and_fails_once_larderd_is_dead(lab):
    assert lab.diagnosis("server")["verdict"] == "warning" and lab.cli("doctor").returncode == 0
    server = lab.larderd()
    assert lab.diagnosis("resolver")["verdict"] == "warning"
    lab.resolver(lab.upstream())
    wait_until(lambda: lab.diagnosis("resolver")["verdict"] == "ok" and lab.cli("doctor"), "doctor to pass")
    server.kill()
    assert lab.diagnosis("server")["verdict"] == "problem" and lab.cli("doctor", check=False).returncode == 1
    wait_until(lambda: "cannot store answers" in lab.diagnosis("resolver")["finding"], "the resolver to notice")


def test_a_stopped_resolver_is_a_problem_and_hides_no_other(lab):
    lab.larderd()
    stopped, _ = lab.resolver(lab.upstream()), lab.resolver(lab.upstream())
    stopped.pause()
    resolvers = top(lab)["resolvers"]
    assert (resolvers["count"], resolvers["silent"]) == (1, 1)
    result = lab.cli("doctor", check=False)
    assert result.returncode == 1 and f"process {stopped.pid} does not answer" in result.stdout


@pytest.mark.parametrize("settings, finding", [
    ('block_lists = "missing"', "1 of the files"), ("serve_stail = 1", "unknown key 'serve_stail'")])
def test_doctor_warns_of_settings_that_are_not_in_force(lab, settings, finding):
    resolver = configured(lab, lab.upstream(), "")
    for text, verdict in (settings, "warning"), ("", "ok"):
        resolver.settings.write_text(text)
        resolver.signal(signal.SIGHUP)
        wait_until(lambda: lab.diagnosis("settings")["verdict"] == verdict, f"the verdict {verdict}")
        assert (finding in lab.diagnosis("settings")["finding"]) == (verdict == "warning")
