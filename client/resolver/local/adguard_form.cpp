// Reads AdGuard's DNS filtering rules, which have the form [@@]PATTERN[$MODIFIER,...].
#include <algorithm>

#include "client/common/text/cidr.hpp"
#include "client/resolver/local/list_forms.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

constexpr SkipReason kRegularExpression = "regular expressions are not supported";
constexpr SkipReason kOtherModifier = "the modifiers that are supported are $important, $badfilter and $denyallow";
constexpr SkipReason kTooWide = "the pattern would match nearly every name";

struct Modifiers {
  bool is_important = false;
  bool is_badfilter = false;
  std::vector<std::string> spared_zones;
};

// Any other modifier narrows or changes the rule, so the rule must not be applied without it.
std::optional<Modifiers> parse_modifiers(std::string_view text) {
  Modifiers modifiers;
  while (!text.empty()) {
    std::string_view modifier = take_until(text, ',');
    if (modifier == "important") {
      modifiers.is_important = true;
    } else if (modifier == "badfilter") {
      modifiers.is_badfilter = true;
    } else if (consume_prefix(modifier, "denyallow=")) {
      do {
        const std::optional<LowerName> zone = LowerName::of_host(take_until(modifier, '|'));
        if (!zone) return std::nullopt;
        modifiers.spared_zones.emplace_back(zone->view());
      } while (!modifier.empty());
    } else {
      return std::nullopt;
    }
  }
  return modifiers;
}

// A pattern, split into its anchors and the text between them.
struct Mask {
  enum class Start { anywhere, label, name };

  Start start = Start::anywhere;
  std::string_view body;
  bool ends_name = false;

  explicit Mask(std::string_view pattern) : body(pattern) {
    if (consume_prefix(body, "||")) {
      start = Start::label;
    } else if (consume_prefix(body, "|") || consume_prefix(body, "://")) {
      start = Start::name;
    }
    ends_name = consume_suffix(body, "|");
    ends_name |= consume_suffix(body, "^");
  }

  // Nearly every pattern means one name, its subdomains, or both. Such a rule takes far less room and time.
  [[nodiscard]] std::optional<std::pair<std::string_view, Scope>> as_name() const {
    std::string_view name = body;
    const bool is_below = consume_prefix(name, "*.") || (start == Start::anywhere && consume_prefix(name, "."));
    if (!ends_name || name.find('*') != std::string_view::npos) return std::nullopt;
    if (is_below) return std::pair(name, Scope::below);
    if (start == Start::anywhere) return std::nullopt;
    return std::pair(name, start == Start::label ? Scope::subtree : Scope::exact);
  }

  [[nodiscard]] std::string glob() const {
    std::string text(1, Pattern::kStart);
    if (start == Start::label) text.insert(0, 1, '*');
    if (start == Start::anywhere) text += '*';
    return text + lower_case(body) + (ends_name ? "" : "*") + Pattern::kEnd;
  }
};

bool is_glob_letter(char letter) { return is_host_letter(dns::lower(letter)) || letter == '.' || letter == '*'; }

bool is_ipv4_address(std::string_view text) {
  return !text.empty() && text.back() <= '9' && text::parse_ip(text).has_value();
}

}  // namespace

SkipReason read_adguard_rule(std::string_view rule, RuleSink& sink) {
  const bool is_exception = consume_prefix(rule, "@@");
  if (rule.starts_with('/') && (rule.ends_with('/') || rule.find("/$") != std::string_view::npos)) {
    return kRegularExpression;
  }
  const std::string_view pattern = take_until(rule, '$');
  const Mask mask(pattern);
  if (mask.body.find('/') != std::string_view::npos || is_ipv4_address(mask.body)) return kNotByName;
  if (!std::ranges::all_of(mask.body, is_glob_letter)) return kNotARule;
  std::optional<Modifiers> modifiers = parse_modifiers(rule);
  if (!modifiers) return kOtherModifier;

  const Action plain = is_exception ? Action::allow : Action::block;
  const Action important = is_exception ? Action::important_allow : Action::important_block;
  const Action action = modifiers->is_important ? important : plain;
  if (modifiers->spared_zones.empty()) {
    // A row of stars is more likely a decoration than a wish to block everything, which "||*^" does.
    if (pattern.size() < 3 || pattern.find_first_not_of("*.|") == std::string_view::npos) return kTooWide;
    if (const auto name = mask.as_name()) {
      const Rule named{action, name->second, Form::adguard};
      return modifiers->is_badfilter ? sink.cancel(name->first, named) : sink.add(name->first, named);
    }
  }
  Pattern wildcard{mask.glob(), action, std::move(modifiers->spared_zones)};
  if (modifiers->is_badfilter) {
    sink.cancel(std::move(wildcard));
  } else {
    sink.add(std::move(wildcard));
  }
  return {};
}

}  // namespace larder::resolver
