#include "client/cli/inspect/host_checks.hpp"

#include <doctest/doctest.h>

#include "arena/support/base/bytes.hpp"
#include "tests/support/fake_root.hpp"

namespace larder::cli {
namespace {

using enum Diagnosis::Severity;

struct FakeHost : test::FakeRoot {
  CacheSetup setup{.root = root(),
                   .directory = "/dev/shm/larder",
                   .total_bytes = 64 * kMiB,
                   .free_bytes = 60 * kMiB,
                   .huge_page_size = 2 * kMiB,
                   .owner_id = 1000,
                   .owner_name = "ada",
                   .wanted_bytes = 256 * kMiB};

  FakeHost() {
    write("/proc/meminfo", "HugePages_Surp:        0\nHugepagesize:       2048 kB\n");
    write("/proc/self/mounts", "disk / ext4 rw 0 0\nshm /dev/shm tmpfs rw 0 0\nx /dev/sh tmpfs huge=always 0 0\n");
  }
};

TEST_CASE_FIXTURE(FakeHost, "a small /dev/shm is a problem, until the arena is in it") {
  CHECK(check_space(setup).remedy.starts_with("mount -o remount,size=262M /dev/shm; in Docker, --shm-size=262M"));
  setup.arena_bytes = setup.wanted_bytes;
  CHECK(check_space(setup).severity == ok);
  setup.filesystem = Filesystem::other;
  CHECK(check_space(setup).severity == warning);
}

TEST_CASE_FIXTURE(FakeHost, "transparent huge pages need Linux 6.1 or a mount option, and no denial") {
  const std::string policy = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";
  CHECK(check_huge_pages(setup).remedy == "use a --dir on hugetlbfs");
  write(policy, "always within_size advise [never] deny force\n");
  for (const char* release : {"6.1.0-18-amd64\n", "6.12.3\n", "10.0.1\n"}) {
    write("/proc/sys/kernel/osrelease", release);
    CHECK(check_huge_pages(setup).severity == ok);
  }
  for (const char* release : {"5.15.0\n", "6.0.19\n"}) {
    write("/proc/sys/kernel/osrelease", release);
    CHECK(check_huge_pages(setup).remedy == "mount -o remount,huge=within_size /dev/shm");
  }
  write("/proc/self/mounts", "shm /dev/shm tmpfs rw,huge=within_size 0 0\n");
  CHECK(check_huge_pages(setup).severity == ok);

  setup.arena_bytes = setup.wanted_bytes;
  setup.hugepage_bytes = 0;
  CHECK(check_huge_pages(setup).severity == warning);
  write(policy, "always within_size advise never [deny] force\n");
  CHECK(check_huge_pages(setup).remedy == "echo advise > " + policy);
}

TEST_CASE_FIXTURE(FakeHost, "hugetlbfs needs enough pages that are free and not reserved") {
  setup.filesystem = Filesystem::hugetlbfs;
  write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "200\n");
  write("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "130\n");
  CHECK(check_huge_pages(setup).severity == ok);
  write("/sys/kernel/mm/hugepages/hugepages-2048kB/resv_hugepages", "30\n");
  CHECK(check_huge_pages(setup).remedy == "sysctl vm.nr_hugepages=228");
}

TEST_CASE_FIXTURE(FakeHost, "hugetlbfs is checked against the pool and the cgroup limit of its own page size") {
  setup.filesystem = Filesystem::hugetlbfs;
  setup.huge_page_size = kGiB;
  CHECK(check_huge_pages(setup).severity == problem);
  CHECK(check_huge_pages(setup).remedy.starts_with("use --size 1024M"));

  setup.wanted_bytes = 3 * kGiB;
  const std::string pool = "/sys/kernel/mm/hugepages/hugepages-1048576kB/";
  write(pool + "nr_hugepages", "4\n");
  write(pool + "free_hugepages", "2\n");
  CHECK(check_huge_pages(setup).remedy == "echo 5 > " + pool + "nr_hugepages");
  write(pool + "free_hugepages", "3\n");
  CHECK(check_huge_pages(setup).severity == ok);

  write("/proc/self/cgroup", "0::/pod\n");
  write("/sys/fs/cgroup/pod/hugetlb.2MB.max", "0\n");
  CHECK(check_cgroup(setup).severity == ok);
  write("/sys/fs/cgroup/pod/hugetlb.1GB.max", "0\n");
  CHECK(check_cgroup(setup).severity == problem);
}

TEST_CASE_FIXTURE(FakeHost, "an arena that is not a whole number of transparent huge pages is told the next size") {
  write("/sys/kernel/mm/transparent_hugepage/shmem_enabled", "[never]\n");
  write("/proc/sys/kernel/osrelease", "6.12.3\n");
  setup.huge_page_size = 512 * kMiB;
  CHECK(check_huge_pages(setup).severity == warning);
  CHECK(check_huge_pages(setup).remedy.starts_with("use --size 512M"));

  setup.arena_bytes = setup.wanted_bytes = 1200 * kMiB;
  setup.hugepage_bytes = 1024 * kMiB;
  CHECK(check_huge_pages(setup).remedy.starts_with("use --size 1536M"));
  setup.hugepage_bytes = 512 * kMiB;
  CHECK(check_huge_pages(setup).remedy.starts_with("restart larderd"));
  setup.arena_bytes = setup.wanted_bytes = 512 * kMiB;
  CHECK(check_huge_pages(setup).severity == ok);
}

TEST_CASE_FIXTURE(FakeHost, "the tightest cgroup above the server counts, in either version") {
  setup.process = "42";
  write("/proc/42/cgroup", "0::/system.slice/larderd.service\n");
  write("/sys/fs/cgroup/system.slice/larderd.service/memory.max", "max\n");
  CHECK(check_cgroup(setup).severity == ok);
  write("/sys/fs/cgroup/system.slice/memory.max", "268435456\n");
  CHECK(check_cgroup(setup).remedy.find("MemoryMax=272M") != std::string::npos);

  setup.filesystem = Filesystem::hugetlbfs;
  CHECK(check_cgroup(setup).severity == ok);
  write("/proc/42/cgroup", "5:hugetlb:/pod\n4:memory:/pod\n");
  write("/sys/fs/cgroup/hugetlb/hugetlb.2MB.limit_in_bytes", "0\n");
  CHECK(check_cgroup(setup).severity == problem);
}

TEST_CASE_FIXTURE(FakeHost, "RemoveIPC threatens an ordinary user's cache unless it is off or the user lingers") {
  CHECK(check_remove_ipc(setup).severity == ok);
  write("/run/systemd/system/unit", "");
  write("/etc/systemd/logind.conf", "[Login]\n#RemoveIPC=no\n");
  CHECK(check_remove_ipc(setup).remedy.starts_with("loginctl enable-linger ada"));
  write("/usr/lib/systemd/logind.conf.d/50-keep.conf", "[Login]\nRemoveIPC = no\n");
  CHECK(check_remove_ipc(setup).severity == ok);
  write("/etc/systemd/logind.conf.d/50-keep.conf", "");
  CHECK(check_remove_ipc(setup).severity == problem);

  SUBCASE("a system user") { setup.owner_id = 110; }
  SUBCASE("a user who lingers") { write("/var/lib/systemd/linger/ada", ""); }
  SUBCASE("another directory") { setup.directory = "/run/larder"; }
  CHECK(check_remove_ipc(setup).severity == ok);
}

}  // namespace
}  // namespace larder::cli
