#include "client/resolver/local/list_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "arena/support/base/text_file.hpp"
#include "client/common/text/cidr.hpp"
#include "client/resolver/local/list_forms.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

constexpr SkipReason kForBrowsers = "only a browser can hide parts of a page";
constexpr SkipReason kBareWildcard = "write a pattern in AdGuard's form, such as ||ads*.example^";
constexpr SkipReason kHalfLine = "it has no line end, and looks like the start of a longer rule";

// People often leave out the last line end, and programs seldom do. A list of this many lines is taken as a program's.
constexpr std::size_t kLinesOfGeneratedList = 100;

bool has_any_of(std::string_view text, std::string_view letters) {
  return std::ranges::any_of(letters, [&](char letter) { return text.find(letter) != std::string_view::npos; });
}

bool has_one_label(std::string_view name) {
  consume_suffix(name, ".");
  return !has_any_of(name, ".");
}

// Lists in the form of a hosts file often begin with lines such as "127.0.0.1 localhost", which block nothing.
bool is_hosts_boilerplate(std::string_view word) {
  consume_suffix(word, ".");
  return has_one_label(word) || word == "0.0.0.0" || (word.size() == 21 && lower_case(word) == "localhost.localdomain");
}

// Strips the marks from "*.example.com", ".example.com" and "||example.com^".
std::string_view without_subtree_marks(std::string_view word) {
  if (word.starts_with("||") && word.ends_with('^')) return word.substr(2, word.size() - 3);
  if (!consume_prefix(word, "*.")) consume_prefix(word, ".");
  return word;
}

// Some web servers send one such word as their whole error page. None is a top-level domain.
bool is_error_word(std::string_view word) {
  static constexpr auto kWords =
      std::to_array<std::string_view>({"error", "forbidden", "gone", "null", "unauthorized", "undefined"});
  return word.find_first_not_of("0123456789") == std::string_view::npos ||
         std::ranges::find(kWords, lower_case(word)) != kWords.end();
}

bool is_browser_rule(std::string_view word) {
  return has_any_of(word, "#") || word.find("$$") != std::string_view::npos;
}

// What is left of "comscore.com" or "||comscore.com^" can be "com" or "||com", which block far more.
bool may_be_half_of_rule(std::string_view word) {
  if (has_any_of(word, "^$/=)")) return false;
  return word.starts_with('|') || word.starts_with("@@") || has_one_label(without_subtree_marks(word));
}

class ListReader final : public RuleSink {
 public:
  ListReader(const ListOptions& options, ListFile& list) : options_(options), list_(list) {}

  void read(std::string_view text) {
    list_.has_last_line_end = text.ends_with('\n');
    const std::size_t start = text.find_first_not_of(" \t\n");
    is_markup_ = start != std::string_view::npos && (text[start] == '<' || text[start] == '{');
    std::vector<std::string_view> words;
    while (!text.empty()) {
      const std::string_view line = take_line(text);
      ++list_.line_count;
      split_line(line, words);
      if (words.empty()) continue;
      const bool may_be_cut = text.empty() && !list_.has_last_line_end && list_.line_count >= kLinesOfGeneratedList;
      const bool is_half = may_be_cut && words.size() == 1 && may_be_half_of_rule(words[0]);
      const SkipReason reason = is_half ? kHalfLine : read_line(line, words);
      if (!reason.empty()) skipped_.add(list_.line_count, reason);
    }
  }

  [[nodiscard]] FileReport report(const LocalFile<ListFile>& file) const {
    if (!is_list()) {
      return {false, fmt::format("{}:{}: this is not {} list; {}", file.path, skipped_.first(),
                                 options_.is_allow_list ? "an allow" : "a block", skipped_.first_reason())};
    }
    if (zone_.is_within_record()) return {false, file.path + ": a parenthesis is not closed"};
    if (file.content && is_cut_short_of(*file.content)) {
      return {false, file.path + " looks cut short; if it is whole, end its last line"};
    }
    return {true, rule_count_ == 0 ? file.path + " has no rules" : skipped_.message(file.path)};
  }

  [[nodiscard]] const std::deque<PackedRule>& names() const noexcept { return names_; }

  SkipReason add(std::string_view name, Rule rule) override {
    if (options_.is_allow_list) rule.action = Action::operator_allow;
    return pack(name, rule, names_);
  }
  SkipReason cancel(std::string_view name, Rule rule) override { return pack(name, rule, list_.cancelled_names); }

  void add(Pattern pattern) override {
    if (options_.is_allow_list) pattern.action = Action::operator_allow;
    list_.patterns.push_back(std::move(pattern));
    ++rule_count_;
  }
  void cancel(Pattern pattern) override {
    list_.cancelled_patterns.push_back(std::move(pattern));
    ++rule_count_;
  }

 private:
  SkipReason pack(std::string_view text, Rule rule, auto& packed) {
    const std::optional<LowerName> name = LowerName::of_host(text);
    if (!name) return kNotARule;
    packed.push_back(pack_rule(name->bytes(), rule, options_.seed));
    ++rule_count_;
    return {};
  }

  SkipReason read_line(std::string_view line, Words words) {
    const bool is_indented = words[0].data() != line.data();
    if (zone_.is_within_record()) return *zone_.read(words, is_indented, *this);
    if (words.size() > 1 && text::parse_scoped_ip(words[0])) return read_hosts_line(words.subspan(1));
    if (const auto result = read_dnsmasq_line(line, *this)) return *result;
    if (const auto result = read_unbound_line(line, *this)) return *result;
    if (is_browser_rule(words[0])) return kForBrowsers;
    if (words[0].starts_with('[') && lower_case(words[0]).starts_with("[adblock")) {
      is_adguard_ = true;
      return {};
    }
    // Any other line of several words is prose, and "com" among them must not block a whole top-level domain.
    return words.size() == 1 ? read_word(words[0]) : zone_.read(words, is_indented, *this).value_or(kNotARule);
  }

  SkipReason read_hosts_line(Words names) {
    SkipReason reason;
    for (const std::string_view word : names) {
      if (is_hosts_boilerplate(word)) continue;
      const std::string_view name = without_subtree_marks(word);
      const bool is_exact = options_.exact_hosts_lines && name.size() == word.size();
      reason = std::max(reason, add(name, {.scope = is_exact ? Scope::exact : Scope::subtree}));
    }
    return reason;
  }

  SkipReason read_word(std::string_view word) {
    if (has_any_of(word, "|^$/@")) {
      is_adguard_ |= word.starts_with("||");
      return is_markup_ && !word.starts_with("||") ? kNotARule : read_adguard_rule(word, *this);
    }
    const std::string_view name = without_subtree_marks(word);
    // Other programs anchor "ads.*" at the start of the name. In AdGuard it matches downloads.example too.
    if (has_any_of(name, "*")) return is_adguard_ ? read_adguard_rule(word, *this) : kBareWildcard;
    if (text::parse_scoped_ip(word)) return kNotByName;
    if (!has_one_label(word)) return add(name, {});
    if (is_markup_ || is_error_word(word)) return kNotARule;
    const SkipReason reason = add(name, {});
    if (reason.empty()) ++lone_words_;
    return reason;
  }

  // An error page can have a line that looks like a rule: a word by itself, or the web server's own name.
  [[nodiscard]] bool is_list() const noexcept {
    return skipped_.count() == 0 || rule_count_ > skipped_.count() || (!is_markup_ && rule_count_ > lone_words_);
  }

  [[nodiscard]] bool is_cut_short_of(const ListFile& before) const noexcept {
    return before.line_count >= kLinesOfGeneratedList && before.has_last_line_end && !list_.has_last_line_end &&
           list_.line_count < before.line_count;
  }

  const ListOptions& options_;
  ListFile& list_;
  std::deque<PackedRule> names_;  // A vector would need three times the room as it grows.
  RpzReader zone_;
  SkippedLines skipped_;
  std::size_t rule_count_ = 0;
  std::size_t lone_words_ = 0;  // This counts the rules that are one label and nothing else.
  bool is_markup_ = false;      // The file starts as HTML, XML or JSON does.
  bool is_adguard_ = false;     // A line above was one that only AdGuard's form has.
};

}  // namespace

FileReport parse_list(const LocalFile<ListFile>& file, std::string text, const ListOptions& options, ListFile& list) {
  ListReader reader(options, list);
  // The text is freed before the table is made.
  reader.read(std::exchange(text, {}));
  FileReport report = reader.report(file);
  if (report.is_usable) list.names = RuleTable(reader.names());
  return report;
}

}  // namespace larder::resolver
