"""Building the releases that the other test_release_*.py files mix with today's build."""

import shutil

import pytest

from harness import require, run
from harness.releases import BUILD_RELEASE, RELEASES, build_release


def test_a_release_is_built_once_and_has_its_version(release):
    program = release.prefix / "bin/larderd"
    assert run(program, "--version").stdout.split()[-1] == release.version
    built_at = program.stat().st_mtime_ns
    assert build_release(release.version) == release
    assert program.stat().st_mtime_ns == built_at


@pytest.mark.parametrize("has_git_folder", [False, True], ids=["tarball", "other history"])
@pytest.mark.parametrize("ci, outcome", [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_checkout_without_the_commit_skips_except_in_ci(tmp_path, monkeypatch, has_git_folder, ci, outcome):
    (tmp_path / "tests/system").mkdir(parents=True)
    script = shutil.copy(BUILD_RELEASE, tmp_path / "tests/system")
    if has_git_folder:
        run(require("git"), "init", tmp_path)
    monkeypatch.setenv("CI", ci)
    # Both are caught, since a skip that escaped would not fail this test.
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="lacks the released commit") as raised:
        build_release(next(iter(RELEASES)), script)
    assert raised.type is outcome
