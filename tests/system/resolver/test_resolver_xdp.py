"""`--xdp`, with ordinary clients behind a veth pair."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import socket
import threading
import time
from pathlib import Path

import dns.edns
import dns.flags
import dns.message
import pytest

from bench.lab.process import LARDER_READY, is_paused
from harness import ROOT, free_port, make_query, rdata, require, run, unavailable, wait_until
from harness.programs import Resolver
from larderd.support import SOAK_FACTOR
from resolver.support import WWW, address, perf_result, rcode, start
from resolver.transports import proxy_header
from resolver.veth import CLIENT, INTERFACE, SERVER, ipv4_frame, network

LOCAL = make_query("localhost").to_wire()
BATCH = 32
families = pytest.mark.parametrize("host", SERVER.values())


@pytest.fixture(autouse=True, scope="module")
def can_use_xdp(module_lab):
    lines = module_lab.cli("doctor", "--json", "--xdp", "lo", check=False).stdout.splitlines()
    verdict = next(row for row in map(json.loads, lines) if row["check"] == "xdp")
    if verdict["verdict"] != "ok":
        unavailable(f"XDP cannot be used: {verdict['finding']}")


@pytest.fixture
def clients(lab):
    with network(lab) as clients:
        yield clients


@pytest.fixture
def four_queues(lab):
    with network(lab, 4) as clients:
        yield clients


def serve(lab, upstream=None, hosts=SERVER.values(), **options):
    """Starts a resolver with XDP. Unless `hosts` has a wildcard, it serves the same port on loopback too."""
    port = free_port()
    flags = [f"--listen={f'[{host}]' if ':' in host else host}:{port}" for host in hosts]
    return start(lab, upstream or lab.upstream(), "--xdp", INTERFACE, *flags,
                 port=free_port() if "0.0.0.0" in hosts else port, **options), port


def paths(resolver):
    return tuple(resolver.metric("datagrams_total", path=path) for path in ("xdp", "socket"))


def is_attached():
    return "xdp" in run("ip", "link", "show", INTERFACE).stdout


@pytest.mark.parametrize("hosts", [SERVER.values(), ["0.0.0.0", "::"]], ids=["named", "wildcard"])
def test_dig_gets_misses_and_hits_from_the_address_that_it_asked(lab, clients, hosts):
    lab.larderd()
    extra = [] if "::" not in hosts else ["10.1.0.9", "fd00:1::9"]
    for host in extra:
        run("ip", "address", "add", host, "dev", INTERFACE, *["nodad"] * (":" in host))
    upstream = lab.upstream()
    resolver, port = serve(lab, upstream, hosts)
    for number, host in enumerate([*SERVER.values(), *extra] * 2):
        name = f"n{number % (2 + len(extra))}.example"
        assert clients.run(require("dig"), f"@{host}", "-p", port, name, "+short").stdout == "192.0.2.1\n"
    assert paths(resolver) == (4 + 2 * len(extra), 0) and len(upstream.requests) == 2 + len(extra)
    assert "1 queue in copy mode, as the driver has no zero-copy" in resolver.log
    assert resolver.metric("xdp_mode", mode="copy") == 1
    assert clients.run("dig", f"@{SERVER[4]}", "-p", port, WWW, "+short", "+tcp").stdout == "192.0.2.1\n"


@families
def test_the_replies_are_those_of_the_sockets(lab, clients, host):
    lab.larderd()
    (lab.path / "list").write_text("blocked.example\n")
    (lab.path / "hosts").write_text("192.0.2.7 nas.example\n")
    records = {"alias": ["alias.example. 60 CNAME host.example.", "host.example. 60 A 192.0.2.1"],
               "to-nas": ["to-nas.example. 60 CNAME nas.example."],
               "large": [f'large.example. 60 TXT "{number:0>200}"' for number in range(5)]}
    upstream = lab.upstream(lambda request: request.respond(*records.get(request.name.partition(".")[0], [])))
    resolver, port = serve(lab, upstream, settings='block_lists = "list"\nhosts = "hosts"')
    queries = [make_query(name, rdtype, **options).to_wire()
               for name, rdtype in [("aLiAs.example", "A"), ("to-nas.example", "A"), ("large.example", "TXT"),
                                    ("none.example", "A"), ("blocked.example", "A"), ("nas.example", "A"), (WWW, "ANY")]
               for options in ({}, {"use_edns": 0, "payload": 4096}, {"use_edns": 1})]
    for wire in *queries, LOCAL[:-1], LOCAL + bytes(1300):
        resolver.ask_raw(wire)
        # A second may begin between two replies, and change their TTLs.
        assert any(clients.ask_raw(port, wire, host) == resolver.ask_raw(wire) for _ in range(3))
    assert paths(resolver)[0] >= len(queries)


def test_rules_limits_cookies_proxies_and_the_log_apply(lab, clients):
    clients.run("ip", "-batch", "-", input="".join(f"address add 10.1.0.{last}/24 dev client\n" for last in (3, 4, 5)))
    resolver, port = serve(lab, settings=f"""
        allow_private = false
        allow = ["{CLIENT[4]}", "10.7.0.0/16"]
        deny = "10.1.0.3"
        proxy_from = "10.1.0.4"
        rate_limit = 3
        cookies = true
        query_log = "queries"
    """)

    def send(last, wire):
        client = clients.socket(socket.AF_INET, socket.SOCK_DGRAM)
        client.bind((f"10.1.0.{last}", 0))
        client.sendto(wire, (SERVER[4], port))
        return client

    def ask(last, wire):
        return dns.message.from_wire(send(last, wire).recv(512))

    send(3, LOCAL)
    assert rcode(ask(5, LOCAL)) == "REFUSED" and resolver.metric("rejections_total", reason="denied") == 1
    for name in "localhost", WWW:
        assert ask(4, proxy_header("10.7.0.1", 2) + make_query(name).to_wire()).answer
    with_cookie = clients.ask(port, "localhost", options=[dns.edns.GenericOption(10, bytes(8))])
    assert len(with_cookie.options[0].to_wire()) == 24
    lines = wait_until(lambda: len(found := (lab.path / "queries").read_text().splitlines()) == 4 and found, "the log")
    assert [(entry["client"], entry["transport"]) for entry in map(json.loads, lines)] == [
        (client, "udp") for client in ("10.1.0.5", "10.7.0.1", "10.7.0.1", CLIENT[4])]
    client = clients.connect(port)
    for _ in range(60):
        client.send(LOCAL)
    wait_until(lambda: dns.message.from_wire(client.recv(512)).flags & dns.flags.TC, "a truncated reply")
    assert paths(resolver)[1] == 0


def test_only_sound_frames_for_this_host_are_answered(lab, clients):
    run("ip", "address", "add", "10.9.0.1", "dev", "lo")
    resolver, port = serve(lab, hosts=["0.0.0.0"])
    other = socket.socket(type=socket.SOCK_DGRAM)
    lab.at_scope_exit(other.close)
    other.bind((SERVER[4], 0))
    other.settimeout(30)
    client, raw = clients.connect(port), clients.raw()
    ports = client.getsockname()[1], port
    for fault in [{"mac": "02:00:00:00:00:09"}, {"destination": "10.1.0.77"}, {"source": "127.0.0.1"},
                  {"source": SERVER[4]}, {"source": "10.9.0.1"}, {"damage": "ip"}, {"damage": "udp"}]:
        raw.send(ipv4_frame(ports, b"\xff\xff" + LOCAL[2:], **fault))
    raw.send(ipv4_frame((ports[0], other.getsockname()[1]), LOCAL))
    assert other.recv(512) == LOCAL
    for frame in ipv4_frame(ports, b"\0\1" + LOCAL[2:]), ipv4_frame(ports, b"\0\2" + LOCAL[2:], options=b"\1" * 4):
        raw.send(frame)
        assert client.recv(512)[:2] == frame[-len(LOCAL):][:2]
    assert paths(resolver) == (1, 1)


@families
def test_fragments_and_replies_above_the_mtu_go_through_the_socket(lab, clients, host):
    lab.larderd()
    mtu = 1280 if ":" in host else 600
    for enter, end in ([], INTERFACE), (clients.enter, "client"):
        run(*enter, "ip", "link", "set", end, "mtu", mtu)
    text = [f'{WWW} 300 TXT "{number:0>200}"' for number in range(5)]
    resolver, port = serve(lab, lab.upstream(lambda request: request.respond(*text)), hosts=[host])
    for _ in "miss", "hit":
        assert len(rdata(clients.ask(port, WWW, host, rdtype="TXT", use_edns=0, payload=1232))) == 5
    assert dns.message.from_wire(clients.ask_raw(port, LOCAL + bytes(2000), host)).answer
    assert paths(resolver) == (2, 1)


def test_an_address_is_taken_up_once_the_host_has_it(lab, clients):
    resolver, port = serve(lab, hosts=["10.1.0.9"])
    assert "leaves all queries to the sockets for now" in resolver.log
    run("ip", "address", "add", "10.1.0.9/24", "dev", INTERFACE)
    resolver.wait_for_log("takes queries again")
    assert clients.ask(port, "localhost", "10.1.0.9").answer and paths(resolver) == (1, 0)


def test_a_large_mtu_falls_back_to_generic_mode(lab, clients):
    for enter, end in ([], INTERFACE), (clients.enter, "client"):
        run(*enter, "ip", "link", "set", end, "mtu", 9000)
    assert "mtu 1500" in diagnose(lab)["interface"]["remedy"]
    resolver, port = serve(lab)
    assert "in generic mode, as the driver does not run it with an MTU of 9000" in resolver.log
    assert all(clients.ask(port, "localhost", host).answer for host in SERVER.values()) and paths(resolver) == (2, 0)
    assert dns.message.from_wire(clients.ask_raw(port, LOCAL + bytes(3000))).answer and paths(resolver) == (2, 1)


def diagnose(lab, *prefix, interface=INTERFACE):
    lines = lab.run(*prefix, lab.binary("larder"), "doctor", "--json", "--xdp", interface, check=False).stdout
    return {row["check"]: row for row in map(json.loads, lines.splitlines())}


def test_another_program_or_a_missing_interface_falls_back_to_sockets(lab, clients):
    assert [diagnose(lab)[check]["verdict"] for check in ("xdp", "interface")] == ["ok", "ok"]
    serve(lab)
    second, port = serve(lab)
    assert "using only sockets, and no XDP: server has another XDP program" in second.log
    assert clients.ask(port, "localhost").answer and paths(second) == (0, 1)
    assert second.metric("xdp_mode", mode="copy") == 0
    assert "xdp off" in diagnose(lab)["interface"]["remedy"]
    assert "there is no interface 'nothing'" in lab.resolver(lab.upstream(), "--xdp", "nothing").log
    assert diagnose(lab, interface="nothing")["interface"]["verdict"] == "problem"


def test_an_interface_that_hides_vlan_tags_is_left_to_the_sockets(lab, clients):
    """Any device on top of the interface stands for a VLAN here, since not every kernel has those."""
    run("ip", "link", "add", "link", INTERFACE, "name", "upper", "type", "macvlan")
    with_sysfs = ["unshare", "--mount", "sh", "-c", 'mount -t sysfs sysfs /sys && exec "$@"', "sh"]
    command = [*with_sysfs, lab.binary("larder-resolver"), "--listen", f"{SERVER[4]}:{free_port()}", "--xdp", INTERFACE,
               "--upstream", "127.0.0.1:1"]
    assert "ethtool -K server rxvlan off" in lab.start(*command, ready=LARDER_READY).log and not is_attached()
    assert "rxvlan off" in diagnose(lab, *with_sysfs)["interface"]["remedy"]
    run(require("ethtool"), "-K", INTERFACE, "rxvlan", "off")
    assert diagnose(lab, *with_sysfs)["interface"]["verdict"] == "ok"


def capabilities(pid):
    return int(re.search(r"CapPrm:\s+(\w+)", Path(f"/proc/{pid}/status").read_text())[1], 16)


@pytest.mark.parametrize("granted", ["+bpf,+net_admin,+net_raw,+net_bind_service", "+net_admin"])
def test_three_capabilities_and_8_mib_are_enough_and_workers_hold_none(lab, four_queues, granted):
    lab.path.chmod(0o755)
    port, user = free_port(), 60000 + os.getpid() % 5000
    resolver = lab.start("prlimit", f"--memlock={8 << 20}", "setpriv", "--reuid", user, "--regid", user,
                         "--clear-groups", "--inh-caps", f"-all,{granted}", "--ambient-caps", f"-all,{granted}",
                         shutil.copy(lab.binary("larder-resolver"), lab.path), "--listen", f"{SERVER[4]}:{port}",
                         "--xdp", INTERFACE, "--upstream", "127.0.0.1:1", ready=LARDER_READY, kind=Resolver, port=port)
    assert ("4 queues in copy mode" if "bpf" in granted else "CAP_BPF") in resolver.log
    assert four_queues.ask(port, "localhost").answer
    assert {capabilities(pid) for pid in resolver.workers()} == {0}
    assert capabilities(resolver.pid) == (1 << 10 if "bind" in granted else 0)


def test_nothing_stays_attached_after_kill_9_even_with_a_stopped_worker(lab, clients):
    resolver, port = serve(lab)
    worker = resolver.workers()[0]
    assert is_attached() and capabilities(worker) == 0
    assert not any("bpf" in os.readlink(path) for path in Path(f"/proc/{worker}/fd").iterdir())
    os.kill(worker, signal.SIGSTOP)
    resolver.signal(signal.SIGKILL)
    wait_until(lambda: not is_attached(), "the program to go")
    resolver.restart()
    assert clients.ask(port, "localhost").answer and paths(resolver) == (1, 0)


@pytest.mark.parametrize("workers", [1, 3, 6])
def test_every_queue_is_served_by_any_number_of_workers(lab, four_queues, workers):
    resolver, port = serve(lab, workers=workers)
    assert all(four_queues.ask(port, WWW, host).answer for host in list(SERVER.values()) * 40)
    assert paths(resolver) == (80, 0)


def test_queues_that_cannot_send_are_left_to_the_sockets(lab, four_queues):
    run(require("ethtool"), "-L", INTERFACE, "tx", 2)
    resolver, port = serve(lab)
    assert all(four_queues.ask(port, "localhost").answer for _ in range(80))
    assert "2 queues" in resolver.log and sum(paths(resolver)) == 80


def test_a_stopped_worker_leaves_its_queue_to_the_sockets(lab, clients):
    resolver, port = serve(lab, workers=4)
    owner = next(pid for pid in resolver.workers()
                 if any("xdp-frames" in os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()))
    os.kill(owner, signal.SIGSTOP)
    wait_until(lambda: is_paused(owner), "the worker to stop")
    sockets = [clients.connect(port) for _ in range(40)]
    for client in sockets * 20:
        client.send(LOCAL)
        time.sleep(0.0005)
    wait_until(lambda: paths(resolver)[1] > 0, "the sockets to get queries")
    assert paths(resolver)[0] == 0
    with contextlib.suppress(ProcessLookupError):  # By now, it may have been replaced as hung.
        os.kill(owner, signal.SIGCONT)
    assert all(client.recv(512) for client in sockets * 20)


def ask_without_loss(clients, port, stop, outcome):
    sockets = [clients.connect(port, host) for host in list(SERVER.values()) * 8]
    try:
        while not stop.is_set():
            wires = [make_query(f"slow{len(outcome)}.example").to_wire(), *[LOCAL] * (len(sockets) - 1)]
            for turn in range(20):
                for client, wire in list(zip(sockets, wires))[turn > 0:]:
                    client.send(wire)
                assert all(client.recv(512)[7] == 1 for client in sockets[1:])
                time.sleep(0.002)
            outcome.append(sockets[0].recv(512)[7] == 1)
    except (AssertionError, OSError) as failure:
        outcome.append(failure)


def test_reloads_and_takeovers_lose_nothing_and_stay_on_xdp(lab, four_queues):
    upstream = lab.upstream(lambda request: threading.Timer(0.1, request.send, [address(1)(request)]).start())
    first, port = serve(lab, upstream, workers=2)
    resolver, stop, outcome = first, threading.Event(), []
    thread = threading.Thread(target=ask_without_loss, args=[four_queues, port, stop, outcome])
    thread.start()
    try:
        for number in range(5):
            resolver.signal(signal.SIGHUP)
            resolver.wait_for_log("reloaded")
            old, resolver = resolver, lab.start(*first.argv, "--takeover", "--workers", 1 + number, ready=LARDER_READY)
            assert old.wait() == 0
            if "before Linux 6.4" in resolver.log:
                pytest.skip("this kernel cannot pass AF_XDP rings on")
            wait_until(lambda: paths(first)[0] > 100 or not thread.is_alive(), "queries through XDP")
    finally:
        stop.set()
        thread.join()
    assert set(outcome) == {True}
    assert first.metric("xdp_frames_in_flight") == 0
    assert resolver.terminate() == 0
    wait_until(lambda: not is_attached(), "the program to go")


def test_killed_workers_cost_at_most_a_batch_each_and_leak_no_frame(lab, four_queues):
    rounds = 2 * SOAK_FACTOR
    resolver, port = serve(lab, workers=4)
    (lab.path / "names").write_text("localhost A\n")
    load = lab.start(*four_queues.enter, require("dnsperf"), "-s", SERVER[4], "-p", port, "-d", lab.path / "names",
                     "-c", 32, "-q", 200, "-t", 2, "-l", 3600, "-b", 4000)
    chance = random.Random(os.environ.get("LARDER_SOAK_SEED"))
    for _ in range(rounds):
        time.sleep(2.1)  # A worker that dies sooner is restarted only after a pause.
        for pid in wait_until(lambda: len(workers := resolver.workers()) == 4 and workers, "every worker"):
            os.kill(pid, signal.SIGKILL)
            time.sleep(chance.uniform(0, 0.02))
    wait_until(lambda: resolver.metric("worker_restarts_total") == 4 * rounds and resolver.page("/readyz")[0] == 200,
               "the last restart")
    time.sleep(2.1)
    load.signal(signal.SIGINT)
    result = perf_result(load)
    print(f"{4 * rounds} kills: {result}")
    assert result.get("lost", 0) <= BATCH * 4 * rounds and paths(resolver)[0] > result["NOERROR"] / 2
    wait_until(lambda: resolver.metric("xdp_frames_in_flight") == 0, "every frame to be in a ring")


def test_a_build_without_clang_says_so(lab):
    result = lab.run(require("cmake"), "-S", ROOT, "-B", lab.new_folder(), "-DLARDER_TESTS=OFF",
                     "-DLARDER_BPF_COMPILER=OFF")
    assert "Building without XDP" in result.stderr
