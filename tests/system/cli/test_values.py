"""The values that programs keep through the library, as the command line shows them. values.c stores them."""

import json
import struct

import pytest

SPACE = "round-trips"


@pytest.fixture
def keep(lab, examples):
    return lambda *words, **options: lab.run(examples("values"), *words, **options)


@pytest.fixture
def filled(lab, keep):
    """Provides a larderd that has two values and one answer."""
    larderd = lab.larderd("--snapshot", lab.path / "snapshot")
    keep("192.0.2.53", 8)
    keep('a "b"\n\x1b', 16)
    lab.resolver(lab.upstream()).ask("www.example.")
    return larderd


def dumped(lab, space=SPACE):
    rows = map(json.loads, lab.cli("dump", "--space", space, "--json").stdout.splitlines())
    return {row["key"]: struct.unpack("d", bytes.fromhex(row["value"]))[0] for row in rows}


def purged(lab, *flags):
    return json.loads(lab.cli("purge", "--json", *flags).stdout)["entries"]


def test_the_example_builds_on_its_last_value_and_says_when_it_cannot_keep_one(lab, keep):
    assert "larderd" in keep("192.0.2.53", 8, check=False).stderr
    lab.larderd()
    assert [keep("192.0.2.53", sample).stdout for sample in (8, 16)] == ["192.0.2.53 8.0 ms\n", "192.0.2.53 9.0 ms\n"]


def test_dump_shows_the_values_of_one_space_as_text_and_never_among_the_answers(lab, filled):
    assert dumped(lab) == {"192.0.2.53": 8, 'a "b"\\010\\027': 16}
    assert dumped(lab, "round") == {}
    lines = lab.cli("dump", "--space", SPACE).stdout.splitlines()
    assert len(lines) == 2 and all(line.isascii() and line.isprintable() for line in lines)
    assert [json.loads(line)["name"] for line in lab.cli("dump", "--json").stdout.splitlines()] == ["www.example."]
    lab.cli("verify")


def test_stats_counts_them(lab, filled):
    stats = lab.stats()
    assert (stats["entries"], stats["spaces"]) == (3, [{"space": SPACE, "values": 2}])
    assert stats["bytes"]["values"] > 0 and sum(stats["bytes"].values()) == stats["arena_bytes"]
    assert SPACE in lab.cli("stats").stdout


def test_they_survive_a_crash_a_resize_and_a_reboot(lab, filled):
    filled.restart()
    lab.cli("resize", "16M")
    filled.terminate()
    (lab.cache_dir / "arena").unlink()
    filled.restart()
    assert len(dumped(lab)) == 2


def test_purge_reaches_them_by_space_and_with_all_but_by_no_filter(lab, filled, keep):
    assert purged(lab, "--type", "A") == 1
    assert (purged(lab, "--space", "round"), purged(lab, "--space", SPACE, "--dry-run")) == (0, 2)
    assert (purged(lab, "--space", SPACE), dumped(lab)) == (2, {})
    keep("192.0.2.53", 8)
    assert (purged(lab, "--all"), dumped(lab)) == (1, {})


@pytest.mark.parametrize("words, cause", [
    (["dump", "--space", ""], "1 to 64 bytes"), (["purge", "--space", "s" * 65], "1 to 64 bytes"),
    (["dump", "--space", SPACE, "--type", "A"], "no filter"), (["purge", "--space", SPACE, "--all"], "no --all"),
    (["purge", "--space", SPACE, "www.example"], "no name"), (["dump", "--space", SPACE, "--format", "wire"], "text")])
def test_a_bad_request_is_refused_with_its_cause(lab, words, cause):
    result = lab.cli(*words, check=False)
    assert result.returncode == 2 and cause in result.stderr
