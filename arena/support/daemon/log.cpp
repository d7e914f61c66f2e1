#include "arena/support/daemon/log.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <span>

namespace larder::program {
namespace {

std::string& program_name() {
  static std::string name = "larder";
  return name;
}

std::atomic<bool> log_may_wait = true;
std::atomic<std::uint64_t> dropped_log_lines = 0;

// Returns false if the parts were dropped. Setting O_NONBLOCK would be simpler, but would affect every process that
// shares this stderr.
bool write_to_stderr(std::span<iovec> parts) noexcept {
  if (!log_may_wait) {
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    if (sendmsg(STDERR_FILENO, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return true;
    pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
    if (errno != ENOTSOCK || poll(&room, 1, 0) != 1) return false;
  }
  return writev(STDERR_FILENO, parts.data(), static_cast<int>(parts.size())) >= 0;
}

iovec log_part(std::string_view text) noexcept { return {const_cast<char*>(text.data()), text.size()}; }

// Returns the size of the first character of `text`, or 0 if it is a control character or not UTF-8 (RFC 3629).
std::size_t printable_prefix(std::string_view text) noexcept {
  const auto first = static_cast<std::uint8_t>(text[0]);
  if (first < 0x80) return first >= ' ' && first != 0x7f ? 1 : 0;
  const std::size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc2 || first > 0xf4 || size > text.size()) return 0;
  std::uint32_t point = first & (0x7f >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  const std::uint32_t least = size == 2 ? 0xa0 : size == 3 ? 0x800 : 0x10000;
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  const bool rearranges_text = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point < least || point > 0x10ffff || surrogate || rearranges_text ? 0 : size;
}

}  // namespace

void set_program_name(std::string name) { program_name() = std::move(name); }

void never_wait_for_log() noexcept { log_may_wait = false; }

void log_line(std::string_view text) noexcept {
  try {
    const std::uint64_t dropped = dropped_log_lines.exchange(0);
    std::string lines;
    if (dropped != 0)
      lines = fmt::format("{}: dropped {} lines that the log could not take\n", program_name(), dropped);
    lines += program_name() + ": " + printable(text);
    // A pipe that has room is sure to take PIPE_BUF bytes, and no more.
    if (!log_may_wait && lines.size() >= PIPE_BUF) lines.resize(PIPE_BUF - 1);
    std::array parts{log_part(lines), log_part("\n")};
    if (!write_to_stderr(parts)) dropped_log_lines += dropped + 1;
  } catch (const std::bad_alloc&) {
    log_out_of_memory();
  }
}

void log_out_of_memory() noexcept {
  constexpr std::string_view kText =
      ": out of memory; raise the memory limit (ulimit -v or -d, MemoryMax), or free some\n";
  std::array parts{log_part(program_name()), log_part(kText)};
  write_to_stderr(parts);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = printable_prefix(text);
    result += size != 0 ? text.substr(0, size) : fmt::format("\\{:03}", static_cast<std::uint8_t>(text[0]));
    text.remove_prefix(size != 0 ? size : 1);
  }
  return result;
}

}  // namespace larder::program
