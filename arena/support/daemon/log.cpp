#include "arena/support/daemon/log.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace larder::program {
namespace {

std::string& program_name() {
  static std::string name = "larder";
  return name;
}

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

void log_line(std::string_view text) noexcept {
  try {
    const std::string line = program_name() + ": " + printable(text) + '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  } catch (const std::bad_alloc&) {
    log_out_of_memory();
  }
}

void log_out_of_memory() noexcept {
  constexpr std::string_view kText =
      ": out of memory; raise the memory limit (ulimit -v or -d, MemoryMax), or free some\n";
  const std::array<iovec, 2> parts{
      {{program_name().data(), program_name().size()}, {const_cast<char*>(kText.data()), kText.size()}}};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, parts.data(), parts.size());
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
