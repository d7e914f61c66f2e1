"""purge, snapshot, restore and resize."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cachedb.support import Client, with_times
from cli.support import (address, contents, denial, load, numbered, objects, one_line_error, questions, response,
                         subnet, wire_dump)
from harness import wait_until
from harness.peers import start_cachedb

EVERYTHING = ["a.b.example. A", "b.example. A", "b.example. A", "b.example. AAAA", "b.example. TXT", "bb.example. A",
              "gone.b.example. A", "other.test. A"]


def fill(lab):
    load(lab, [address("a.b.example."), address("b.example.", options=subnet("198.51.100.0", 24, 24)),
               denial("b.example.", "AAAA", "NOERROR"), response("b.example.", "TXT", "b.example. 300 TXT x"),
               address("bb.example."), denial("gone.b.example."), address("other.test.")])
    load(lab, [address("b.example.")], "--tag", "blue")


@pytest.mark.parametrize("flags, gone", [
    (["B.Example"], [1, 2, 3, 4]),
    (["b.example.", "--subtree"], [0, 1, 2, 3, 4, 6]),
    (["--type", "txt", "--type", "AAAA"], [3, 4]),
    (["--tag", "blue"], [1]),
    (["--denials"], [3, 6]),
    (["b.example", "--subtree", "--denials", "--type", "A"], [6]),
    (["absent.example"], []),
    (["--all"], range(8)),
])
def test_purge_removes_and_counts_what_matches_for_good(lab, flags, gone):
    server = lab.larderd("--snapshot", lab.path / "snapshot")
    fill(lab)
    server.terminate()
    server.start()
    (report,) = objects(lab, "purge", *flags, "--dry-run")
    listed = sorted(f"{entry['name']} {entry['type']}" for entry in report.pop("list"))
    assert (report, listed) == ({"entries": len(gone), "dry_run": True}, [EVERYTHING[index] for index in gone])
    assert questions(lab) == EVERYTHING
    assert objects(lab, "purge", *flags) == [{"entries": len(gone), "dry_run": False}]
    left = [question for index, question in enumerate(EVERYTHING) if index not in gone]
    assert questions(lab) == left

    server.kill()
    (lab.cache_dir / "arena").unlink()
    server.start()
    assert questions(lab) == left


def test_an_answer_in_flight_does_not_undo_a_purge_by_filter(lab):
    lab.larderd()
    upstream = lab.upstream(lambda request: None)
    resolver = lab.resolver(upstream)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(resolver.ask, "slow.example.", "A")
        wait_until(lambda: upstream.requests)
        lab.cli("purge", "--type", "A")
        for request in upstream.requests:
            request.send(request.respond("slow.example. 300 A 192.0.2.1"))
        assert reply.result().answer
    wait_until(lambda: lab.stats()["refused_inserts"] == 1)
    assert questions(lab) == []


def test_a_purge_by_filter_drops_none_of_many_erases(lab):
    lab.larderd()
    load(lab, numbered(address("000000.example."), 60000) + [denial("kept.example.", "MX")])
    assert lab.cli("purge", "--type", "A").stdout == "purged 60,000 entries\n"
    assert questions(lab) == ["kept.example. MX"]


@pytest.mark.parametrize("flags", [[], ["--subtree"], ["", "--subtree"], ["--all", "example"], ["--dry-run"]])
def test_purge_never_takes_a_slip_for_everything(module_lab, flags):
    assert "larderd" not in one_line_error(module_lab.cli("purge", *flags, check=False))


def test_a_snapshot_taken_with_the_server_down_restores_into_another_size(lab):
    server = lab.larderd()
    fill(lab)
    before = contents(lab)
    server.kill()
    assert objects(lab, "snapshot", lab.path / "snapshot")[0]["entries"] == lab.stats()["entries"]

    lab.cache_dir = lab.new_cache_dir()
    lab.larderd(size="10M")
    lab.cli("restore", lab.path / "snapshot")
    assert contents(lab) == before


def test_restore_leaves_a_newer_answer_alone(lab):
    lab.larderd()
    load(lab, [address("www.example.", "192.0.2.1")])
    lab.cli("snapshot", lab.path / "snapshot")
    load(lab, [address("www.example.", "192.0.2.2")])
    lab.cli("restore", lab.path / "snapshot")
    assert objects(lab, "get", "www.example")[0]["answer"][0]["data"] == "192.0.2.2"


def test_a_cut_snapshot_gives_its_good_blocks_and_says_so(lab):
    lab.larderd()
    load(lab, numbered(address("000000.example."), 80000))
    path = lab.path / "snapshot"
    lab.cli("snapshot", path)
    lab.cli("purge", "--all")
    path.write_bytes(path.read_bytes()[:-100000])
    result = lab.cli("restore", path, "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == 1 and report["warnings"] and result.stderr
    assert 20000 < report["entries"] == lab.stats()["entries"] < 80000


def test_the_wrong_file_gets_one_line(lab):
    lab.larderd()
    lab.cli("snapshot", lab.path / "snapshot")
    (lab.path / "text").write_text("www.example. 300 A 192.0.2.1\n" * 10)
    assert "larder restore" in one_line_error(lab.cli("load", lab.path / "snapshot", check=False))
    assert "snapshot" in one_line_error(lab.cli("restore", lab.path / "text", check=False))
    assert "No such file" in one_line_error(lab.cli("restore", lab.path / "absent", check=False))
    assert "No such file" in one_line_error(lab.cli("snapshot", lab.path / "absent" / "file", check=False))


def test_resize_takes_sizes_as_people_type_them(lab):
    lab.larderd()
    fill(lab)
    before = contents(lab)
    for size, mebibytes in ("12m", 12), ("0.015625GiB", 16), ("8 MB", 8):
        assert objects(lab, "resize", size)[0]["arena_bytes"] == lab.stats()["arena_bytes"] == mebibytes << 20
    assert contents(lab) == before
    for size in "big", "1M", "1T":
        one_line_error(lab.cli("resize", size, check=False))


def test_a_command_that_changes_the_cache_needs_the_server(lab):
    (lab.path / "zone").write_text("www.example. 300 A 192.0.2.1\n")
    assert "larderd" in one_line_error(lab.cli("load", lab.path / "zone", check=False))


def store_as_unbound(lab, responses):
    """Stores them through larder-cachedb, as Unbound's cachedb module would."""
    client = Client(start_cachedb(lab))
    for number, wire in enumerate(responses):
        assert client("SET", f"{number:064X}", with_times(wire, 300)) == "+OK"
    wait_until(lambda: lab.stats()["entries"] == len(responses))


def test_unbounds_entries_go_by_name_and_never_load_as_ordinary_answers(lab):
    lab.larderd()
    store_as_unbound(lab, [address("A.b.Example."), address("b.example."), address("bb.example.")])
    (entry,) = objects(lab, "get", "a.b.example", "A", "--explain")
    assert entry["unbound"] and [field["field"] for field in entry["fields"]] == [
        "header", "kind", "hash", "flags", "name", "type", "shape", "ttl", "data"]
    assert wire_dump(lab) == []
    for form in "text", "json":
        report = load(lab, lab.cli("dump", "--format", form).stdout).report
        assert (report["stored"], report["skipped"]) == (0, 3)

    assert lab.cli("purge", "b.example", "--subtree").stdout == "purged 2 entries\n"
    assert questions(lab) == ["bb.example. A"]
