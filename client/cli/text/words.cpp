#include "client/cli/text/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

// This is twice the number of words in the longest record data, written one byte to a word.
constexpr std::size_t kMaxWords = 131'072;

std::size_t end_of_word(std::string_view line, std::size_t position) {
  bool in_quotes = false;
  for (; position < line.size(); ++position) {
    const char c = line[position];
    if (c == '\\') {
      ++position;
    } else if (c == '"') {
      in_quotes = !in_quotes;
    } else if (!in_quotes && (leading_blank(line.substr(position)) != 0 || c == ';' || c == '(' || c == ')')) {
      break;
    }
  }
  if (in_quotes) throw Error("a quote is not closed");
  return std::min(position, line.size());
}

}  // namespace

std::size_t leading_blank(std::string_view text) noexcept {
  if (text.starts_with("\xc2\xa0")) return 2;
  return !text.empty() && (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r')) ? 1 : 0;
}

int split_words(std::string_view line, std::vector<std::string_view>& words) {
  int depth = 0;
  for (std::size_t position = 0; position < line.size() && line[position] != ';';) {
    const char c = line[position];
    if (const std::size_t blank = leading_blank(line.substr(position)); blank != 0 || c == '(' || c == ')') {
      depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
      position += std::max<std::size_t>(blank, 1);
      continue;
    }
    if (words.size() == kMaxWords) throw Error("it has over 131,072 words, which no record has");
    const std::size_t end = end_of_word(line, position);
    words.push_back(line.substr(position, end - position));
    position = end;
  }
  return depth;
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  if (split_words(line, words) != 0) throw Error("its parentheses do not match");
  return words;
}

std::string quote(std::string_view bytes) {
  std::string text = "\"";
  for (const char c : bytes) {
    const unsigned byte = static_cast<std::uint8_t>(c);
    if (byte < 0x20 || byte > 0x7e) {
      text += fmt::format("\\{:03}", byte);
      continue;
    }
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_escaped = text[i] == '\\';
    if (is_escaped && ++i == text.size()) throw Error(excerpt(text) + " ends in a backslash");
    if (!is_escaped || text[i] < '0' || text[i] > '9') {
      bytes += text[i];
    } else {
      const auto value = as_number(text.substr(i, 3));
      if (text.size() - i < 3 || !value || *value > 255)
        throw Error(excerpt(text) + " has an escape that is not \\DDD");
      bytes += static_cast<char>(*value);
      i += 2;
    }
  }
  return bytes;
}

std::string unquote(std::string_view word) {
  const bool is_quoted = word.size() >= 2 && word.front() == '"' && word.back() == '"';
  return unescape(is_quoted ? word.substr(1, word.size() - 2) : word);
}

bool same_word(std::string_view a, std::string_view b) noexcept {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return dns::lower(x) == dns::lower(y); });
}

bool begins_with(std::string_view text, std::string_view prefix) noexcept {
  return same_word(text.substr(0, prefix.size()), prefix);
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = static_cast<char>(dns::lower(c));
  return lowered;
}

std::string_view trim(std::string_view text) noexcept {
  while (const std::size_t blank = leading_blank(text)) text.remove_prefix(blank);
  while (!text.empty() && leading_blank(text.substr(text.size() - 1)) != 0) text.remove_suffix(1);
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxBytes = 60;
  std::string start(text.substr(0, kMaxBytes));
  std::replace(start.begin(), start.end(), '\0', '?');  // A zero byte would end the exception's text.
  return fmt::format("'{}{}'", start, text.size() > kMaxBytes ? "..." : "");
}

std::optional<std::uint64_t> as_number(std::string_view word) noexcept {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

std::uint64_t parse_number(std::string_view word, std::uint64_t most, std::string_view what) {
  const auto value = as_number(word);
  if (!value || *value > most) throw Error(fmt::format("{} is not {} from 0 to {}", excerpt(word), what, most));
  return *value;
}

}  // namespace larder::cli
