"""No trouble with Valkey fails a query, and getting in takes the right password and certificates."""

import itertools
import socket
import threading

import pytest

from cli.support import one_line_error
from fleet.support import ACL, Host, Valkey, make_certificate, start_cluster
from harness import free_port, wait_until
from resolver.support import WWW, refusal, start, unused_address

PASSWORD = "correct horse #1"
NAMES = (f"n{number}.example.com." for number in itertools.count())


def assert_answers(host):
    assert host.address_of(next(NAMES)) == "192.0.2.1"


def assert_recovers(host):
    host.wait_for_valkey()
    wait_until(lambda: assert_answers(host) or host.metric("valkey_writes_total", result="stored"), "a write")


def test_a_resolver_starts_without_valkey_and_picks_it_up(lab):
    valkey = Valkey(lab)
    valkey.process.kill()
    host = Host(lab, lab.upstream(), valkey, up=False)
    assert_answers(host)
    assert (host.metric("valkey_up"), host.lookups("skipped")) == (0, 1)
    assert f"doing without Valkey at {valkey.address}" in host.resolver.log
    valkey.restart()
    assert_recovers(host)
    assert f"Valkey at {valkey.address} is back" in host.resolver.log


def test_a_stopped_valkey_opens_the_breaker_and_then_delays_nothing(lab):
    valkey = Valkey(lab)
    host = Host(lab, lab.upstream(), valkey, timeout_ms=100)
    valkey.process.pause()
    wait_until(lambda: assert_answers(host) or host.metric("valkey_breaker_trips_total"), "the breaker to open")
    failed, skipped = host.lookups("failed"), host.lookups("skipped")
    for _ in range(20):
        assert_answers(host)
    assert failed <= 3 and (host.lookups("failed"), host.lookups("skipped")) == (failed, skipped + 20)
    assert host.metric("valkey_up") == 0
    valkey.process.resume()
    assert_recovers(host)


def test_a_full_valkey_still_serves_what_it_has(lab):
    valkey, upstream = Valkey(lab), lab.upstream()
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    first.share(WWW)
    valkey("CONFIG", "SET", "maxmemory", 1)
    assert_answers(second)
    wait_until(lambda: second.metric("valkey_writes_total", result="failed") == 1)
    assert second.address_of(WWW) == "192.0.2.1" and upstream.count(WWW) == 1 and "OOM" in second.resolver.log


def test_a_host_that_cannot_read_the_purges_takes_no_answers(lab):
    valkey, upstream = Valkey(lab), lab.upstream()
    first, second = Host(lab, upstream, valkey), Host(lab, upstream, valkey)
    first.share(WWW)
    valkey("ACL", "SETUSER", "default", "-zrange")
    second.wait_for_valkey(up=False)
    second.ask(WWW)
    assert upstream.count(WWW) == 2 and "cannot follow the fleet's purges: Valkey failed: NOPERM" in second.resolver.log


@pytest.mark.parametrize("kind", ["connected", "cut off", "writable"])
def test_a_valkey_that_has_become_a_replica_is_not_up(lab, kind):
    valkey, upstream = Valkey(lab, "--replica-read-only", "no" if kind == "writable" else "yes"), lab.upstream()
    valkey("ACL", "SETUSER", "larder", "on", ">" + PASSWORD, *ACL)
    address, env = f"larder@{valkey.address}", {"LARDER_VALKEY_PASSWORD": PASSWORD}
    first, second = Host(lab, upstream, address, env=env), Host(lab, upstream, address, env=env)
    first.share(WWW)

    if kind == "connected":
        valkey("REPLICAOF", "127.0.0.1", Valkey(lab, "--repl-diskless-sync-delay", 0).port)
        wait_until(lambda: b"master_link_status:up" in valkey("INFO", "replication"), "the replica to connect")
    else:
        valkey("REPLICAOF", "127.0.0.1", free_port())
    second.wait_for_valkey(up=False)
    second.resolver.wait_for_log("cannot follow the fleet's purges: .*it is a replica")
    second.ask(WWW)
    assert (upstream.count(WWW), second.lookups("skipped")) == (2, 1)
    if kind == "writable":  # A read-only replica would refuse the purge anyway.
        assert "it is a replica" in one_line_error(second.cli("purge", WWW, "--fleet", check=False))

    valkey("REPLICAOF", "NO", "ONE")
    assert_recovers(second)


@pytest.mark.parametrize("noise", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"*2000000000\r\n",
                                   b"*1\r\n" * 100, b"+OK\r\n" * 9], ids=["http", "long", "deep", "unasked"])
def test_a_server_that_talks_nonsense_fails_no_query(lab, noise):
    def babble():
        for _ in range(2):  # The worker and the follower of purges each connect.
            connections.append(listener.accept()[0])
            connections[-1].sendall(noise)
    connections, port = [], free_port()
    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=babble, daemon=True).start()
        host = Host(lab, lab.upstream(), f"127.0.0.1:{port}", up=False)
        host.resolver.wait_for_log("doing without Valkey.*(protocol|nothing asked for)")
        assert_answers(host)
        assert host.metric("worker_restarts_total") == 0


def test_an_acl_user_with_the_documented_rights_gets_in_and_no_password_is_logged(lab):
    valkey, upstream = Valkey(lab), lab.upstream()
    valkey("ACL", "SETUSER", "larder", "on", ">" + PASSWORD, *ACL)
    valkey("CONFIG", "SET", "requirepass", "another " + PASSWORD)
    file = lab.path / "password"
    file.write_text("\ufeff" + PASSWORD + "\r\n")
    by_file = Host(lab, upstream, f"larder@{valkey.address}", "--valkey-password-file", file)
    by_variable = Host(lab, upstream, valkey, env={"LARDER_VALKEY_PASSWORD": "another " + PASSWORD})
    wrong = Host(lab, upstream, valkey, env={"LARDER_VALKEY_PASSWORD": PASSWORD}, up=False)
    without = Host(lab, upstream, valkey, up=False)

    by_file.share(WWW)
    by_variable.ask(WWW)
    assert upstream.count() == 1
    wrong.resolver.wait_for_log("does not accept the user and password")
    without.resolver.wait_for_log("wants a password")
    assert_answers(wrong)
    assert "wants a password" in one_line_error(without.cli("purge", WWW, "--fleet", check=False))
    assert "1 in Valkey" in by_file.cli("purge", WWW, "--fleet", "--valkey-password-file", file).stdout
    by_variable.wait_for_purges(1)
    for host in by_file, by_variable, wrong:
        notes = "".join(path.read_text() for path in host.cache_dir.glob("fleet*"))
        assert "horse" not in host.resolver.log + host.resolver.page("/metrics")[1] + notes


def test_tls_checks_the_server_and_shows_a_certificate(lab):
    server, server_pem = make_certificate(lab, "valkey.example")
    client, client_pem = make_certificate(lab, "host.example")
    port, upstream = free_port(), lab.upstream()
    Valkey(lab, "--tls-port", port, "--tls-cert-file", server, "--tls-key-file", server_pem,
           "--tls-ca-cert-file", client)
    address = f"tls://127.0.0.1:{port}#valkey.example"
    flags = "--valkey-ca-file", server, "--valkey-cert-file", client_pem

    first, second = Host(lab, upstream, address, *flags), Host(lab, upstream, address, *flags)
    first.share(WWW)
    second.ask(WWW)
    assert upstream.count() == 1
    first.cli("purge", WWW, "--fleet", *flags)
    second.wait_for_purges(1)
    for arguments, reason in [((address.replace("valkey.", "other."), *flags), "certificate is not accepted"),
                              ((address, *flags[2:]), "certificate is not accepted"), ((address, *flags[:2]), "")]:
        host = Host(lab, upstream, *arguments, up=False)
        host.resolver.wait_for_log("doing without Valkey.*" + reason)
        assert_answers(host)


def test_every_node_of_a_cluster_is_reached_over_tls_as_the_acl_user(lab):
    certificate, pem = make_certificate(lab, "valkey.example")
    primaries, _ = start_cluster(lab, 0, lambda: (
        "--tls-port", free_port(), "--tls-cluster", "yes", "--tls-auth-clients", "no", "--tls-cert-file", certificate,
        "--tls-key-file", pem, "--tls-ca-cert-file", certificate))
    for node in primaries:
        node("ACL", "SETUSER", "larder", "on", ">" + PASSWORD, *ACL)
    ports = [node("CONFIG", "GET", "tls-port")[1].decode() for node in primaries]
    upstream, trust = lab.upstream(), ("--valkey-ca-file", certificate)
    first, second = (Host(lab, upstream, f"tls://larder@127.0.0.1:{port}#valkey.example", *trust,
                          env={"LARDER_VALKEY_PASSWORD": PASSWORD}) for port in ports[:2])

    names = [f"n{number}.example.net" for number in range(20)]
    for name in names:
        first.share(name)
        second.ask(name)
    assert upstream.count() == len(names)
    assert all(node.answer_keys() and b"user=larder" in node("CLIENT", "LIST") for node in primaries)
    assert "20 in Valkey" in first.cli("purge", "--all", "--fleet", *trust).stdout
    second.wait_for_purges(1)
    assert second.names() == []


@pytest.mark.parametrize("flags, remedy", [
    (["--valkey", "redis://larder:hunter2@127.0.0.1"], "--valkey-password-file"),
    (["--valkey", "http://larder:hunter2@127.0.0.1"], "unknown protocol"),
    (["--valkey", "redis://hunter2@127.0.0.1"], "has no password"),
    (["--valkey", "hunter2@127.0.0.1", "--valkey", "127.0.0.2"], "the same user and TLS"),
    (["--valkey", "valkey.example:6379"], "not an IP address"),
    (["--valkey", "127.0.0.1#valkey.example"], "tls://"),
    (["--valkey", "127.0.0.1", "--valkey", "tls://127.0.0.2"], "the same user and TLS"),
    (["--valkey", "127.0.0.1", "--valkey-ca-file", "ca.pem"], "write tls://"),
    (["--valkey", "127.0.0.1", "--valkey-password-file", "/dev/null"], "on one line"),
    (["--valkey", "127.0.0.1", "--valkey-password-file", "/dev/zero"], "name another file"),
    (["--valkey", "tls://127.0.0.1", "--valkey-cert-file", "/dev/null"], "put both in that file"),
    (["--valkey", "127.0.0.1", "--valkey-timeout-ms", "0"], "from 1 to 2000"),
])
def test_a_bad_setting_gets_one_line_with_no_password_in_it(lab, flags, remedy):
    line = refusal(lab, "--check-config", "--upstream", unused_address(), *flags)
    assert remedy in line and "hunter2" not in line


def test_without_valkey_there_is_no_trace_of_a_fleet(lab):
    lab.larderd()
    resolver = start(lab, lab.upstream())
    resolver.ask(WWW)
    assert "valkey" not in resolver.page("/metrics")[1] and not list(lab.cache_dir.glob("fleet*"))
    assert "Valkey" not in lab.cli("purge", WWW).stderr
