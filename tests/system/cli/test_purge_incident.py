"""Finding a bad answer and purging it: --mentions, dry runs, mistaken names, and larderd's log."""

import datetime
import os
import re
import shlex
import time

import pytest

from cli.support import SOA, address, denial, load, objects, one_line_error, questions, response

CACHED = {
    "alias": response("alias.example.", "A", "alias.example. 300 CNAME edge.CDN.test.",
                      "edge.cdn.test. 300 A 192.0.2.66"),
    "dangling": response("dangling.example.", "AAAA", "dangling.example. 300 CNAME edge.cdn.test.",
                         authority=["test." + SOA.removeprefix("example.")]),
    "edge": address("edge.cdn.test.", "192.0.2.66"),
    "gone": denial("gone.example."),
    "hints": response("hints.example.", "HTTPS",
                      "hints.example. 300 HTTPS 1 . alpn=h2 ipv4hint=192.0.2.9,192.0.2.66 ipv6hint=2001:db8:bad::1"),
    "mail": response("mail.example.", "MX", "mail.example. 300 MX 10 edge.cdn.test."),
    "naptr": response("naptr.example.", "NAPTR", 'naptr.example. 300 NAPTR 1 1 "s" "SIP+D2U" "" sip.cdn.test.'),
    "other": address("other.example.", "192.0.2.67"),
    "text": response("text.example.", "TXT", 'text.example. 300 TXT "edge.cdn.test" "192.0.2.66"'),
    "v6": response("v6.example.", "AAAA", "v6.example. 300 AAAA 2001:db8:bad::2"),
}


def fill(lab, *flags):
    server = lab.larderd(*flags)
    assert load(lab, list(CACHED.values())).report["stored"] == len(CACHED)
    return server


def first_labels(lab, *filters):
    return [question.split(".")[0] for question in questions(lab, *filters)]


@pytest.fixture(scope="module")
def filled(module_lab):
    fill(module_lab)
    return module_lab


@pytest.mark.parametrize("flags, expected", [
    ("--mentions Edge.cdn.test.", "alias dangling edge mail"),
    ("--mentions cdn.test", ""),
    ("--mentions cdn.test --subtree", "alias dangling edge mail naptr"),
    ("example --subtree --mentions edge.cdn.test --type A", "alias"),
    ("--mentions gone.example", "gone"),
    ("--mentions 192.0.2.66", "alias edge hints"),
    ("--mentions 192.0.2.66/31", "alias edge hints other"),
    ("--mentions 2001:db8:bad::/48", "hints v6"),
    ("--mentions ::/0", "hints v6"),
    ("--mentions 192.0.2.67 --mentions sip.cdn.test", "naptr other"),
])
def test_mentions_select_by_records_and_a_dry_run_lists_the_same(filled, flags, expected):
    assert first_labels(filled, *flags.split()) == expected.split()
    *listed, count = filled.cli("purge", "--dry-run", *flags.split()).stdout.splitlines()
    assert sorted(line.split(".")[0] for line in listed) == expected.split()
    assert count.startswith(f"would purge {len(listed)} ")
    assert first_labels(filled) == list(CACHED)


def test_purging_a_target_points_to_mentions_which_removes_its_aliases_for_good(lab):
    server = fill(lab, "--snapshot", lab.path / "snapshot")
    server.terminate()
    server.start()
    plain = lab.cli("purge", "edge.cdn.test")
    assert plain.stdout == "purged 1 entry\n" and "--mentions" in plain.stderr
    result = lab.cli("purge", "--mentions", "edge.cdn.test")
    assert (result.stdout, result.stderr) == ("purged 3 entries\n", "")
    server.kill()
    (lab.cache_dir / "arena").unlink()
    server.start()
    assert first_labels(lab) == "gone hints naptr other text v6".split()


def test_a_list_with_subtrees_takes_mentions_too(filled):
    flags = ["--from", "-", "--subtree", "--mentions", "cdn.test", "--dry-run"]
    assert objects(filled, "purge", *flags, input="example")[0]["entries"] == 4


@pytest.mark.parametrize("flags, cause", [
    (["--mentions", ""], "is empty"),
    (["--mentions", "192.0.2.66", "--mentions=", "--dry-run"], "is empty"),
    (["--mentions", "192.0.2.66", "--mentions", "--dry-run"], "is empty"),
    (["*"], "give a plain name"),
    (["www.*.test"], "give a plain name"),
    (["example", "--mentions", "*.cdn.test"], "give a plain name"),
    (["--mentions", "192.0.2.256"], "not an address"),
    (["--mentions", "192.0.2.0/33"], "not an address"),
    (["--mentions", "2001:db8:::1"], "not an address"),
    (["--mentions", "192.0.2.1", "--subtree"], "--subtree needs a name"),
    (["--mentions", "a.example", "--all"], "--all takes no name"),
    (["--mentions", "a.example", "--fleet"], "--fleet cannot select by --mentions"),
])
def test_what_has_no_one_meaning_is_refused(filled, flags, cause):
    assert cause in one_line_error(filled.cli("purge", *flags, check=False))


@pytest.mark.parametrize("typed, meant, count", [
    ("https://other.example/login?next=/a..b", "other.example", 1),
    ("http://user:secret@other.example:8080", "other.example", 1),
    ("other.example/" + "x" * 70, "other.example", 1),
    ("other.example:443", "other.example", 1),
    ("*.cdn.test", "cdn.test --subtree", 1),
    ("*.cdn.test --subtree", "cdn.test --subtree", 1),
    ("*cdn.test", "cdn.test --subtree", 1),
    ("https://cdn.test/ --subtree", "cdn.test --subtree", 1),
    (".cdn.test", "cdn.test --subtree", 1),
    ("192.0.2.66", "--mentions 192.0.2.66", 3),
    ("192.0.2.0/24 --subtree", "--mentions 192.0.2.0/24", 4),
    ("2001:db8:bad::2", "--mentions 2001:db8:bad::2", 1),
    ("https://[2001:db8:bad::2]:8443/", "--mentions 2001:db8:bad::2", 1),
    ("--mentions=*.cdn.test", "--mentions cdn.test --subtree", 5),
    ("--mentions http://192.0.2.67/", "--mentions 192.0.2.67", 1),
])
def test_a_mistaken_name_gives_a_command_that_works_and_keeps_the_other_flags(filled, typed, meant, count):
    error = one_line_error(filled.cli("purge", *typed.split(), "--dry-run", "--tag", "", check=False))
    command = error.split("did you mean: ")[1]
    assert command == f"larder purge {meant} --dry-run --tag ''\n"
    assert objects(filled, *shlex.split(command)[1:])[0]["entries"] == count


def test_get_and_lists_point_out_a_mistaken_name_too(filled):
    result = filled.cli("get", "192.0.2.66", check=False)
    assert result.returncode == 1 and "larder dump --mentions 192.0.2.66" in result.stderr
    result = filled.cli("purge", "--from", "-", input="v6.example\n*.cdn.test", check=False)
    assert "'*.cdn.test'" in one_line_error(result)
    assert first_labels(filled) == list(CACHED)


def test_an_odd_name_that_is_cached_is_purged_and_an_ordinary_one_may_be_absent(lab):
    lab.larderd()
    load(lab, [address("*.example."), address("192.0.2.1."), address("a.example.")])
    for name in "*.example", "192.0.2.1":
        assert lab.cli("purge", name).stdout == "purged 1 entry\n"
    for name in "absent.example", "1.0/25.2.0.192.in-addr.arpa", "_sip._udp.example":
        assert lab.cli("purge", name).stdout == "purged 0 entries\n"
    assert questions(lab) == ["a.example. A"]


def test_an_empty_value_does_not_swallow_the_next_flag(filled):
    assert filled.cli("purge", "v6.example", "--tag=", "--dry-run").stdout.endswith("would purge 1 entry\n")


def test_the_names_of_a_dump_are_purged_from_a_list_whatever_bytes_they_have(lab):
    lab.larderd()
    odd = [f"kept.example.\\{byte:03}x.test." for byte in range(256)] + ["*.test.", "http://a.test."]
    load(lab, [address("kept.example."), *(address(name, "192.0.2.66") for name in odd)])
    names = "".join(entry["name"] + "\n" for entry in objects(lab, "dump", "--mentions", "192.0.2.66"))
    assert "'*.example'" in one_line_error(lab.cli("purge", "--from", "-", input=names + "*.example", check=False))
    lab.cli("purge", "--from", "-", input=names)
    assert questions(lab) == ["kept.example. A"]


def test_larderd_logs_each_purge_once_with_who_asked(lab):
    server = fill(lab)
    lab.cli("purge", "v6.example", "--dry-run")
    lab.cli("purge", "--tag", "a\nb", env={"SUDO_USER": "operator"})
    lab.cli("purge", "--space", "keys", env={"SUDO_USER": "operator"})
    lab.cli("purge", "--all", env={"SUDO_USER": "operator"})
    server.wait_for_log("--all")
    logged = re.findall(rf"purge by user {os.geteuid()}, process \d+: (.*) \(through sudo, by operator\)", server.log)
    assert logged == [r"larder purge --tag 'a\010b'", "larder purge --space keys", "larder purge --all"]
    assert server.log.count("purge by") == 3


def test_get_says_when_an_entry_was_stored(lab):
    lab.larderd()
    before = time.time()
    load(lab, [CACHED["other"]])
    after = time.time()
    time.sleep(3)
    in_text = re.search(r"CACHED: .* stored (\S+)", lab.cli("get", "other.example").stdout)[1]
    for stored in in_text, objects(lab, "get", "other.example")[0]["stored"]:
        assert before - 2 <= datetime.datetime.fromisoformat(stored.replace("Z", "+00:00")).timestamp() <= after + 1
