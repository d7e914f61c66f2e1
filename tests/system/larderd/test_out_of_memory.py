"""The limits on what is read from files, and what each program does when memory runs out."""

import contextlib
import gzip
import os
import re
import resource
import signal
import socket
from pathlib import Path

import pytest

from cli.support import one_line_error, questions
from harness import BUILD, SANITIZED, binary, free_port, rdata, wait_until
from larderd.support import mounted, soak_only
from resolver.support import WWW, Client, rcode, start

MIB = 1 << 20
capped = pytest.mark.skipif(SANITIZED, reason="ASan cannot run under a cap on memory, and has its own operator new")

GOOD_ENTRY = ";; ENTRY: good.example. A NOERROR\ngood.example. 300 A 192.0.2.1\n;; CACHED:\n"
RECORD = "big.example. 300 IN A 192.0.2.1\n"


def cap(mib):
    """Returns options that limit a new process's heap."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))}


def allow_only(pid, more_mib):
    """Limits a running process's address space to what it has, and that much more."""
    size = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    resource.prlimit(pid, resource.RLIMIT_AS, (size + more_mib * MIB, resource.RLIM_INFINITY))


@contextlib.contextmanager
def cgroup_that_leaves(mib):
    """The cgroup's files are stand-ins, as a test has no business moving processes between cgroups."""
    with mounted("/sys/fs/cgroup", "tmpfs", "size=1M") as root:
        (root / "memory").mkdir()
        for limit_file in "memory.max", "memory/memory.limit_in_bytes":
            (root / limit_file).write_text(f"{mib * MIB}\n")
        yield


def load_repeated(lab, head, line, mib, tail=""):
    """Loads a gzip of `head`, that many MiB of `line`, and `tail`, with 128 MiB of memory."""
    path = lab.path / "input.gz"
    one_mib = gzip.compress(line.encode() * (MIB // len(line)))
    path.write_bytes(gzip.compress(head.encode()) + one_mib * mib + gzip.compress(tail.encode()))
    return lab.cli("load", path, check=False, **({} if SANITIZED else cap(128)))


def many_names(template, count):
    """`count` thousand lines, each with another label for the template's @."""
    thousand = "".join(template.replace("@", f"n{number}-@") for number in range(1000))
    return "".join(thousand.replace("@", str(number)) for number in range(count))


@pytest.mark.parametrize("head, line", [
    ("", RECORD),
    (";; ENTRY: big.example. A NOERROR\n", RECORD),
    (";; ENTRY: big.example. A NOERROR\n", ";; EDE: 1\n"),
], ids=["zone", "text", "text-errors"])
def test_a_small_gzip_of_one_repeated_record_is_refused_at_the_limit(lab, head, line):
    lab.larderd()
    error = one_line_error(load_repeated(lab, head, line, 400))
    assert f"input.gz, line {131_073 + bool(head)}: one record set or entry has over 131,072 records" in error


def test_what_came_before_a_limit_is_stored(lab):
    lab.larderd()
    one_line_error(load_repeated(lab, GOOD_ENTRY + ";; ENTRY: big.example. A NOERROR\n", RECORD, 400))
    wait_until(lambda: questions(lab) == ["good.example. A"])


UNBOUND_SET = "START_RRSET_CACHE\n;rrset 300 4000 0 8 0\n" + RECORD * 4000 + "END_RRSET_CACHE\nSTART_MSG_CACHE\n"
UNBOUND_REFERENCE = "big.example. IN A 0\n"


@pytest.mark.parametrize("head, line, tail", [
    ("", RECORD, "good.example. 300 A 192.0.2.1\n"),
    (";; ENTRY: big.example. A NOERROR\n", RECORD, ";; CACHED:\n" + GOOD_ENTRY),
    (UNBOUND_SET + f"msg big.example. IN A 33152 1 300 0 {MIB // len(UNBOUND_REFERENCE)} 0 0\n", UNBOUND_REFERENCE,
     f"msg big.example. IN A 33152 1 300 0 1 0 0\n{UNBOUND_REFERENCE}END_MSG_CACHE\n"),
], ids=["zone", "text", "unbound"])
def test_an_answer_too_large_for_a_message_is_skipped_and_the_rest_is_loaded(lab, head, line, tail):
    lab.larderd()
    result = load_repeated(lab, head, line, 1, tail)
    assert result.returncode == 0 and re.fullmatch(r"stored 1 entry .*, skipped 1\n", result.stdout), result


@pytest.mark.parametrize("head, line, mib, tail, complaint", [
    (RECORD + "a.example. 300 TXT", " a", 7, "\n", "line 2: it has over 131,072 words"),
    (RECORD + "a.example. 300 TXT (\n", "a " * 100 + "\n", 7, ")\n", "line 2: it has over 131,072 words"),
    ('{"name":', "[", 7, "}\n", "line 1: the object has over 131,072 values"),
    ('{"answer":[', "{},", 7, "{}]}\n", "line 1: the object has over 131,072 values"),
    (RECORD, "a", 400, "", "line 2: it is longer than 8 MiB"),
], ids=["words", "words-in-parentheses", "json-depth", "json-width", "bytes"])
def test_a_line_past_a_limit_is_reported(lab, head, line, mib, tail, complaint):
    lab.larderd()
    result = load_repeated(lab, head, line, mib, tail)
    assert result.returncode in (1, 2) and result.stderr.count("\n") == 1 and complaint in result.stderr, result


@capped
@pytest.mark.parametrize("limit", ["rlimit", "cgroup"])
def test_a_zone_that_does_not_fit_in_memory_gets_one_line_and_changes_nothing(lab, limit):
    lab.larderd()
    path = lab.path / "zone"
    path.write_text(many_names("@.example. 300 A 192.0.2.1\n", 1000))
    with cgroup_that_leaves(4) if limit == "cgroup" else contextlib.nullcontext():
        result = lab.cli("load", path, check=False, **(cap(96) if limit == "rlimit" else {}))
    assert f"out of memory while reading {path}" in one_line_error(result)
    assert questions(lab) == []


@soak_only
@capped
def test_a_zone_past_4_gib_is_refused(lab):
    lab.larderd()
    zone = f"$ORIGIN {('x' * 58 + '.') * 4}\n" + many_names("@ 300 CNAME a\n", 5000)
    result = lab.cli("load", "-", input=zone, check=False, **cap(6144))
    assert "its records take over 4 GiB of memory" in one_line_error(result)


@capped
@pytest.mark.parametrize("limit", ["rlimit", "cgroup"])
@pytest.mark.parametrize("key, line, mib", [("block_lists", "a.b\n", 100), ("hosts", "192.0.2.9 @.example\n", 0)],
                         ids=["block_lists", "hosts"])
def test_a_reload_that_does_not_fit_keeps_the_old_settings_and_a_later_one_works(lab, limit, key, line, mib):
    path = lab.path / "list"
    path.write_text("0.0.0.0 old.example\n")
    with cgroup_that_leaves(16) if limit == "cgroup" else contextlib.nullcontext():
        resolver = start(lab, lab.upstream(), settings=f'{key} = "{path}"')
        workers, listed = resolver.workers(), resolver.ask("old.example.")
        if limit == "rlimit":
            allow_only(resolver.pid, 48)
        path.write_text(line * (mib * MIB // len(line)) or many_names(line, 1000))
        resolver.signal(signal.SIGHUP)
        resolver.wait_for_log(f"keeping the old settings: out of memory while reading '{path}'")

        reply = resolver.ask("old.example.")
        assert (rcode(reply), rdata(reply)) == (rcode(listed), rdata(listed)) != ("NOERROR", ["192.0.2.1"])
        assert (resolver.workers(), resolver.metric("reloads_total", result="failed")) == (workers, 1)
        path.write_text("0.0.0.0 new.example\n")
        resolver.signal(signal.SIGHUP)
        resolver.wait_for_log("reloaded")
        assert rdata(resolver.ask("old.example.")) == ["192.0.2.1"]


@pytest.mark.parametrize("key, text, complaint", [
    ("block_lists", "a.example\n" + "b " * MIB, "list:2: the line is longer than the limit of 1 MiB"),
    ("hosts", "#\n" * MIB + "b" * (MIB + 1), f"list:{MIB + 1}: the line is longer than the limit of 1 MiB"),
    ("hosts", "".join(f"::{number:x} a\n" for number in range(9000)), "more addresses than a reply can hold"),
], ids=["list-line", "hosts-line", "addresses"])
def test_the_resolver_warns_of_a_file_past_a_limit(lab, key, text, complaint):
    (lab.path / "list").write_text(text)
    (lab.path / "settings").write_text(f'upstream = "127.0.0.1:{free_port()}"\n{key} = "list"')
    checked = lab.run(lab.binary("larder-resolver"), "--config", lab.path / "settings", "--check-config")
    assert complaint in checked.stderr


@pytest.fixture(scope="module")
def failing_malloc(module_lab):
    """Provides an environment in which SIGUSR2 makes every later malloc() of that process fail."""
    source = """
        #include <errno.h>
        #include <signal.h>
        #include <stddef.h>
        void* mi_malloc(size_t);
        static volatile sig_atomic_t failing;
        static void fail(int signal) { failing = 1; }
        __attribute__((constructor)) static void install(void) { signal(SIGUSR2, fail); }
        void* malloc(size_t size) { return failing ? (errno = ENOMEM, NULL) : mi_malloc(size); }
    """
    library = module_lab.path / "failing_malloc.so"
    module_lab.run("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    return {"LD_PRELOAD": library}


def says_out_of_memory_once(process):
    return process.log.count("out of memory") == 1 and "terminate" not in process.log


@capped
def test_larderd_ends_with_one_line_and_keeps_the_cache(lab, failing_malloc):
    server = lab.larderd(env=failing_malloc)
    lab.cli("load", "-", input=GOOD_ENTRY)
    server.signal(signal.SIGUSR2)
    lab.cli("stats", check=False)
    assert server.wait() == 1 and says_out_of_memory_once(server), server.log
    server.restart()
    assert questions(lab) == ["good.example. A"]


@capped
def test_larder_cachedb_ends_with_one_line(lab, failing_malloc):
    lab.larderd()
    port = free_port()
    cachedb = lab.start(binary("larder-cachedb"), "--listen", f"127.0.0.1:{port}", env=failing_malloc)
    cachedb.wait_for_log("ready")
    cachedb.signal(signal.SIGUSR2)
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        cachedb.wait()
    assert cachedb.wait() == 1 and says_out_of_memory_once(cachedb), cachedb.log


@capped
def test_a_worker_ends_with_one_line_and_is_replaced(lab, failing_malloc):
    lab.larderd()
    resolver = start(lab, lab.upstream(), env=failing_malloc)
    os.kill(resolver.workers()[0], signal.SIGUSR2)
    with Client(resolver) as client:
        client.send(WWW)
    resolver.wait_for_log("exited with 1; starting another")
    assert says_out_of_memory_once(resolver), resolver.log
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]


@capped
def test_the_supervisor_ends_with_one_line_if_it_has_no_memory_at_all(lab, failing_malloc):
    resolver = start(lab, lab.upstream(), env=failing_malloc)
    resolver.signal(signal.SIGUSR2)
    with contextlib.suppress(OSError):
        resolver.page("/metrics")
    resolver.signal(signal.SIGHUP)
    assert resolver.wait() == 1 and says_out_of_memory_once(resolver), resolver.log


@capped
def test_a_thread_or_a_noexcept_function_that_runs_out_ends_the_program_with_one_line(lab):
    for arguments in [], ["in a thread"]:
        result = lab.run(BUILD / "tests/bin/out_of_memory_program", *arguments, check=False)
        assert result.returncode == 7 and re.fullmatch(r"trial: out of memory.*\n", result.stderr), result
