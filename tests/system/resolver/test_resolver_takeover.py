"""A resolver that replaces another, directly or through systemd, loses no query."""

import contextlib
import itertools
import os
import re
import shutil
import socket
import sys
import threading
import time

import dns.message
import pytest

from bench.lab.process import LARDER_READY
from harness import free_port, make_query, rdata, require, unavailable, wait_until
from harness.programs import Resolver
from resolver.support import WWW, Client, address, own_network, silence, start
from resolver.transports import Connection, HttpsConnection, TlsConnection, start_everywhere

NOBODY = 65534


def succeed(lab, old, *flags, wait=True):
    """Starts the same command with --takeover."""
    argv = [word for word in old.argv if word != "--takeover"]
    new = lab.start(*argv, "--takeover", *flags, kind=Resolver, port=old.port, ready=LARDER_READY, wait=wait)
    new.ports, new.certificate = getattr(old, "ports", {"tcp": old.port}), getattr(old, "certificate", None)
    return new


def answer_slowly(request):
    if request.name.startswith("slow"):
        threading.Timer(0.3, request.send, [address(1)(request)]).start()
        return None
    return address(1)(request)


class Load(contextlib.AbstractContextManager):
    """Asks for hits and slow misses from 16 UDP ports and on one TCP connection, and never asks twice."""

    def __init__(self, resolver):
        self.sent = 0
        self.failures = []
        self._stopped = False
        self._threads = [threading.Thread(target=self._run, args=[resolver, kind]) for kind in ("udp", "tcp")]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped = True
        for thread in self._threads:
            thread.join()

    def _run(self, resolver, kind):
        try:
            with contextlib.ExitStack() as stack:
                if kind == "udp":
                    sockets = [stack.enter_context(Client(resolver)).socket for _ in range(16)]
                    ends = [(each.send, lambda each=each: each.recv(512)) for each in sockets]
                else:
                    connection = stack.enter_context(Connection(resolver))
                    ends = [(connection.send, connection.receive)] * 16
                self._ask(ends, kind)
        except Exception as failure:
            self.failures.append(f"{kind}: {failure!r}")

    def _ask(self, ends, kind):
        hit = make_query(WWW).to_wire()
        for turn in itertools.takewhile(lambda _: not self._stopped, itertools.count()):
            ends[0][0](make_query(f"slow{turn}.{kind}.example").to_wire())
            for _ in range(30):
                for send, _ in ends[1:]:
                    send(hit)
                assert all(receive()[7] == 1 for _, receive in ends[1:])
                self.sent += len(ends) - 1
                time.sleep(0.01)
            assert ends[0][1]()[7] == 1


def test_twenty_takeovers_under_hits_and_slow_misses_lose_no_query(lab):
    lab.larderd()
    resolvers = [start_everywhere(lab, lab.upstream(answer_slowly), workers=2)]
    resolvers[0].ask(WWW)
    with Load(resolvers[0]) as load:
        for number in range(20):
            resolvers.append(succeed(lab, resolvers[-1], "--workers", [1, 3, 2, 4][number % 4]))
            for connect in TlsConnection, HttpsConnection:
                with connect(resolvers[-1]) as connection:
                    assert connection.ask(WWW).answer
            before = load.sent
            wait_until(lambda: load.sent > before + 200 or load.failures, "more queries")
        assert [old.wait() for old in resolvers[:-1]] == [0] * 20
    assert load.failures == []
    assert f"took over from process {resolvers[-2].pid}" in resolvers[-1].log
    assert resolvers[0].metric("workers") == 4


def test_the_old_one_finishes_a_miss_that_takes_seconds(lab):
    upstream = lab.upstream(silence)
    old = start(lab, upstream)
    with Client(old) as client:
        client.send(WWW)
        request = wait_until(lambda: upstream.requests, "the query")[0]
        succeed(lab, old)
        old.wait_for_log("has taken over")
        time.sleep(1.5)
        request.send(address(7)(request))
        assert rdata(client.receive()) == ["192.0.2.7"]
    assert old.wait() == 0


@pytest.mark.parametrize("flags, complaint", [
    (["--tag", "x" * 100], "at most 64 bytes"), (["--metrics", "TAKEN"], "cannot listen")])
def test_the_old_one_serves_on_if_the_new_one_fails_and_can_still_be_replaced(lab, flags, complaint):
    upstream = lab.upstream()
    old = start(lab, upstream)
    failed = succeed(lab, old, *(flag.replace("TAKEN", upstream.address) for flag in flags), wait=False)
    assert failed.wait() == 1 and complaint in failed.log
    assert old.ask(WWW).answer and old.ask(WWW, tcp=True).answer and old.metric("workers") == 1
    assert succeed(lab, old).ask(WWW).answer and old.wait() == 0


def test_of_several_at_once_exactly_one_is_left(lab):
    old = start(lab, lab.upstream())
    everyone = [old, *(succeed(lab, old, wait=False) for _ in range(4))]
    wait_until(lambda: sum(each.running for each in everyone) == 1, "all but one to exit")
    assert [each.exit_code for each in everyone].count(0) == 4 and old.ask(WWW).answer


def test_with_none_running_it_just_starts_and_another_cache_is_not_taken_over(lab):
    old = start(lab, lab.upstream(), "--takeover")
    other = succeed(lab, old, "--dir", lab.new_cache_dir(), wait=False)
    assert other.wait() == 1 and "no resolver with these addresses and this cache" in other.log
    assert old.ask(WWW).answer and old.running


@pytest.fixture
def as_nobody(lab):
    """Provides the start of a command that runs a copy of the resolver as another user."""
    if os.geteuid() != 0:
        unavailable("it takes root to run as two users")
    lab.path.chmod(0o755)
    return ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups",
            shutil.copy(lab.binary("larder-resolver"), lab.path)]


def test_each_end_checks_the_others_user(lab, as_nobody):
    port = free_port()
    flags = ["--listen", f"127.0.0.1:{port}", "--upstream", lab.upstream().address, "--takeover"]
    as_root = [lab.binary("larder-resolver"), *flags]
    first = lab.start(*as_root, ready=LARDER_READY)
    assert "hands over only to root and its own user" in lab.run(*as_nobody, *flags, check=False).stderr
    assert first.running and first.terminate() == 0

    second = lab.start(*as_nobody, *flags, ready=LARDER_READY)
    assert f"whose user is {NOBODY}" in lab.run(*as_root, check=False).stderr
    third = lab.start(*as_root, "--user", NOBODY, "--workers", 5, ready=LARDER_READY)
    last = lab.start(*as_nobody, *flags, "--workers", 7, ready=LARDER_READY, kind=Resolver, port=port)
    assert (second.wait(), third.wait()) == (0, 0)
    assert all(last.ask(WWW).answer for _ in range(30))


class Store:
    """Plays systemd's store of descriptors, as sd_notify(3) and sd_listen_fds(3) describe it."""

    # This moves the descriptors to 3 and up, as systemd does, and runs the program.
    LAUNCH = """if True:
        import fcntl, os, sys
        moved = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 500) for fd in sys.argv[1].split()]
        os.closerange(3, 500)
        for number, fd in enumerate(moved, 3):
            os.dup2(fd, number)
        os.execve(sys.argv[2], sys.argv[2:], {**os.environ, "LISTEN_PID": str(os.getpid())})"""

    def __init__(self, lab):
        self.lab = lab
        self.held = {}  # This maps each socket's inode to its name and descriptor.
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(lab.path / "notify"))
        self.socket.settimeout(30)
        lab.at_scope_exit(self.close)

    def close(self):
        self.socket.close()
        for _, fd in self.held.values():
            os.close(fd)

    def start(self, port, *flags):
        names, fds = zip(*self.held.values()) if self.held else ((), ())
        resolver = self.lab.start(
            sys.executable, "-c", self.LAUNCH, " ".join(map(str, fds)), self.lab.binary("larder-resolver"), *flags,
            kind=Resolver, port=port, pass_fds=fds,
            env={"NOTIFY_SOCKET": self.lab.path / "notify", "FDSTORE": 4096, "LISTEN_FDS": len(fds),
                 "LISTEN_FDNAMES": ":".join(names)})
        while self._take_message() != "READY=1":
            pass
        resolver.ports = {"tcp": port}
        return resolver

    def _take_message(self):
        data, fds, *_ = socket.recv_fds(self.socket, 4096, 1)
        name = re.search("FDNAME=(.*)|$", data.decode())[1]
        for fd in fds:
            assert data.startswith(b"FDSTORE=1\n") and ":" not in name
            if self.held.setdefault(os.fstat(fd).st_ino, (name, fd))[1] != fd:
                os.close(fd)
        if data.startswith(b"FDSTOREREMOVE=1\n"):
            for inode in [inode for inode, (its_name, _) in self.held.items() if its_name == name]:
                os.close(self.held.pop(inode)[1])
        return data.decode()


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_queries_wait_in_the_sockets_that_systemd_holds(lab, how):
    store, port = Store(lab), free_port()
    flags = ["--listen", f"127.0.0.1:{port}", "--upstream", lab.upstream().address]
    old = store.start(port, *flags, "--workers", 3)
    held = set(store.held)
    with contextlib.ExitStack() as stack:
        early = stack.enter_context(Connection(old))
        early.ask(WWW)
        getattr(old, how)()
        clients = [stack.enter_context(Client(old)) for _ in range(30)]
        for client in clients:
            client.send(WWW)
        late = stack.enter_context(Connection(old))
        late.send(make_query(WWW).to_wire())
        store.start(port, *flags, "--workers", 2)
        assert all(client.receive().answer for client in clients) and dns.message.from_wire(late.receive()).answer
        assert how == "kill" or early.ask(WWW).answer
    assert set(store.held) == held


def test_systemd_lets_go_of_an_address_that_is_no_longer_served(lab):
    store, port = Store(lab), free_port()
    upstream = ["--upstream", lab.upstream().address]
    store.start(port, "--listen", f"127.0.0.2:{port}", *upstream).terminate()
    assert store.start(port, "--listen", f"127.0.0.1:{port}", *upstream).ask(WWW).answer
    assert "127.0.0.2" not in lab.run(require("ss"), "-Hlntu", f"sport = {port}").stdout


def test_a_socket_for_both_families_is_refused(lab):
    port = free_port()
    with own_network():
        resolver = lab.start(require("systemd-socket-activate"), "--listen", f"[::]:{port}",
                             lab.binary("larder-resolver"), "--listen", f"[::]:{port}", "--upstream", "127.0.0.1:1",
                             ready="Listening on")
        socket.create_connection(("127.0.0.1", port)).close()
    assert resolver.wait() == 1 and "BindIPv6Only" in resolver.log


def test_a_socket_from_socket_activation_is_used(lab):
    port = free_port()
    resolver = lab.start(require("systemd-socket-activate"), "--datagram", "--listen", f"127.0.0.1:{port}",
                         "--setenv", f"LARDER_DIR={lab.cache_dir}", lab.binary("larder-resolver"), "--workers", 2,
                         "--listen", f"127.0.0.1:{port}", "--upstream", lab.upstream().address,
                         kind=Resolver, port=port, ready="Listening on")
    assert resolver.ask(WWW).answer and resolver.ask(WWW, tcp=True).answer
