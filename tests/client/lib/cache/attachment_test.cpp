#include "client/lib/cache/attachment.hpp"

#include <doctest/doctest.h>
#include <grp.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/support/larderd.hpp"

namespace larder::cache {
namespace {

namespace fs = std::filesystem;

bool become_nobody() {
  constexpr unsigned kNobody = 65534;
  return setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0;
}

// An attachment to the arena of a server that has died, so that nothing marks the arena retired.
struct Orphaned {
  Orphaned() {
    attachment.refresh();
    REQUIRE(attachment.current() != nullptr);
    server.kill();
  }
  ~Orphaned() {
    std::error_code ignored;
    fs::remove_all(aside, ignored);
  }

  bool serves() {
    attachment.refresh();
    return attachment.current() != nullptr;
  }

  test::Larderd server;
  Attachment attachment{server.directory()};
  std::string directory = server.directory().path();
  std::string file = server.directory().arena();
  std::string aside = directory + ".aside";
};

TEST_CASE_FIXTURE(Orphaned, "an arena that has lost its name is not served, whatever has the name now") {
  REQUIRE(serves());
  SUBCASE("deleted") { fs::remove(file); }
  SUBCASE("deleted with its directory") { fs::remove_all(directory); }
  SUBCASE("renamed") { fs::rename(file, file + ".old"); }
  SUBCASE("replaced by a file that is no arena") {
    fs::rename(file, aside);
    std::ofstream(file) << std::string(100, 'x');
  }
  SUBCASE("replaced by an arena of a newer format") {
    fs::rename(file, aside);
    fs::copy_file(aside, file);
    std::fstream(file).seekp(offsetof(arena::Superblock, version)).put(arena::kFormatVersion + 1);
  }
  SUBCASE("in a directory that an unsafe one replaced") {
    fs::rename(directory, aside);
    fs::create_directory(directory);
    fs::copy_file(aside + "/arena", file);
    fs::permissions(directory, fs::perms::all);
  }
  CHECK_FALSE(serves());
  CHECK_FALSE(attachment.last_error().empty());

  fs::remove_all(directory);
  server.start();
  CHECK(serves());
  CHECK(attachment.last_error().empty());
}

TEST_CASE_FIXTURE(Orphaned, "a program that can no longer see the directory serves its arena until that is replaced" *
                                doctest::skip(geteuid() != 0)) {
  const auto serves_when_confined = [&] {
    const int as_nobody = test::Child([&] { return become_nobody() ? serves() : 2; }).wait();
    const int in_chroot = test::Child([&] { return chroot(directory.c_str()) == 0 ? serves() : 2; }).wait();
    return std::pair(as_nobody, in_chroot);
  };
  CHECK(serves_when_confined() == std::pair(1, 1));

  fs::rename(directory, aside);
  server.start();
  CHECK(serves_when_confined().first == 0);
  fs::remove_all(aside);
  CHECK(serves_when_confined() == std::pair(0, 0));
}

}  // namespace
}  // namespace larder::cache
