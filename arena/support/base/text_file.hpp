// Reads text as editors save it: in UTF-8 or UTF-16, with or without a byte order mark, and with LF, CRLF or CR after
// each line. No other code deals with encodings or byte order marks.
#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

#include "arena/support/base/bytes.hpp"

namespace larder {

// Returns a file's text as UTF-8, with LF for each line end and without byte order marks. Throws an Error that names
// the path if the file cannot be read, is not text, is larger than `max_bytes`, or has a line of over 1 MiB.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t max_bytes);

// The steps of read_text_file() follow, for callers that read a file piece by piece.

// Returns whether a file that starts with these bytes is UTF-16, which only its byte order mark shows.
[[nodiscard]] bool is_utf16(Bytes start) noexcept;

// Converts one UTF-16 file to UTF-8. The first piece must start with the byte order mark.
class Utf16Decoder {
 public:
  Utf16Decoder();
  Utf16Decoder(const Utf16Decoder&) = delete;
  Utf16Decoder& operator=(const Utf16Decoder&) = delete;
  ~Utf16Decoder() { ::iconv_close(converter_); }

  // Converts as much as fits in `out`, removes that from the front of `in`, and returns the size of the output.
  // It stops before a character that is incomplete or invalid.
  std::size_t decode(Bytes& in, MutableBytes out) noexcept;

 private:
  iconv_t converter_;
};

// Returns the position of the first CR or LF, or the size of `text` if it has neither.
[[nodiscard]] std::size_t find_line_end(std::string_view text) noexcept;

// Removes the first line from UTF-8 `text`, and returns it without its line end or a leading byte order mark.
std::string_view take_line(std::string_view& text) noexcept;

}  // namespace larder
