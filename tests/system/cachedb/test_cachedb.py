"""larder-cachedb's protocol, as each version of Unbound speaks it and as no client should."""

import os
import re
import stat
import struct
import time
from pathlib import Path

import dns.flags
import dns.message
import pytest

from bench.lab import resp
from cachedb.support import Client, key, meaning, value, with_times
from cli.support import split_wire_file
from harness import binary, data_file, free_port, wait_until
from harness.control import let_larderd_catch_up
from harness.peers import start_cachedb

GET_WAIT_SECONDS = 0.05


@pytest.fixture(scope="module")
def cachedb(module_lab):
    larderd = module_lab.larderd()
    cachedb = start_cachedb(module_lab)
    cachedb.larderd = larderd
    return cachedb


@pytest.fixture
def client(cachedb):
    return Client(cachedb)


@pytest.mark.parametrize("command", ["SET {key} {value}", "SETEX {key} 300 {value}", "set {key} {value} ex 86700"])
def test_each_dialect_gets_back_the_same_records_flags_and_times(client, command):
    def run(key, value):
        return client(*({"{key}": key, "{value}": value}.get(word, word) for word in command.split()))

    assert run("__UNBOUND_REDIS_CHECK__", "none") == "+OK"
    stored = value("WwW.example", "WwW.example. 600 CNAME host.example.", "host.example. 300 A 192.0.2.1",
                   authority=["example. 86400 NS ns.example."], additional=["ns.example. 3600 A 192.0.2.53"], age=7)
    stored = stored[:2] + b"\x84\x10" + stored[4:]  # Set AA and CD, and clear RD and RA.
    assert client("GET", key(command)) is None
    assert run(key(command), stored) == "+OK"
    assert meaning(client.get(key(command))) == meaning(stored)


def test_real_responses_keep_their_answers(client):
    responses, checked = split_wire_file(data_file("responses.bin").read_bytes()), 0
    while checked < 200:
        wire = next(responses)
        message = dns.message.from_wire(wire)
        ttls = [rrset.ttl for section in message.sections[1:] for rrset in section]
        if message.rcode() == 0 and message.answer and not message.authority and 30 <= min(ttls) <= max(ttls) <= 604800:
            if message.answer[-1].rdtype == message.question[0].rdtype:
                stored = with_times(wire, min(ttls))
                assert client("SET", key(f"real {checked}"), stored) == "+OK"
                assert meaning(client.get(key(f"real {checked}")))[3] == meaning(stored)[3]
                checked += 1


def set_and_get_at_once(client, name):
    """Returns whether the GET hit, and the seconds that it took."""
    started = time.monotonic()
    client.socket.sendall(resp.encode("SET", key(name), value("a.example")) + resp.encode("GET", key(name)))
    assert client.read() == "+OK"
    return client.read() is not None, time.monotonic() - started


def test_a_get_misses_the_set_before_it_only_after_waiting_in_full(module_lab, cachedb, client):
    """A busy machine can keep larderd away for the whole wait, but it cannot make the wait shorter."""
    hits = 0
    for number in range(100):
        assert let_larderd_catch_up(module_lab.cache_dir)  # A GET does not wait for a larderd that is already late.
        hit, seconds = set_and_get_at_once(client, f"at once {number}")
        assert hit or seconds >= GET_WAIT_SECONDS
        hits += hit
    assert hits > 0

    assert let_larderd_catch_up(module_lab.cache_dir)
    cachedb.larderd.pause()
    try:
        hit, seconds = set_and_get_at_once(client, "while larderd is stopped")
    finally:
        cachedb.larderd.resume()
    assert not hit and seconds >= GET_WAIT_SECONDS


@pytest.mark.parametrize("removal, reply", [
    (["EXPIRE", 0], ":1"), (["SET", bytes(4)], "+OK"), (["SETEX", 0, bytes(4)], "+OK"),
    (["SET", value("a.example", ttl=0)], "+OK")], ids=["expire", "set", "setex", "zero ttl"])
def test_each_form_of_removal_removes(client, removal, reply):
    client("SET", key("removed"), value("a.example"))
    client.get(key("removed"))
    assert client(removal[0], key("removed"), *removal[1:]) == reply
    wait_until(lambda: client("GET", key("removed")) is None, "the entry to go")
    assert client("EXPIRE", key("removed"), 0) == ":0"


def test_an_entry_ends_at_its_expiry_unless_ex_says_otherwise(client):
    client("SET", key("expired"), value("a.example", age=302))
    client("SET", key("cut short"), value("a.example"), "EX", 2)
    client("SET", key("capped"), value("a.example", "a.example. 300 A 192.0.2.1", ttl=2))
    client("SET", key("stale"), stale := value("a.example", age=302), "EX", 100)
    assert meaning(client.get(key("stale"))) == meaning(stale)
    assert client("GET", key("expired")) is None
    wait_until(lambda: client("GET", key("cut short")) is client("GET", key("capped")) is None, "both to expire")


def test_ex_and_the_expiry_shorten_an_entry_and_do_not_drop_it(client):
    client("SET", key("short ex"), value("a.example", ttl=9000), "EX", 1000)
    client("SET", key("short expiry"), value("a.example", "a.example. 9000 A 192.0.2.1", ttl=1000))
    for name in "short ex", "short expiry":
        stored_at, expires_at = struct.unpack(">QQ", client.get(key(name))[-16:])
        assert expires_at - stored_at == pytest.approx(1000, abs=100)


def test_databases_are_apart(client):
    for database in 0, 1, 255:
        assert client("SELECT", database) == "+OK"
        assert client("GET", key("selected")) is None
        client("SET", key("selected"), value(f"db{database}.example"))
        assert b"db%d" % database in client.get(key("selected"))


def test_a_set_in_flight_cannot_undo_a_purge_whatever_other_threads_ask(module_lab, cachedb, client):
    other, reconnected = Client(cachedb), Client(cachedb)
    assert client("GET", key("p1")) is client("GET", key("p2")) is None
    module_lab.cli("purge", "purged.example", "--subtree")
    assert other("GET", key("p1")) is None

    client("SET", key("p1"), value("old.purged.example"))
    reconnected("SET", key("p2"), value("old.purged.example"))
    client("SET", key("p3"), value("marker.example"))
    client.get(key("p3"))
    assert client("GET", key("p1")) is client("GET", key("p2")) is None

    other("SET", key("p1"), value("new.purged.example"))
    assert b"new" in other.get(key("p1"))


def times_asleep(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.M)[1])


def test_a_stopped_larderd_holds_no_client_up(cachedb, client):
    client("SET", key("before"), value("a.example"))
    client.get(key("before"))
    cachedb.larderd.pause()
    try:
        slept = times_asleep(cachedb)
        for first in range(0, 500, 50):  # Batches keep it from sleeping between requests.
            client.socket.sendall(b"".join(
                resp.encode("SET", key(f"s{number}"), value("a.example") if number < 2 else bytes(4))
                + resp.encode("GET", key(f"s{number}")) + resp.encode("GET", key("before"))
                for number in range(first, first + 50)))
            for _ in range(50):
                assert (client.read(), client.read(), bool(client.read())) == ("+OK", None, True)
        assert times_asleep(cachedb) - slept < 250  # If every GET waited, this would be 500.
    finally:
        cachedb.larderd.resume()
    client.get(key("s0"))


@pytest.mark.parametrize("words, error", [
    (["FLUSHALL"], "unknown command 'FLUSHALL'"),
    (["X\r\n+OK"], "unknown command 'X??+OK'"),
    (["GET"], "wrong number of arguments for 'get'"),
    (["SET", "colour", value("a.example")], "the key is not one of Unbound's"),
    (["SET", key("bad"), "red"], "the value is not one of Unbound's"),
    (["SET", key("bad"), value("a.example")[:-20] + bytes(16)], "the value is not one of Unbound's"),
    (["SET", key("bad"), value("a.example"), "NX"], "syntax error"),
    (["SETEX", key("bad"), -1, value("a.example")], "invalid expire time"),
    (["EXPIRE", key("bad"), 10], "EXPIRE here only removes"),
    (["SELECT", 256], "DB index is out of range"),
], ids=lambda parameter: parameter if isinstance(parameter, str) else "")
def test_a_bad_command_gets_an_error_and_the_connection_goes_on(client, words, error):
    assert client(*words).startswith(f"-ERR {error}")
    assert (client("PING"), client("GET", key("bad"))) == ("+PONG", None)


@pytest.mark.parametrize("stream", [resp.encode("SET", key("big"), bytes(2 << 20)), b"*2\r\n$999999999999\r\n",
                                    b"*17\r\n",
                                    b"GET / HTTP/1.1\r\n\r\n"], ids=["value", "length", "words", "http"])
def test_oversized_or_foreign_input_gets_an_error_and_then_the_end(cachedb, client, stream):
    client.socket.sendall(stream)
    assert client.read().startswith("-ERR Protocol error")
    assert client.replies.read() == b""
    assert Client(cachedb)("PING") == "+PONG"


def test_a_client_that_does_not_read_holds_no_other_up_and_loses_nothing(cachedb, client):
    texts = [f"a.example. 300 TXT {number}{'x' * 240}" for number in range(240)]
    client("SET", key("large"), value("a.example", *texts, rdtype="TXT"))
    large = client.get(key("large"))
    client.socket.sendall(resp.encode("GET", key("large")) * 200)
    assert Client(cachedb)("PING") == "+PONG"
    assert all(client.read() == large for _ in range(200))


def test_its_socket_is_for_its_group_outlives_no_clean_exit_and_survives_a_crash(lab):
    cachedb = start_cachedb(lab)
    assert stat.S_IMODE(os.stat(cachedb.listen).st_mode) == 0o660
    cachedb.restart()
    assert Client(cachedb)("SET", key("dropped"), value("a.example")) == "+OK"
    assert cachedb.terminate() == 0
    assert not os.path.exists(cachedb.listen)


def test_it_refuses_a_place_to_listen_that_is_public_or_taken(lab, cachedb):
    (lab.path / "notes").write_text("keep me")
    for listen, complaint in [(f"0.0.0.0:{free_port()}", "use 127.0.0.1:"), (f"[::]:{free_port()}", "use 127.0.0.1:"),
                              (lab.path / "notes", "is not a socket"), (cachedb.listen, "it is in use"),
                              (lab.path / "no" / "socket", "No such file"), (lab.path / ("x" * 108), "a shorter one"),
                              ("6379", "6379")]:
        result = lab.run(binary("larder-cachedb"), "--listen", listen, check=False, cwd=lab.path)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert complaint in result.stderr
    assert (lab.path / "notes").read_text() == "keep me"
    assert Client(cachedb)("PING") == "+PONG"
