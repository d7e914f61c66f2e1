"""A disk that stands still or fills up, and a log that nobody reads, hold up neither DNS nor the health checks."""

import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import ask_raw, make_query, rdata, require, unavailable, wait_until
from resolver.support import WWW, rcode, start

# Its line in the query log takes over 1,200 bytes.
LONG_NAME = ".".join(["\\200" * 60] * 4)


def with_own_mounts(lab, *argv):
    """Starts a program in a private mount namespace. `.root` is the root folder as it sees it."""
    if lab.run(require("unshare"), "--mount", "true", check=False).returncode != 0:
        unavailable("this takes root, with mount namespaces")
    process = lab.start("unshare", "--mount", *argv, ready="ready")
    process.root = f"/proc/{process.pid}/root"
    return process


@pytest.fixture
def disk(lab):
    """Provides a file at `.path` that stands still within `with disk.stalled()`. `.real` has the same content."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        unavailable("this takes /dev/fuse")
    real, mount_point = lab.path / "real", lab.path / "slow"
    real.touch()
    mount_point.touch()
    server = with_own_mounts(lab, sys.executable, Path(__file__).with_name("slow_file.py"), real, mount_point)

    @contextlib.contextmanager
    def stalled():
        server.pause()
        try:
            yield
        finally:
            server.resume()

    server.real, server.path, server.stalled = real, f"{server.root}{mount_point}", stalled
    return server


def ask_often(resolver, times):
    query = make_query(LONG_NAME).to_wire()
    for _ in range(times):
        assert ask_raw(resolver.port, query).endswith(socket.inet_aton("192.0.2.1"))


def accounted_lines(resolver, log, queries):
    """Waits until each query is either in the log or counted as dropped, and returns the parsed lines."""
    wait_until(lambda: log.read_text().count("\n") + resolver.metric("query_log_drops_total") == queries)
    return [json.loads(line) for line in log.read_text().splitlines()]


def reload_until_it_reads(resolver):
    threads = Path(f"/proc/{resolver.pid}/task")
    before = len(list(threads.iterdir()))
    resolver.signal(signal.SIGHUP)
    wait_until(lambda: len(list(threads.iterdir())) > before, "the thread that reads")


def test_every_hit_is_answered_while_the_query_logs_disk_stands_still(lab, disk):
    lab.larderd()
    resolver = start(lab, lab.upstream(), settings=f'query_log = "{disk.path}"')
    resolver.ask(LONG_NAME)
    with disk.stalled():
        ask_often(resolver, 1200)
        assert resolver.page("/readyz")[0] == 200 and resolver.metric("query_log_drops_total") > 0
    assert len(accounted_lines(resolver, disk.real, 1201)) > 500
    assert (resolver.metric("hits_total"), resolver.metric("worker_restarts_total")) == (1200, 0)


def test_a_query_log_that_nobody_reads_stalls_no_query_and_does_not_delay_the_exit(lab):
    os.mkfifo(lab.path / "pipe")
    with open(os.open(lab.path / "pipe", os.O_RDONLY | os.O_NONBLOCK)):
        lab.larderd()
        resolver = start(lab, lab.upstream(), settings='query_log = "pipe"')
        ask_often(resolver, 1200)
        assert resolver.metric("query_log_drops_total") > 0 and resolver.terminate() == 0


def test_every_line_is_whole_after_the_query_logs_disk_was_full(lab):
    folder = lab.new_folder()
    holder = with_own_mounts(lab, "sh", "-ec", 'mount -t tmpfs -o size=256k tmpfs "$0"; echo ready; exec sleep inf',
                             folder)
    log, ballast = Path(f"{holder.root}{folder}/log"), Path(f"{holder.root}{folder}/ballast")
    ballast.write_bytes(bytes(192 << 10))
    lab.larderd()
    resolver = start(lab, lab.upstream(), settings=f'query_log = "{log}"')
    ask_often(resolver, 100)
    resolver.wait_for_log("cannot write the query log .*No space left")
    assert 0 < len(accounted_lines(resolver, log, 100)) < 100
    assert resolver.metric("unusable_files", kind="query_log") == 1

    ballast.unlink()
    resolver.ask(WWW)
    assert accounted_lines(resolver, log, 101)[-1]["name"] == WWW
    wait_until(lambda: resolver.metric("unusable_files", kind="query_log") == 0)


def test_the_last_queries_are_logged_before_the_resolver_exits(lab):
    resolver = start(lab, lab.upstream(), settings='query_log = "log"')
    ask_often(resolver, 20)
    assert resolver.terminate() == 0
    assert (lab.path / "log").read_text().count("\n") == 20


def test_health_checks_and_dns_are_answered_while_a_reload_reads(lab, disk):
    disk.real.write_text("old.example\n")
    resolver = start(lab, lab.upstream(), settings=f'block_lists = "{disk.path}"')
    disk.real.write_text("new.example\nnewer.example\n")
    with disk.stalled():
        reload_until_it_reads(resolver)
        resolver.signal(signal.SIGHUP)
        assert (resolver.page("/readyz")[0], resolver.metric("block_list_names")) == (200, 1)
        assert rcode(resolver.ask("old.example")) == "NXDOMAIN"
    # The second signal may stand for a change that the first reload missed, so it gets a reload of its own.
    wait_until(lambda: resolver.metric("reloads_total", result="applied") == 2)
    assert resolver.metric("block_list_names") == 2


def test_sigterm_does_not_wait_for_a_reload_to_finish_reading(lab, disk):
    resolver = start(lab, lab.upstream(), settings=f'block_lists = "{disk.path}"')
    with disk.stalled():
        reload_until_it_reads(resolver)
        assert resolver.terminate() == 0


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_standard_error_that_nobody_reads_stalls_nothing(lab, kind):
    """A container's log is a pipe, and the journal is a socket."""
    reading, writing = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
    with open(reading, "rb", 0) as reader, open(writing, "wb", 0) as writer:
        resolver = start(lab, lab.upstream(), stderr=writer, wait=False)
        seen = b""
        while b"ready" not in seen:
            seen += reader.read(4096)
        os.set_blocking(writing, False)
        while writer.write(b"\n" * 4096):
            pass
        os.set_blocking(writing, True)

        os.kill(resolver.workers()[0], signal.SIGKILL)
        wait_until(lambda: resolver.metric("worker_restarts_total") == 1)
        assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]

        os.set_blocking(reading, False)
        reader.readall()
        resolver.signal(signal.SIGHUP)
        wait_until(lambda: b"lines that the log could not take" in (reader.readall() or b""))
