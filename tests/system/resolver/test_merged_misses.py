"""One upstream query for a name, across processes. Most tests run on the library's example too."""

import contextlib
import mmap
import os
import random
import signal
import threading

import pytest

from harness import rdata, wait_until
from harness.consumer import start_example
from resolver.support import WWW, Client, address, has_table, rcode, silence, start


@pytest.fixture(autouse=True)
def larderd(lab):
    return lab.larderd()


def attached(lab, *resolvers):
    """Returns the resolvers once larderd has handed each of their workers the table of open misses."""
    for resolver in resolvers:
        resolver.wait_until(lambda: has_table(resolver), "to have the table of open misses")
    return resolvers


def slowly(seconds, handler=address(1)):
    return lambda request: threading.Timer(seconds, request.send, [handler(request)]).start()


@contextlib.contextmanager
def asking(resolvers, name=WWW):
    """Sends the question to each resolver, each time from a new port, and provides the clients."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(resolver)) for resolver in resolvers]
        for client in clients:
            client.send(name)
        yield clients


def queries_a_name(upstream, resolvers, names=20):
    upstream.handler = slowly(0.03)
    before = upstream.count()
    for i in range(names):
        with asking(resolvers, f"n{i}.example.") as clients:
            assert {rdata(client.receive())[0] for client in clients} == {"192.0.2.1"}
    return (upstream.count() - before) / names


def test_32_workers_ask_once_for_a_name(lab, start_either):
    upstream = lab.upstream()
    resolvers = attached(lab, start_either(lab, upstream, workers=32))
    assert queries_a_name(upstream, resolvers * 64) <= 1.1


def test_two_unrelated_programs_ask_once_for_a_name(lab, examples):
    upstream = lab.upstream()
    resolvers = attached(lab, lab.resolver(upstream, workers=2), start_example(examples("workers"), lab, upstream, 2))
    assert queries_a_name(upstream, resolvers * 8) <= 1.1
    assert queries_a_name(upstream, resolvers[::-1] * 8, names=40) <= 0.55  # Half of these are cached by now.


@pytest.fixture
def pair(lab, start_either):
    """Provides two programs of one worker each, and their upstream, which holds the first one's query for WWW."""
    upstream = lab.upstream()
    first, second = attached(lab, start_either(lab, upstream), start_either(lab, upstream))
    upstream.handler = silence
    with asking([first]) as (client,):
        wait_until(lambda: upstream.count(WWW), "the first query")
        held = upstream.requests[-1]
        # The first program may ask again, and that must not be what answers the second.
        upstream.handler = lambda request: None if request.source in udp_addresses(first) else address(2)(request)
        yield first, second, held, client


def udp_addresses(resolver):
    """Returns the addresses of a resolver's UDP sockets."""
    sockets = set()
    for pid in resolver.workers() if resolver.running else []:
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                sockets.add(os.readlink(f"/proc/{pid}/fd/{fd}"))
    with open("/proc/net/udp") as table:
        rows = [line.split() for line in table.readlines()[1:]]
    return {("127.0.0.1", int(row[1].split(":")[1], 16)) for row in rows if f"socket:[{row[9]}]" in sockets}


@pytest.mark.parametrize("respond", [lambda request: request.respond(rcode="SERVFAIL"), address(1, ttl=0)],
                         ids=["failure", "uncacheable"])
def test_those_who_wait_ask_for_themselves_if_the_holder_stores_nothing(pair, respond):
    _, second, held, _ = pair
    with asking([second]) as (client,):
        held.send(respond(held))
        assert rdata(client.receive()) == ["192.0.2.2"]


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "stopped"])
def test_a_dead_or_stopped_holder_costs_the_others_only_a_wait(pair, harm):
    first, second, _, _ = pair
    os.killpg(first.pid, harm)
    assert rdata(second.ask(WWW)) == ["192.0.2.2"]


def test_a_scribbler_causes_no_wrong_answer_and_cannot_truncate_the_table(lab, larderd, start_either):
    def by_name(request):
        return address(request.name.split(".")[0][1:] if request.name[1].isdigit() else 1)(request)
    resolvers = attached(lab, start_either(lab, lab.upstream(slowly(0.005, by_name)), workers=4))
    descriptors = f"/proc/{larderd.pid}/fd/"
    path = next(descriptors + fd for fd in os.listdir(descriptors) if "larder-misses" in os.readlink(descriptors + fd))
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as table:
        with pytest.raises(PermissionError):
            file.truncate(0)
        for i in range(30):
            with asking(resolvers * 8, f"n{i}.example.") as clients:
                # Shifted copies of the real claims are likelier to pass for claims than noise is.
                table[:] = random.randbytes(len(table)) if i % 2 else table[8:] + table[:8]
                assert {rdata(client.receive())[0] for client in clients} == {f"192.0.2.{i}"}


def test_without_larderd_every_miss_is_asked_at_once(lab, larderd, start_either):
    upstream = lab.upstream()
    resolvers = attached(lab, start_either(lab, upstream), start_either(lab, upstream))
    larderd.kill()
    wait_until(lambda: queries_a_name(upstream, resolvers, names=1) == 2, "both to notice")


def test_neither_of_two_chained_programs_waits_for_itself(lab, start_either):
    back = start(lab, lab.upstream())
    front, = attached(lab, start_either(lab, back, workers=2))
    attached(lab, back)
    for i in range(10):
        assert rdata(front.ask(f"n{i}.example.")) == ["192.0.2.1"]
    assert back.metric("miss_waits_total") == 0


def test_a_purge_is_not_undone_by_an_answer_in_flight_and_nobody_waits_for_that(lab, pair):
    _, second, held, client = pair
    lab.cli("purge", WWW)
    assert rdata(second.ask(WWW)) == ["192.0.2.2"]
    held.send(address(1)(held))
    assert rcode(client.receive()) == "NOERROR"
    assert rdata(second.ask(WWW)) == rdata(pair[0].ask(WWW)) == ["192.0.2.2"]


def test_the_cache_outlives_kill_9_of_workers_of_the_whole_program_and_of_larderd(lab, larderd, start_either):
    upstream = lab.upstream()
    resolver = start_either(lab, upstream, workers=2)
    names = [f"n{i}.example." for i in range(10)]

    def all_are_answered():
        return {rdata(resolver.ask(name))[0] for name in names} == {"192.0.2.1"}
    assert all_are_answered()
    killed = resolver.workers()
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: len(set(resolver.workers()) - set(killed)) == 2, "new workers")
    assert all_are_answered()
    larderd.kill()
    resolver.restart()
    assert all_are_answered()
    assert upstream.count() == len(names)
