// Splits and quotes words by the rules of zone files (RFC 1035 section 5.1), which all text formats here share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace larder::cli {

using Words = std::span<const std::string_view>;

// Returns the size of the blank that `text` starts with, or 0. A no-break space counts, since text pasted from a web
// page has them.
[[nodiscard]] std::size_t leading_blank(std::string_view text) noexcept;

// Appends the words of `line`, up to any comment, with their quotes and escapes still on. Returns how many more
// parentheses it opens than closes. Throws if a quote is left open, or there are more words than any record has.
int split_words(std::string_view line, std::vector<std::string_view>& words);
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view line);

// Returns the bytes in double quotes, with escapes for all but printable ASCII.
[[nodiscard]] std::string quote(std::string_view bytes);
// Undoes \X and \DDD. Throws on a broken escape.
[[nodiscard]] std::string unescape(std::string_view text);
// Returns the bytes that a word stands for, whether it is quoted or not.
[[nodiscard]] std::string unquote(std::string_view word);

// These two ignore the case of ASCII letters.
[[nodiscard]] bool same_word(std::string_view a, std::string_view b) noexcept;
[[nodiscard]] bool begins_with(std::string_view text, std::string_view prefix) noexcept;

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text) noexcept;
// Returns the start of `text` in single quotes, for use in an error message.
[[nodiscard]] std::string excerpt(std::string_view text);

// Returns nothing unless the word consists of decimal digits alone.
[[nodiscard]] std::optional<std::uint64_t> as_number(std::string_view word) noexcept;
// Parses a number from 0 to `most`. Otherwise it throws an Error that says that the word is not `what`.
[[nodiscard]] std::uint64_t parse_number(std::string_view word, std::uint64_t most, std::string_view what);

}  // namespace larder::cli
