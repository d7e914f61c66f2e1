// Declares a reader for each form of line that block lists are published in. A reader hands the line's rules to a
// RuleSink, and returns why it skipped the line, or an empty text.
#pragma once

#include <optional>

#include "client/resolver/config/word_lines.hpp"
#include "client/resolver/local/rule.hpp"

namespace larder::resolver {

using SkipReason = std::string_view;

inline constexpr SkipReason kNotARule = "write NAME or ADDRESS NAME on each line, with xn-- for names beyond ASCII";
inline constexpr SkipReason kRewrites = "a list can block or allow a name, but not give it another address or server";
inline constexpr SkipReason kNotByName = "a list can block by name, but not by address, URL or name server";

class RuleSink {
 public:
  virtual ~RuleSink() = default;

  // These two return kNotARule if `name` is not a host name.
  virtual SkipReason add(std::string_view name, Rule rule) = 0;
  // Takes the equal rule out of force, in whichever list it is.
  virtual SkipReason cancel(std::string_view name, Rule rule) = 0;

  virtual void add(Pattern pattern) = 0;
  virtual void cancel(Pattern pattern) = 0;
};

// Reads one of AdGuard's DNS rules, such as "@@||example.com^$important".
[[nodiscard]] SkipReason read_adguard_rule(std::string_view rule, RuleSink& sink);

// These read a whole line of a server's settings, since # and quotes have their own meaning there. They return nothing
// if the line is not of their form.
[[nodiscard]] std::optional<SkipReason> read_dnsmasq_line(std::string_view line, RuleSink& sink);
[[nodiscard]] std::optional<SkipReason> read_unbound_line(std::string_view line, RuleSink& sink);

// Reads a response policy zone (RPZ), which is a zone file whose records are rules.
class RpzReader {
 public:
  // Returns nothing if the line is not part of a zone file.
  [[nodiscard]] std::optional<SkipReason> read(Words words, bool is_indented, RuleSink& sink);
  // Returns whether a parenthesis is open, so that the next line goes on with the same record.
  [[nodiscard]] bool is_within_record() const noexcept { return depth_ > 0; }

 private:
  [[nodiscard]] std::optional<SkipReason> read_statement(Words words, bool is_indented, RuleSink& sink);
  [[nodiscard]] SkipReason read_record(std::string_view type, std::string_view data, RuleSink& sink);
  [[nodiscard]] std::string absolute(std::string_view name) const;

  // These names are in lower case, and have no final dot. The root is empty, and stands in for an unknown apex.
  std::string origin_;
  std::optional<std::string> apex_;
  std::string owner_;
  int depth_ = 0;
  std::vector<std::string_view> words_;
};

// Returns whether lists use this address to block a name. Those are the unspecified and the loopback addresses.
[[nodiscard]] bool is_null_address(std::string_view text);

// Returns the pattern for all names that end in `suffix`, which need not be whole labels.
[[nodiscard]] inline Pattern names_ending_in(std::string_view suffix, Action action) {
  return {.glob = '*' + lower_case(suffix) + Pattern::kEnd, .action = action};
}

// Removes `prefix` from `text` if it is there, and returns whether it was.
inline bool consume_prefix(std::string_view& text, std::string_view prefix) noexcept {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

inline bool consume_suffix(std::string_view& text, std::string_view suffix) noexcept {
  const bool is_there = text.ends_with(suffix);
  if (is_there) text.remove_suffix(suffix.size());
  return is_there;
}

// Removes the text up to and including the first `separator`, or else all of it. Returns it without the separator.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

}  // namespace larder::resolver
