#include "arena/support/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/base/format_size.hpp"

namespace larder {
namespace {

Error unreadable_file(const std::string& path, int code = errno) {
  const std::string remedy = code == EACCES ? "let user " + std::to_string(::geteuid()) + " read it" : "check the path";
  return Error{"cannot read '" + path + "': " + errno_text(code) + "; " + remedy};
}

}  // namespace

std::string read_file(const std::string& path, std::size_t max_bytes) {
  // O_NONBLOCK keeps open() from waiting for a pipe's writer. It is then cleared, so that read() waits for data.
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0 || ::fcntl(file.get(), F_SETFL, 0) != 0) throw unreadable_file(path);

  std::string bytes;
  if (static_cast<std::size_t>(status.st_size) <= max_bytes) bytes.reserve(status.st_size);
  std::array<char, 64 * kKiB> block;
  while (std::max<std::size_t>(bytes.size(), status.st_size) <= max_bytes) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()));
    if (size < 0) throw unreadable_file(path);
    if (size == 0) return bytes;
    bytes.append(block.data(), size);
  }
  throw Error("'" + path + "' is larger than the limit of " + program::format_size(max_bytes) +
              "; check the path, or split the file");
}

}  // namespace larder
