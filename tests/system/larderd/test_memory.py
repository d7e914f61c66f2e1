"""Memory is reserved at the start, so a shortage is a message then, and never SIGBUS later."""

import contextlib
import errno
import os
from pathlib import Path

import pytest

from larderd.support import cached, fill, mounted, refusal, soak_only

HUGE_PAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_tmpfs_that_fills_up_later_takes_nothing_from_the_cache(lab, mode):
    with mounted(lab.cache_dir, "tmpfs", "size=12M"):
        server = lab.larderd("--hugepages", mode)
        with pytest.raises(OSError) as error:
            (lab.cache_dir / "ballast").write_bytes(bytes(5 << 20))
        assert error.value.errno == errno.ENOSPC
        fill(lab, 150_000)
        server.restart()
        assert cached(lab, 1000, first=149_000) == 1000


@pytest.mark.parametrize("limit_file, stat", [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")])
def test_a_size_past_the_cgroups_memory_limit_is_refused(lab, limit_file, stat):
    """The cgroup's files are stand-ins, as a test has no business moving processes between cgroups."""
    if (":memory:" if "/" in limit_file else "0::") not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this host has the other version of cgroups")
    with mounted("/sys/fs/cgroup", "tmpfs", "size=1M") as root:
        (root / "memory").mkdir()
        (root / limit_file).write_text(f"{64 << 20}\n")
        (root / limit_file).with_name("memory.stat").write_text(f"{stat} {16 << 20}\n")
        assert "the cgroup's memory limit leaves 48 MiB" in refusal(lab, "--size", "64M")
        assert os.listdir(lab.cache_dir) == ["lock"]
        lab.larderd(size="32M")


def test_the_size_of_a_huge_page_is_read_from_the_kernel(lab):
    """The kernel's files are stand-ins for those of arm64 with 64K pages."""
    with mounted("/sys/kernel/mm", "tmpfs", "size=1M") as root:
        (root / "transparent_hugepage").mkdir()
        (root / "transparent_hugepage/hpage_pmd_size").write_text(f"{512 << 20}\n")
        assert "a huge page has 512 MiB" in refusal(lab, "--size", "8M", "--hugepages", "require")
        server = lab.larderd()
        assert "a huge page has 512 MiB" in server.log
        maps = Path(f"/proc/{server.pid}/maps").read_text().splitlines()
        assert [int(line.split("-")[0], 16) % (512 << 20) for line in maps if line.endswith("/arena")] == [0]
        fill(lab, 1000)
        assert cached(lab, 1000) == 1000


@contextlib.contextmanager
def host_setting(path, value, undo):
    try:
        path.write_text(value)
    except OSError as error:
        pytest.skip(f"cannot change {path}: {error.strerror}")
    try:
        yield
    finally:
        path.write_text(undo)


@pytest.fixture
def hugetlbfs(lab):
    """Provides the cache directory on hugetlbfs, with 24M added to the host's pool for the length of the test."""
    before = int(HUGE_PAGES.read_text())
    larger_pool = host_setting(HUGE_PAGES, str(before + 12), undo=str(before))
    with larger_pool, mounted(lab.cache_dir, "hugetlbfs", "pagesize=2M"):
        if int(HUGE_PAGES.read_text()) != before + 12:
            pytest.skip("the host has too few free huge pages")
        yield
        for process in lab.processes:
            process.kill()


@soak_only
def test_on_hugetlbfs_the_cache_survives_a_kill_and_a_resize_and_a_short_pool_is_named(lab, hugetlbfs):
    assert "nr_hugepages, or choose a smaller --size" in refusal(lab, "--size", "64G")
    server = lab.larderd("--hugepages", "require")
    fill(lab, 20_000)
    server.restart()
    lab.cli("resize", "12M")
    assert cached(lab, 20_000) == 20_000 and lab.stats()["hugepage_bytes"] == 12 << 20


@soak_only
def test_a_cgroups_hugetlb_limit_gives_a_message(lab, hugetlbfs):
    roots = [root for root in map(Path, ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"])
             if (root / "cgroup.controllers").exists() and "hugetlb" in (root / "cgroup.controllers").read_text()]
    if not roots:
        pytest.skip("the host has no hugetlb controller")
    control, group = roots[0] / "cgroup.subtree_control", roots[0] / f"larder-test-{os.getpid()}"
    with host_setting(control, "+hugetlb", undo="+hugetlb" if "hugetlb" in control.read_text() else "-hugetlb"):
        group.mkdir()
        try:
            (group / "hugetlb.2MB.max").write_text(str(4 << 20))
            join = ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]
            assert "cannot reserve 8 MiB" in refusal(lab, "--size", "8M", prefix=join)
            assert os.listdir(lab.cache_dir) == ["lock"]
        finally:
            group.rmdir()
