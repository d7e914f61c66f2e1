"""`purge` and `get` find every variant of a name, whether by lookups or by a scan, and `purge` takes lists of names."""

import pytest

from cachedb.support import Client, key, value
from cli.support import address, load, numbered, objects, one_line_error, questions, response, subnet
from harness.peers import start_cachedb


def store_variants(lab, name):
    """Returns how many answers it stored."""
    load(lab, [address(name), address(name, cd=True), response(name, "TYPE65280", rf"{name} 300 TYPE65280 \# 1 00"),
               address(name, options=subnet("192.0.2.0", 24, 24)), address(name, options=subnet("10.0.0.0", 8, 0))])
    load(lab, [address(name)], "--tag", "t" * 64)
    return 6


def nothing_else(lab):
    return 0


def more_endings_than_the_server_lists(lab):
    template = response("other.test.", "TYPE30000", r"other.test. 300 TYPE30000 \# 1 00")
    load(lab, [template.replace((30000).to_bytes(2, "big"), number.to_bytes(2, "big")) for number in range(1000, 2100)])
    return 0


def entries_of_unbound(lab):
    client = Client(start_cachedb(lab))
    for name in "wWw.bad.example", "kept.example":
        assert client("SET", key(name), value(name)) == "+OK"
        client.get(key(name))
    return 1


@pytest.mark.parametrize("prepare", [nothing_else, more_endings_than_the_server_lists, entries_of_unbound])
def test_get_shows_and_purge_removes_every_variant_of_one_name(lab, prepare):
    server = lab.larderd(size="16M")
    count = prepare(lab) + store_variants(lab, "www.bad.example.")
    store_variants(lab, "bad.example.")
    entries = lab.stats()["entries"]
    assert len(objects(lab, "get", "www.bad.example")) == count
    server.kill()
    assert len(objects(lab, "get", "www.bad.example", "--full")) == count
    server.start()

    assert objects(lab, "purge", "www.bad.example", "--dry-run")[0]["entries"] == count
    assert objects(lab, "purge", "www.bad.example")[0]["entries"] == count
    assert lab.stats()["entries"] == entries - count - 1  # The name's list of subnets goes too.
    assert questions(lab, "www.bad.example") == []


@pytest.mark.parametrize("prepare", [nothing_else, entries_of_unbound])
@pytest.mark.parametrize("others", [0, 50_000], ids=["most of the cache", "a small part"])
def test_a_subtree_goes_whole_and_is_counted_exactly(lab, prepare, others):
    lab.larderd()
    count = prepare(lab) + 1000
    load(lab, numbered(address("000000.bad.example."), 1000) + numbered(address("000000.notbad.example."), others))
    entries = lab.stats()["entries"]
    assert objects(lab, "purge", "bad.example", "--subtree")[0]["entries"] == count
    assert lab.stats()["entries"] == entries - count


@pytest.fixture
def names(lab):
    lab.larderd()
    load(lab, [address(name) for name in ("a.example.", "www.a.example.", "xn--bcher-kva.example.", "kept.example.")])


@pytest.mark.parametrize("content", [
    b"a.example\nxn--bcher-kva.example.\nabsent.example\n",
    '\ufeff# Incident 7\r\n\r\n  A.Example  # the first\r\n"bücher.example"\r\na.example'.encode(),
    "a.example\r\nbücher.example\r\n".encode("utf-16"),
], ids=["plain", "as typed", "utf-16"])
def test_a_list_of_names_is_purged_as_people_save_it(lab, names, content):
    (lab.path / "list").write_bytes(content)
    assert lab.cli("purge", "--from", lab.path / "list").stdout == "purged 2 entries\n"
    assert questions(lab) == ["kept.example. A", "www.a.example. A"]


def test_the_filters_and_subtree_apply_to_each_listed_name(lab, names):
    assert lab.cli("purge", "--from", "-", "--type", "MX", input="a.example\n").stdout == "purged 0 entries\n"
    result = lab.cli("purge", "--from", "-", "--subtree", "--type", "A", input="a.example\n")
    assert result.stdout == "purged 2 entries\n"


def test_an_empty_list_purges_nothing(lab, names):
    assert lab.cli("purge", "--from", "-", "--subtree", input="# nothing yet\n").stdout == "purged 0 entries\n"
    assert len(questions(lab)) == 4


@pytest.mark.parametrize("line", ["0.0.0.0 b.example", "b.example,c.example", "https://b.example/", "b..example"])
def test_a_bad_line_is_named_and_nothing_is_purged(lab, names, line):
    assert "line 2" in one_line_error(lab.cli("purge", "--from", "-", input=f"a.example\n{line}\n", check=False))
    assert len(questions(lab)) == 4


@pytest.mark.parametrize("listed", [3, 10_000])
def test_a_purged_list_outlasts_the_snapshot(lab, listed):
    server = lab.larderd("--snapshot", lab.path / "snapshot")
    load(lab, numbered(address("000000.example.", ttl=3600), 10_100))
    server.terminate()
    server.start()
    text = "".join(f"{number:06}.example\n" for number in range(listed))
    assert objects(lab, "purge", "--from", "-", input=text)[0]["entries"] == listed
    server.kill()
    (lab.cache_dir / "arena").unlink()
    server.start()
    assert questions(lab) == [f"{number:06}.example. A" for number in range(listed, 10_100)]
