#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace larder::resolver {

// A file's text as UTF-8 with \n after each line, whatever byte order mark and line ends it was saved with. Throws if
// it cannot be read, is not text, is larger than `max_bytes`, or has a line of over 1 MiB.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t max_bytes);

using Words = std::span<const std::string_view>;

// Calls `visitor(line number, words)` for each line that has any before its comment.
void for_each_line(std::string_view text, const std::function<void(std::size_t, Words)>& visitor);

// The same for a file. If memory runs out, in `visitor` too, the error names the file.
void for_each_line_of_file(const std::string& path, std::size_t max_bytes,
                           const std::function<void(std::size_t, Words)>& visitor);

[[nodiscard]] std::string lower_case(std::string_view text);

}  // namespace larder::resolver
