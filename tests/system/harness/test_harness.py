"""Tests the harness, on which all the other system tests rely."""

from pathlib import Path

import pytest

from harness import Lab, ask, data_file, rdata, wait_until


def test_a_sanitizer_report_in_a_log_fails_the_test():
    with pytest.raises(AssertionError, match="a sanitizer stopped"), Lab() as lab:
        lab.start("echo", "==1==ERROR: AddressSanitizer: heap-use-after-free").wait()


def test_a_sanitizer_report_fails_a_command_that_was_expected_to_fail(lab):
    with pytest.raises(AssertionError, match="a sanitizer stopped"):
        lab.run("sh", "-c", "echo 'a.cpp:1:2: runtime error: overflow' >&2; exit 1", check=False)


@pytest.mark.parametrize("ci, folder, outcome", [
    ("", "", pytest.skip.Exception), ("true", "", pytest.fail.Exception), ("true", "none", pytest.skip.Exception)])
def test_ci_does_without_the_data_only_when_it_is_told_to(monkeypatch, ci, folder, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("LARDER_TEST_DATA", folder)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="responses.bin") as raised:
        data_file("responses.bin")
    assert raised.type is outcome


def test_nothing_outlives_its_lab():
    with Lab() as lab:
        shell = lab.start("sh", "-c", "sleep 600 & wait")
        [child] = wait_until(shell.children)
        shell.pause()
    assert not shell.running
    assert not lab.cache_dir.exists()
    wait_until(lambda: not Path(f"/proc/{child}/cwd").exists())


def test_upstreams_count_each_query_once(lab):
    for upstream in lab.nsd({"example.": "www A 192.0.2.1"}), lab.upstream():
        assert upstream.count() == 0
        for tcp in False, True:
            assert rdata(ask(upstream.port, "www.example.", tcp=tcp)) == ["192.0.2.1"]
        assert upstream.count() == 2
