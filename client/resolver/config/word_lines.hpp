// Splits files such as hosts files, block lists and resolv.conf into lines of words.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace larder::resolver {

using Words = std::span<const std::string_view>;

// Replaces `words` with those that `line` has before any comment.
void split_line(std::string_view line, std::vector<std::string_view>& words);

// Calls `visitor(line_number, words)` for each line that has a word before any comment.
void for_each_line(std::string_view text, const std::function<void(std::size_t, Words)>& visitor);

[[nodiscard]] std::string lower_case(std::string_view text);

}  // namespace larder::resolver
