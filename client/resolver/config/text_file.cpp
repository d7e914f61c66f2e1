#include "client/resolver/config/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxTextLineBytes = kMiB;

Error unreadable(const std::string& path) {
  const std::string remedy = errno == EACCES ? fmt::format("let user {} read it", ::geteuid()) : "check the path";
  return Error{fmt::format("cannot read '{}': {}; {}", path, errno_text(), remedy)};
}

std::string read_file(const std::string& path, std::size_t max_bytes) {
  // Not blocking in open(), so that a pipe with no writer cannot hang the supervisor.
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0 || ::fcntl(file.get(), F_SETFL, 0) != 0) throw unreadable(path);

  std::string bytes;
  if (static_cast<std::size_t>(status.st_size) <= max_bytes) bytes.reserve(status.st_size);
  std::array<char, 64 * kKiB> block;
  while (std::max<std::size_t>(bytes.size(), status.st_size) <= max_bytes) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size < 0) throw unreadable(path);
    if (size == 0) return bytes;
    bytes.append(block.data(), size);
  }
  throw Error(fmt::format("'{}' is larger than the limit of {}; check the path, or split the file", path,
                          program::format_size(max_bytes)));
}

void append_utf8(std::string& text, unsigned code) {
  constexpr std::array<unsigned, 4> kLeads{0x00, 0xc0, 0xe0, 0xf0};
  int continuations = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(kLeads[continuations] | code >> 6 * continuations);
  while (continuations-- > 0) text += static_cast<char>(0x80 | (code >> 6 * continuations & 0x3f));
}

// What Notepad calls "Unicode", and what PowerShell's > writes.
std::string from_utf16(Bytes bytes) {
  const bool big_endian = bytes[0] == 0xfe;
  const auto unit_at = [&](std::size_t at) -> unsigned {
    return big_endian ? dns::read16(&bytes[at]) : load_unaligned<std::uint16_t>(&bytes[at]);
  };
  std::string text;
  for (std::size_t at = 2; at + 2 <= bytes.size(); at += 2) {
    unsigned code = unit_at(at);
    if (code >> 10 == 0x36 && at + 4 <= bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

void normalise_line_ends(std::string& text) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      text[size++] = text[i];
    } else if (text[i + 1] != '\n') {
      text[size++] = '\n';
    }
  }
  text.resize(size);
}

// A line's words take up to eight times its size.
void check_line_lengths(const std::string& path, std::string_view text) {
  for (std::size_t start = 0; text.size() - start > kMaxTextLineBytes;) {
    const std::size_t last_end = text.substr(start, kMaxTextLineBytes + 1).rfind('\n');
    if (last_end == std::string_view::npos) {
      throw Error(fmt::format("{}:{}: the line is longer than the limit of {}; check the file, or split the line", path,
                              std::ranges::count(text.substr(0, start), '\n') + 1,
                              program::format_size(kMaxTextLineBytes)));
    }
    start += last_end + 1;
  }
}

// Text pasted from a web page has no-break spaces, and files that were joined have byte order marks inside.
std::size_t leading_blank_bytes(std::string_view text) {
  if (static_cast<std::uint8_t>(text[0]) <= ' ') return 1;
  if (text.starts_with("\xc2\xa0")) return 2;
  return text.starts_with("\xef\xbb\xbf") ? 3 : 0;
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  while (!line.empty()) {
    std::size_t size = 0;
    while (size < line.size() && leading_blank_bytes(line.substr(size)) == 0) ++size;
    if (size > 0) words.push_back(line.substr(0, size));
    line.remove_prefix(size > 0 ? size : leading_blank_bytes(line));
  }
}

// A # within a word starts a comment too, but "example.com##.banner" is a browser's rule that must not pass for a name.
std::string_view without_comment(std::string_view line) {
  const std::size_t start = line.find('#');
  if (start == 0 || start == std::string_view::npos) return line.substr(0, start);
  const bool is_browser_rule = line[start - 1] > ' ' && line.substr(start + 1).find_first_of("#@?$%") == 0;
  return is_browser_rule ? line : line.substr(0, start);
}

}  // namespace

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text_bytes(text));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    throw Error(fmt::format("'{}' is not a text file; unpack it if it is compressed, or save it as UTF-8", path));
  }
  normalise_line_ends(text);
  check_line_lengths(path, text);
  return text;
}

void for_each_line(std::string_view text, const std::function<void(std::size_t, Words)>& visitor) {
  std::vector<std::string_view> words;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    split_words(without_comment(line), words);
    const auto comment = std::ranges::find_if(words, [](auto word) { return word[0] == ';' || word[0] == '!'; });
    if (comment != words.begin()) visitor(number, {words.begin(), comment});
  }
}

void for_each_line_of_file(const std::string& path, std::size_t max_bytes,
                           const std::function<void(std::size_t, Words)>& visitor) {
  try {
    for_each_line(read_text_file(path, max_bytes), visitor);
  } catch (const std::bad_alloc&) {
    throw Error(fmt::format("out of memory while reading '{}'; shorten the file, or raise the memory limit", path));
  }
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = static_cast<char>(dns::lower(letter));
  return lowered;
}

}  // namespace larder::resolver
