#include "client/resolver/local/pattern_rules.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kNgramBytes = sizeof(std::uint32_t);

template <typename Visitor>
void for_each_ngram(std::string_view text, const Visitor& visitor) {
  std::uint32_t ngram = 0;
  std::size_t run = 0;
  for (const char letter : text) {
    ngram = ngram << 8 | static_cast<std::uint8_t>(letter);
    run = letter == '*' ? 0 : run + 1;
    if (run >= kNgramBytes) visitor(ngram);
  }
}

std::uint64_t hash_of_ngram(std::uint32_t ngram) noexcept { return ngram * 0x9e3779b97f4a7c15; }

// Writes a name as Pattern::glob expects it. An odd byte in a label, such as a dot, matches only a wildcard.
std::string_view glob_text(Bytes name, std::array<char, dns::kMaxNameBytes>& out) noexcept {
  std::size_t size = 0;
  for (; name.size() > 1; name = parent_of(name)) {
    out[size++] = Pattern::kStart;
    for (const std::uint8_t byte : name.subspan(1, name[0])) out[size++] = is_host_letter(byte) ? byte : '?';
  }
  out[size++] = Pattern::kEnd;
  return {out.data(), size};
}

// Both texts have Pattern::kEnd at their end and nowhere else, so the first match of each piece is the right one.
bool matches_glob(std::string_view glob, std::string_view text) noexcept {
  for (bool is_first = true;; is_first = false) {
    const std::string_view piece = glob.substr(0, glob.find('*'));
    const std::size_t found = text.find(piece);
    if (found == std::string_view::npos || (is_first && found != 0)) return false;
    if (piece.size() == glob.size()) return true;
    text.remove_prefix(found + piece.size());
    glob.remove_prefix(piece.size() + 1);
  }
}

}  // namespace

PatternRules::PatternRules(const std::vector<const Pattern*>& patterns) : ngrams_(8 * patterns.size()) {
  // An n-gram that many patterns have, such as ".com", is common in names too. So each pattern takes its rarest.
  std::unordered_map<std::uint32_t, std::uint32_t> counts;
  for (const Pattern* pattern : patterns) for_each_ngram(pattern->glob, [&](std::uint32_t ngram) { ++counts[ngram]; });
  for (const Pattern* pattern : patterns) {
    std::optional<std::uint32_t> rarest;
    for_each_ngram(pattern->glob, [&](std::uint32_t ngram) {
      if (!rarest || counts[ngram] < counts[*rarest]) rarest = ngram;
    });
    if (rarest) {
      filed_.push_back({*rarest, pattern});
      ngrams_.add(hash_of_ngram(*rarest));
    } else {
      short_.push_back(pattern);
    }
  }
  std::ranges::sort(filed_, {}, &Filed::ngram);
}

void PatternRules::match(Bytes name, Winner& winner) const noexcept {
  if (filed_.empty() && short_.empty()) return;
  std::array<char, dns::kMaxNameBytes> buffer;
  const std::string_view text = glob_text(name, buffer);
  const auto spares = [&](const std::string& zone) { return dns::is_within(name, text_bytes(zone)); };
  const auto try_pattern = [&](const Pattern& pattern) {
    if (matches_glob(pattern.glob, text) && std::ranges::none_of(pattern.spared_zones, spares)) {
      winner.offer(pattern.action, 0, {.pattern = &pattern});
    }
  };
  for (const Pattern* pattern : short_) try_pattern(*pattern);
  for_each_ngram(text, [&](std::uint32_t ngram) {
    if (!ngrams_.may_have(hash_of_ngram(ngram))) return;
    auto filed = std::ranges::lower_bound(filed_, ngram, {}, &Filed::ngram);
    for (; filed != filed_.end() && filed->ngram == ngram; ++filed) try_pattern(*filed->pattern);
  });
}

}  // namespace larder::resolver
