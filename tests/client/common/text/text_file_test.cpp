#include "arena/support/base/text_file.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/base/file.hpp"

namespace larder {
namespace {

using namespace std::string_literals;

struct MemoryFile {
  explicit MemoryFile(const std::string& bytes) {
    REQUIRE(::write(fd.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }

  Fd fd{::memfd_create("text", 0)};
  std::string path = "/proc/self/fd/" + std::to_string(fd.get());
};

std::string text_of(const std::string& bytes) { return read_text_file(MemoryFile(bytes).path, 4 * kMiB); }

TEST_CASE("a file is read unchanged up to its limit, and refused past it") {
  const MemoryFile file("a\r\n\0"s);
  CHECK(read_file(file.path, 4) == "a\r\n\0"s);
  CHECK_THROWS_AS((void)read_file(file.path, 3), Error);
  CHECK_THROWS_AS((void)read_file("/dev/zero", kMiB), Error);
  CHECK_THROWS_AS((void)read_file("/", kMiB), Error);
}

TEST_CASE("every line end becomes LF, and none is added") {
  CHECK(text_of("a\r\nb\rc\n\r\r\nd") == "a\nb\nc\n\n\nd");
  CHECK(text_of("").empty());
}

TEST_CASE("byte order marks go, also where files were joined") {
  CHECK(text_of("\ufeffa\n\ufeffb\ufeffc\n\ufeff") == "a\nb   c\n");
}

TEST_CASE("UTF-16 is read in either byte order") {
  CHECK(text_of("\xff\xfe\xfc\0\r\0\n\0\x3d\xd8\0\xde"s) == "\u00fc\n\U0001f600");
  CHECK(text_of("\xfe\xff\0\xfc\0\r\0\n\xd8\x3d\xde\0"s) == "\u00fc\n\U0001f600");
  std::string long_file = "\xfe\xff";
  for (int i = 0; i < 100'000; ++i) long_file += "\0x"s;
  CHECK(text_of(long_file) == std::string(100'000, 'x'));
}

TEST_CASE("damage in UTF-16 costs only the damaged character") {
  CHECK(text_of("\xff\xfex\0\0\xdey\0\n"s) == "x\ufffdy");
}

TEST_CASE("binary data and a line of over 1 MiB are refused") {
  CHECK_THROWS_AS(text_of("a\0b"s), Error);
  CHECK(text_of(std::string(kMiB, 'x')).size() == kMiB);
  CHECK_THROWS_AS(text_of(std::string(kMiB + 1, 'x')), Error);
}

}  // namespace
}  // namespace larder
