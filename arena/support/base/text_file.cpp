#include "arena/support/base/text_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "arena/support/base/error.hpp"
#include "arena/support/base/file.hpp"

namespace larder {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

// Half of a surrogate pair becomes U+FFFD and an odd last byte is dropped, so that neither costs the whole file.
std::string utf8_from_utf16(Bytes bytes) {
  Utf16Decoder decoder;
  std::string text;
  std::array<std::uint8_t, 64 * kKiB> block;
  while (bytes.size() >= 2) {
    const std::size_t size_before = bytes.size();
    text += as_text({block.data(), decoder.decode(bytes, block)});
    if (bytes.size() != size_before) continue;
    text += kReplacementCharacter;
    bytes = bytes.subspan(2);
  }
  return text;
}

}  // namespace

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (is_utf16(text_bytes(text))) text = utf8_from_utf16(text_bytes(text));
  if (text.find('\0') != std::string::npos) {
    throw Error("'" + path + "' is not a text file; unpack it if it is compressed, or save it as UTF-8");
  }
  // The lines move up within `text`, so that a large file is in memory only once.
  std::size_t size = 0;
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    // The limit bounds the memory of callers that split a line into words.
    if (line.size() > kMiB) {
      throw Error(path + ":" + std::to_string(number) +
                  ": the line is longer than the limit of 1 MiB; check the file, or split the line");
    }
    std::memmove(&text[size], line.data(), line.size());
    size += line.size();
    if (line.end() != rest.begin()) text[size++] = '\n';
  }
  text.resize(size);
  // A mark within a line is where two files were joined, the first without a last line end. It separates two words.
  for (std::size_t at = 0; (at = text.find(kByteOrderMark, at)) != std::string::npos;) {
    std::fill_n(&text[at], kByteOrderMark.size(), ' ');
  }
  return text;
}

bool is_utf16(Bytes start) noexcept {
  return as_text(start).starts_with("\xff\xfe") || as_text(start).starts_with("\xfe\xff");
}

Utf16Decoder::Utf16Decoder() : converter_(::iconv_open("UTF-8", "UTF-16")) {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1) throw os_error("cannot convert from UTF-16");
}

std::size_t Utf16Decoder::decode(Bytes& in, MutableBytes out) noexcept {
  char* from = const_cast<char*>(as_text(in).data());
  char* to = reinterpret_cast<char*>(out.data());
  std::size_t in_left = in.size();
  std::size_t out_left = out.size();
  ::iconv(converter_, &from, &in_left, &to, &out_left);
  in = in.last(in_left);
  return out.size() - out_left;
}

std::size_t find_line_end(std::string_view text) noexcept {
  return std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
}

std::string_view take_line(std::string_view& text) noexcept {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string_view line = text.substr(0, find_line_end(text));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

}  // namespace larder
