#include "client/resolver/config/word_lines.hpp"

#include <algorithm>
#include <vector>

#include "arena/support/base/text_file.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::resolver {
namespace {

// Text pasted from a web page has no-break spaces, which count as blanks.
std::size_t leading_blank_bytes(std::string_view text) {
  if (static_cast<std::uint8_t>(text[0]) <= ' ') return 1;
  return text.starts_with("\xc2\xa0") ? 2 : 0;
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

// A # starts a comment even within a word. The exception is a browser's rule such as "example.com##.banner", which must
// not be read as the name example.com.
std::string_view without_comment(std::string_view line) {
  const std::size_t start = line.find('#');
  if (start == 0 || start == std::string_view::npos) return line.substr(0, start);
  const bool is_browser_rule = line[start - 1] > ' ' && line.substr(start + 1).find_first_of("#@?$%") == 0;
  return is_browser_rule ? line : line.substr(0, start);
}

}  // namespace

void split_line(std::string_view line, std::vector<std::string_view>& words) {
  split_words(without_comment(line), words);
  words.erase(std::ranges::find_if(words, [](auto word) { return word[0] == ';' || word[0] == '!'; }), words.end());
}

void for_each_line(std::string_view text, const std::function<void(std::size_t, Words)>& visitor) {
  std::vector<std::string_view> words;
  for (std::size_t number = 1; !text.empty(); ++number) {
    split_line(take_line(text), words);
    if (!words.empty()) visitor(number, words);
  }
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = static_cast<char>(dns::lower(letter));
  return lowered;
}

}  // namespace larder::resolver
