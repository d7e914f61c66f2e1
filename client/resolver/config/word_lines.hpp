// Splits files such as hosts files, block lists and resolv.conf into lines of words.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace larder::resolver {

using Words = std::span<const std::string_view>;

// Calls `visitor(line_number, words)` for each line that has a word before any comment.
void for_each_line(std::string_view text, const std::function<void(std::size_t, Words)>& visitor);

[[nodiscard]] std::string lower_case(std::string_view text);

}  // namespace larder::resolver
