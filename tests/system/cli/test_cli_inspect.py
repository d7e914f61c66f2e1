"""The commands that only read: get, dump, stats, segments, top, verify and doctor."""

import json
import os
import re
import time

import dns.edns
import pytest

from cli.support import (SOA, address, denial, load, numbered, objects, on_terminal, one_line_error, questions,
                         read_terminal, records, response, subnet, wire_dump)
from harness import binary, make_query, wait_until

COMMANDS = ["stats", "segments", "top", "get", "dump", "load", "purge", "snapshot", "restore", "resize", "verify",
            "doctor"]


@pytest.fixture(scope="module")
def filled(module_lab):
    module_lab.larderd()
    load(module_lab, [
        address("www.example."),
        address("www.example.", "192.0.2.2", cd=True),
        address("www.example.", "192.0.2.3", options=subnet("198.51.100.0", 24, 24)),
        response("www.example.", "AAAA", "www.example. 60 AAAA 2001:db8::1"),
        response("alias.example.", "A", "alias.example. 300 CNAME www.example.", "www.example. 100 A 192.0.2.1"),
        response("alias.example.", "MX", "alias.example. 300 CNAME www.example.", authority=[SOA]),
        denial("gone.example."),
        address("xn--bcher-kva.example."),
        address("notexample."),
        address("blocked.test.", options=[dns.edns.EDEOption(15, 'by "policy"\n\x1b[31m')]),
    ])
    load(module_lab, [address("www.example.", "192.0.2.4")], "--tag", "blue")
    return module_lab


def test_get_shows_every_variant_of_a_name(filled):
    found = {(entry["cd"], entry.get("tag"), entry.get("subnet")): records(entry)
             for entry in objects(filled, "get", "www.example", "A")}
    assert found == {(False, None, None): ["192.0.2.1"], (True, None, None): ["192.0.2.2"],
                     (False, None, "198.51.100.0/24"): ["192.0.2.3"], (False, "blue", None): ["192.0.2.4"]}
    assert len(objects(filled, "get", "www.example")) == 5
    assert [records(entry) for entry in objects(filled, "get", "www.example", "--tag", "blue")] == [["192.0.2.4"]]


def test_get_prints_records_as_dig_does_and_says_how_they_stand(filled):
    text = filled.cli("get", "alias.example", "a").stdout
    assert re.search(r"^alias\.example\.\t\t\d+\tIN\tCNAME\twww\.example\.$", text, re.M)
    left, age = map(int, re.search(r"fresh, TTL (\d+) s, age (\d+) s, no hits, segment \d+, \d+ bytes", text).groups())
    assert left + age == 100


@pytest.mark.parametrize("name",
                         ["XN--BCHER-KVA.Example.", "bücher.example", "BÜCHER。example", "bu\u0308cher.example."])
def test_a_name_may_be_typed_in_any_case_or_in_unicode(filled, name):
    assert [entry["name"] for entry in objects(filled, "get", name, env={"LC_ALL": "C"})] == ["xn--bcher-kva.example."]


def test_get_exits_with_1_on_a_miss_and_2_on_an_error(filled):
    for question in ["absent.example"], ["www.example", "MX"], ["example"]:
        miss = filled.cli("get", *question, check=False)
        assert (miss.returncode, miss.stdout) == (1, "")
    assert filled.cli("get", "gone.example").returncode == 0
    assert "'AA' is not a record type" in one_line_error(filled.cli("get", "www.example", "AA", check=False))
    for name in "a..example", "x" * 64, "":
        one_line_error(filled.cli("get", name, check=False))
    assert "larderd" in one_line_error(filled.cli("get", "www.example", "--dir", filled.new_cache_dir(), check=False))


def test_looking_counts_as_no_hit(filled):
    filled.cli("get", "notexample")
    filled.cli("dump")
    assert objects(filled, "get", "notexample")[0]["hits"] == 0
    assert (filled.stats()["hits"], filled.stats()["misses"]) == (0, 0)


def test_text_from_the_network_stays_text(filled):
    assert r';; EDE: 15 (Blocked) "by \"policy\"\010\027[31m"' in filled.cli("get", "blocked.test").stdout
    assert objects(filled, "get", "blocked.test")[0]["errors"] == [{"code": 15, "text": r'by "policy"\010\027[31m'}]


def test_explain_accounts_for_each_byte_of_the_blob(filled):
    arena = (filled.cache_dir / "arena").read_bytes()
    for name in "www.example", "alias.example", "gone.example", "blocked.test":
        for entry in objects(filled, "get", name, "--explain"):
            blob = bytes.fromhex("".join(field["hex"] for field in entry["fields"]))
            assert len(blob) == entry["bytes"] and blob in arena
            assert "malformed" not in [field["field"] for field in entry["fields"]]
    (alias,) = objects(filled, "get", "alias.example", "A", "--explain")
    assert [(field["field"], field["meaning"]) for field in alias["fields"][2:]] == [
        ("type", "A"), ("shape", "sets, asked=ad, authority optional"), ("ttl", "100 s"),
        ("set", "answer, 1 CNAME"), ("ttl", "300 s"), ("data", "www.<label 1>"),
        ("set", "answer, 1 A"), ("owner", "<label 2>"), ("ttl", "100 s"), ("data", "192.0.2.1")]
    assert re.search(r";; +\d+  c0000201 +data +192.0.2.1\n", filled.cli("get", "notexample", "--explain").stdout)


def test_dump_filters_by_name_type_rcode_tag_and_denial(filled):
    assert len(questions(filled)) == 11
    assert len(questions(filled, "--subtree", "EXAMPLE")) == 9
    assert questions(filled, "alias.example") == ["alias.example. A", "alias.example. MX"]
    assert questions(filled, "--type", "aaaa,15") == ["alias.example. MX", "www.example. AAAA"]
    assert questions(filled, "--rcode", "nxdomain") == ["gone.example. A"]
    assert questions(filled, "--denials") == ["alias.example. MX", "gone.example. A"]
    assert questions(filled, "--tag", "blue") == ["www.example. A"]
    assert len(questions(filled, "--tag", "")) == 10
    assert questions(filled, "--type", "A", "example", "--subtree", "--denials") == ["gone.example. A"]


def test_a_wire_dump_never_mixes_tags(filled):
    assert len(wire_dump(filled)) == 10
    assert b"left out 1 entry with a tag" in filled.cli("dump", "--format", "wire", text=False).stderr
    assert [message.answer[0][0].address for message in wire_dump(filled, "--tag", "blue")] == ["192.0.2.4"]


def test_segments_account_for_every_entry_and_each_can_be_dumped(lab):
    server = lab.larderd()
    load(lab, numbered(address("000000.example."), 12000))
    server.terminate()
    (listing,) = objects(lab, "segments")
    assert listing["segment_bytes"] * len(listing["segments"]) == 8 << 20
    holding = [segment for segment in listing["segments"] if segment["entries"]]
    assert len(holding) > 1 and sum(segment["entries"] for segment in holding) == 12000
    entries = objects(lab, "dump", "--segment", holding[-1]["segment"])
    assert len(entries) == holding[-1]["entries"]
    assert sum(entry["bytes"] for entry in entries) == holding[-1]["live_bytes"]

    cells = "".join(re.findall(r"^ +\d+  ([TIPMipm.]+)$", lab.cli("segments").stdout, re.M))
    assert cells.upper() == "".join(segment["state"][0] for segment in listing["segments"]).upper().replace("F", ".")
    assert "no segment 9999" in one_line_error(lab.cli("dump", "--segment", 9999, check=False))


def test_dump_stops_quietly_on_a_closed_pipe_and_loudly_on_a_full_disk(lab):
    lab.larderd()
    load(lab, numbered(address("000000.example."), 3000))
    reading, writing = os.pipe()
    os.close(reading)
    result = lab.cli("dump", stdout=writing)
    os.close(writing)
    assert result.stderr == ""
    with open("/dev/full", "wb") as full:
        result = lab.cli("dump", stdout=full, check=False)
    assert result.returncode == 2 and "No space left" in result.stderr


def test_stats_says_where_each_byte_goes(lab):
    lab.larderd()
    load(lab, numbered(address("000000.example."), 1000)
         + numbered(response("000000.example.", "TXT", f"000000.example. 4000 TXT {'x' * 199}"), 500))
    stats = lab.stats()
    assert (stats["entries"], stats["inserts"], stats["evictions"], stats["sampled"]) == (1500, 1500, 0, 1)
    assert sum(stats["bytes"].values()) == stats["arena_bytes"] == 8 << 20
    assert stats["bytes"]["names"] == 1500 * len("6000000" "7example")
    assert stats["bytes"]["record_data"] == 1000 * 4 + 500 * 200
    assert stats["types"] == {"A": 1000, "TXT": 500}
    assert {most: count for most, count in stats["ttls"].items() if count} == {"300": 1000, "86400": 500}
    assert {most: count for most, count in stats["sizes"].items() if count} == {"32": 1000, "256": 500}
    assert re.search(r"^TXT +500 +33\.3%  #{10}$", lab.cli("stats").stdout, re.M)


def test_stats_samples_a_large_cache_and_says_so(lab):
    lab.larderd(size="24M")
    load(lab, numbered(address("000000.example."), 300000))
    stats = lab.stats()
    assert stats["entries"] == 300000 and stats["sampled"] < 1
    assert stats["types"]["A"] == pytest.approx(300000, rel=0.01)
    assert "sample of" in lab.cli("stats").stdout
    assert objects(lab, "stats", "--full")[0]["types"] == {"A": 300000}


def test_stats_lists_clients_and_top_shows_what_they_ask_for(lab):
    lab.larderd()
    load(lab, [address("hot.example."), address("warm.example."), address("cold.example.")])
    resolver = lab.resolver(lab.upstream())
    for name in ["hot.example."] * 200 + ["warm.example."]:
        resolver.ask(name, "A")
    wait_until(lambda: len(objects(lab, "top")[0]["hottest"]) == 2)
    stats = lab.stats()
    assert stats["hits"] == 201
    assert [client["hits"] for client in stats["clients"] if client["pid"] in resolver.workers()] == [201]
    (frame,) = objects(lab, "top")
    assert [name["name"] for name in frame["hottest"]] == ["hot.example.", "warm.example."]
    assert frame["rates"]["hits"] == 0

    top = lab.start(binary("larder"), "top", "--json", "--frames", 0)
    top.wait_for_log("\n")
    query = make_query("cold.example.").to_wire()
    top.wait_until(lambda: resolver.ask_raw(query) and '"rising":[{"name":"cold' in top.log, "to show a rising name")
    assert top.terminate() == 0
    frames = [json.loads(line) for line in top.log.splitlines()]
    assert any(frame["rates"]["hits"] > 0 and frame["hit_ratio"] == 1 for frame in frames)


def test_top_names_the_zone_that_a_flood_is_under(lab):
    lab.larderd()
    load(lab, numbered(address("000000.co.uk."), 1500) + numbered(address("000000.shop.example."), 500)
         + numbered(response("000000.cdn.victim.co.uk.", "A", authority=[SOA.replace("example.", "uk.")],
                             rcode="NXDOMAIN"), 3000))
    zones = objects(lab, "top")[0]["zones"]
    assert [(zone["name"], zone["entries"], zone["denials"], zone["flood"]) for zone in zones] == [
        ("cdn.victim.co.uk.", 3000, 3000, True), ("co.uk.", 1500, 0, False), ("shop.example.", 500, 0, False)]
    assert "cdn.victim.co.uk.  FLOOD?" in lab.cli("top").stdout


def test_top_runs_on_a_terminal_until_q_and_gives_the_screen_back(filled):
    with on_terminal(filled, "top") as (process, terminal):
        assert b"\x1b[?1049h" in read_terminal(terminal, until=b"Largest zones")
        os.write(terminal, b"q")
        assert read_terminal(terminal).endswith(b"\x1b[?1049l")
        assert process.wait() == 0


@pytest.mark.parametrize("command", [["get", "www.example"], ["segments"], ["stats"], ["verify"], ["doctor"]])
def test_colour_appears_only_on_a_terminal(filled, command):
    assert "\x1b" not in filled.cli(*command, check=False).stdout
    for no_colour in "", "1":
        with on_terminal(filled, *command, env={"NO_COLOR": no_colour}) as (_, terminal):
            assert (b"\x1b[" in read_terminal(terminal)) == (no_colour == "")


@pytest.mark.parametrize("stop", ["pause", "kill"])
def test_reading_works_without_the_server(lab, stop):
    server = lab.larderd()
    load(lab, [address("www.example.")])
    getattr(server, stop)()
    assert (lab.stats()["entries"], lab.stats()["server"]) == (1, False)
    assert questions(lab) == ["www.example. A"]
    for command in ["get", "www.example"], ["segments"], ["verify"], ["top"], ["purge", "--all", "--dry-run"]:
        assert lab.cli(*command).stdout


def test_an_expired_answer_is_a_miss_and_a_stale_one_is_marked(lab):
    lab.larderd()
    load(lab, [address("brief.example.", ttl=1)])
    upstream = lab.upstream(lambda request: request.respond("stale.example. 2 A 192.0.2.1"))
    lab.resolver(upstream, "--serve-stale", 600).ask("stale.example.", "A")
    time.sleep(2)
    wait_until(lambda: questions(lab) == ["stale.example. A"])
    result = lab.cli("get", "stale.example", check=False)
    assert result.returncode == 1 and "CACHED: stale, TTL 0 s" in result.stdout
    assert wire_dump(lab) == []
    for dump in lab.cli("dump").stdout, lab.cli("dump", "--json").stdout:
        assert load(lab, dump).report["reasons"] == {"expired": 1}


def test_verify_finds_a_changed_byte(lab):
    server = lab.larderd()
    load(lab, [response("a.example.", "TXT", "a.example. 300 TXT needle"), address("b.example.")])
    assert objects(lab, "verify") == [{"entries": 2, "faults": 0, "examples": []}]
    server.kill()
    with open(lab.cache_dir / "arena", "r+b") as arena:
        arena.seek(arena.read().index(b"needle"))
        arena.write(b"noodle")
    result = lab.cli("verify", check=False)
    assert result.returncode == 1 and "damaged: 1 fault, 1 entry sound" in result.stdout
    assert questions(lab) == ["b.example. A"]


def test_doctor_prints_a_remedy_for_each_problem(lab):
    def checks(*flags):
        return {check["check"]: check for check in objects(lab, "doctor", *flags, check=False)}

    assert checks()["server"]["remedy"] == "start larderd"
    lab.larderd()
    wait_until(lambda: checks()["server"]["verdict"] == "ok", "larderd to answer in time")
    assert [checks()[name]["verdict"] for name in ("permissions", "arena", "space")] == ["ok"] * 3
    filesystem = os.statvfs(lab.cache_dir)
    if 0 < filesystem.f_blocks * filesystem.f_bsize < 64 << 30:
        assert "--shm-size" in checks("--size", "64 GiB")["space"]["remedy"]
    lab.cache_dir.chmod(0o777)
    result = lab.cli("doctor", check=False)
    assert result.returncode == 1 and f"remedy: chmod 750 {lab.cache_dir}" in result.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_examples_and_exit_codes(filled, command):
    text = filled.cli(command, "--help").stdout
    assert re.search(rf"Examples:\n.*larder {command}", text) and "Exit codes:" in text and "--json" in text


def test_dir_may_come_before_or_after_the_command(filled):
    for argv in ["--dir", filled.cache_dir, "--json", "verify"], ["verify", "--json", "--dir", filled.cache_dir]:
        assert json.loads(filled.cli(*argv, env={"LARDER_DIR": "/nonexistent"}).stdout)["faults"] == 0


@pytest.mark.parametrize("argv, remark", [
    ([], "name a command"), (["stat"], "stat"), (["get"], "name"), (["dump", "--format", "xml"], "text, json or wire"),
    (["dump", "--subtree"], "needs a name"), (["dump", "--segment", "x"], "'x' is not a number"),
    (["dump", "--rcode", "gone"], "not an rcode"), (["dump", "--tag", "t" * 65], "the most is 64"),
    (["top", "--interval", "0"], "from 1s"), (["stats", "dump"], "dump")])
def test_a_bad_command_line_gets_one_line(filled, argv, remark):
    assert remark in one_line_error(filled.cli(*argv, check=False))
