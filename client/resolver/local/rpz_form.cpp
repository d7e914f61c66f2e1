// Reads a response policy zone. A record's owner, less the zone's apex, is the name that it covers. Its data is the
// action: "CNAME ." denies the name, and "CNAME rpz-passthru." exempts it.
#include <algorithm>
#include <array>

#include "client/resolver/local/list_forms.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

constexpr SkipReason kOtherDirective = "$INCLUDE and $GENERATE are not followed; use named-compilezone to expand them";
constexpr SkipReason kOutsideZone = "its name is outside the zone; remove the final dot";

bool is_keyword(std::string_view word, std::string_view lower) {
  return std::ranges::equal(word, lower, [](std::uint8_t a, std::uint8_t b) { return dns::lower(a) == b; });
}

// Returns the words from the type on, or none if `words` are not an optional TTL and class, a known type, and data.
Words from_type_on(Words words) {
  static constexpr auto kTypes = std::to_array<std::string_view>({"cname", "a", "aaaa", "soa", "ns", "txt"});
  const auto is_ttl_or_class = [](auto word) { return (word[0] >= '0' && word[0] <= '9') || is_keyword(word, "in"); };
  for (int i = 0; i < 2 && !words.empty() && is_ttl_or_class(words[0]); ++i) words = words.subspan(1);
  if (words.size() < 2) return {};
  return std::ranges::any_of(kTypes, [&](auto type) { return is_keyword(words[0], type); }) ? words : Words{};
}

// Returns how many more parentheses the words open than close, outside quotes.
int depth_of(Words words) {
  int depth = 0;
  bool in_quotes = false;
  for (const std::string_view word : words) {
    for (const char letter : word) {
      if (letter == '"') in_quotes = !in_quotes;
      if (!in_quotes) depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    }
  }
  return depth;
}

bool is_other_trigger(std::string_view name) {
  const std::string_view label = name.substr(name.rfind('.') + 1);
  return label == "rpz-ip" || label == "rpz-nsip" || label == "rpz-nsdname" || label == "rpz-client-ip";
}

std::optional<Action> action_of_record(std::string_view name, std::string_view type, std::string_view data) {
  if (!is_keyword(type, "cname")) return is_null_address(data) ? std::optional(Action::block) : std::nullopt;
  if (data == "." || data == "*." || is_keyword(data, "rpz-drop.")) return Action::block;
  // An alias of the name to itself is the old way to write an exemption.
  if (is_keyword(data, "rpz-passthru.") || (consume_suffix(data, ".") && is_keyword(data, name))) return Action::pass;
  return std::nullopt;
}

}  // namespace

std::optional<SkipReason> RpzReader::read(Words words, bool is_indented, RuleSink& sink) {
  // In a zone file, a comment needs no blank before it.
  words_.clear();
  for (const std::string_view word : words) {
    words_.push_back(word.substr(0, word.find(';')));
    if (words_.back().size() != word.size()) break;
  }
  const std::optional<SkipReason> result = depth_ > 0 ? SkipReason{} : read_statement(words_, is_indented, sink);
  if (result) depth_ = std::max(0, depth_ + depth_of(words_));
  return result;
}

std::optional<SkipReason> RpzReader::read_statement(Words words, bool is_indented, RuleSink& sink) {
  if (words.size() < 2) return std::nullopt;
  if (is_keyword(words[0], "$ttl")) return SkipReason{};
  if (is_keyword(words[0], "$include") || is_keyword(words[0], "$generate")) return kOtherDirective;
  if (is_keyword(words[0], "$origin")) {
    origin_ = absolute(words[1]);
    if (!apex_) apex_ = origin_;
    return SkipReason{};
  }
  // An indented line belongs to the owner above, unless it clearly names its own.
  Words record = is_indented && words[0].find('.') == std::string_view::npos ? from_type_on(words) : Words{};
  if (record.empty()) {
    record = from_type_on(words.subspan(1));
    if (record.empty()) return std::nullopt;
    owner_ = absolute(words[0]);
  }
  if (!is_keyword(record[0], "soa")) return read_record(record[0], record[1], sink);
  // Without an $ORIGIN, a server takes the zone's name for it. With "$ORIGIN .", owners are written in full.
  if (!apex_) origin_ = owner_;
  apex_ = owner_;
  return SkipReason{};
}

SkipReason RpzReader::read_record(std::string_view type, std::string_view data, RuleSink& sink) {
  const std::string_view apex = apex_ ? std::string_view(*apex_) : "";
  std::string_view name = owner_;
  if (name == apex) return {};
  if (!apex.empty() && !(consume_suffix(name, apex) && consume_suffix(name, "."))) return kOutsideZone;
  if (is_other_trigger(name)) return kNotByName;
  const std::optional<Action> action = action_of_record(name, type, data);
  // Prose such as "not a list" has the shape of a record too.
  if (!action) return data.find_first_of(".:") != std::string_view::npos ? kRewrites : kNotARule;
  if (name == "*") {
    sink.add(names_ending_in("", *action));
    return {};
  }
  const Scope scope = consume_prefix(name, "*.") ? Scope::below : Scope::exact;
  return sink.add(name, {*action, scope});
}

std::string RpzReader::absolute(std::string_view name) const {
  if (name == "@") return origin_;
  if (consume_suffix(name, ".") || origin_.empty()) return lower_case(name);
  return lower_case(name) + '.' + origin_;
}

}  // namespace larder::resolver
