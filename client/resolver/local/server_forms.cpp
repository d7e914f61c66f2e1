// Reads the lines of dnsmasq's and Unbound's settings that block names, or exempt them from a block.
#include <algorithm>
#include <array>

#include "client/common/text/cidr.hpp"
#include "client/resolver/local/list_forms.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

constexpr std::string_view kBlanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Removes `keyword` and then `separator` from the start of `line`, with any blanks. Returns whether they were there.
bool consume_keyword(std::string_view& line, std::string_view keyword, std::string_view separator) {
  std::string_view rest = trimmed(line);
  if (!consume_prefix(rest, keyword)) return false;
  rest = trimmed(rest);
  if (!consume_prefix(rest, separator)) return false;
  line = trimmed(rest);
  return true;
}

// Removes the first word from `text`, and returns it without its quotes. A comment or an open quote is no word.
std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  if (text.starts_with('"') || text.starts_with('\'')) {
    const char quote = text[0];
    text.remove_prefix(1);
    return text.find(quote) != std::string_view::npos ? take_until(text, quote) : text = {};
  }
  const std::string_view word = text.starts_with('#') ? "" : text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

SkipReason add_dnsmasq_domain(std::string_view domain, Action action, RuleSink& sink) {
  if (consume_prefix(domain, "*.")) return sink.add(domain, {action, Scope::below});
  if (domain == "#" || domain == "*") {
    sink.add(names_ending_in("", action));
  } else if (consume_prefix(domain, "*")) {
    if (!LowerName::of_host(domain)) return kNotARule;
    consume_suffix(domain, ".");
    sink.add(names_ending_in(domain, action));
  } else {
    consume_prefix(domain, ".");
    return sink.add(domain, {action});
  }
  return {};
}

SkipReason read_local_zone(std::string_view line, RuleSink& sink) {
  static constexpr auto kDenying =
      std::to_array<std::string_view>({"always_nxdomain", "always_null", "static", "refuse", "deny", "always_refuse",
                                       "always_nodata", "always_deny", "inform_deny"});
  static constexpr auto kResolving =
      std::to_array<std::string_view>({"transparent", "always_transparent", "typetransparent", "inform"});
  const std::string_view zone = take_word(line);
  const std::string_view type = take_word(line);
  if (type == "nodefault") return {};
  // A redirect denies its zone, unless a local-data line gives it a real address.
  if (type == "redirect" || type == "inform_redirect") return sink.add(zone, {.form = Form::unbound_redirect});

  const bool denies = std::ranges::find(kDenying, type) != kDenying.end();
  if (!denies && std::ranges::find(kResolving, type) == kResolving.end()) return kNotARule;
  const Action action = denies ? Action::block : Action::pass;
  if (zone != ".") return sink.add(zone, {action});
  sink.add(names_ending_in("", action));
  return {};
}

SkipReason read_local_data(std::string_view line, RuleSink& sink) {
  std::string_view record = trimmed(take_word(line));
  const std::string_view name = take_word(record);
  const std::string_view data = record.substr(record.find_last_of(kBlanks) + 1);
  if (data.empty()) return kNotARule;
  if (is_null_address(data)) return sink.add(name, {.scope = Scope::exact});
  sink.cancel(name, {.form = Form::unbound_redirect});
  return kRewrites;
}

}  // namespace

bool is_null_address(std::string_view text) {
  const std::optional<std::string> ip = text::parse_ip(text);
  if (!ip) return false;
  const bool is_loopback = ip->size() == 4 ? ip->front() == 127 : ip->find_first_not_of('\0') == 15 && ip->back() == 1;
  return is_loopback || ip->find_first_not_of('\0') == std::string::npos;
}

std::optional<SkipReason> read_dnsmasq_line(std::string_view line, RuleSink& sink) {
  const bool is_address = consume_keyword(line, "address", "=");
  if (!is_address && !consume_keyword(line, "local", "=") && !consume_keyword(line, "server", "=")) return std::nullopt;
  std::string_view domains = take_word(line);
  if (!consume_prefix(domains, "/")) return kRewrites;
  const std::size_t last_slash = domains.rfind('/');
  if (last_slash == std::string_view::npos) return kNotARule;
  const std::string_view target = domains.substr(last_slash + 1);
  domains = domains.substr(0, last_slash + 1);

  // As an address, # means 0.0.0.0. As a server, it means the usual servers.
  if (!target.empty() && target != "#" && !(is_address && is_null_address(target))) return kRewrites;
  const Action action = target == "#" && !is_address ? Action::pass : Action::block;
  SkipReason reason;
  while (!domains.empty()) reason = std::max(reason, add_dnsmasq_domain(take_until(domains, '/'), action, sink));
  return reason;
}

std::optional<SkipReason> read_unbound_line(std::string_view line, RuleSink& sink) {
  if (consume_keyword(line, "server", ":") && (line.empty() || line.starts_with('#'))) return SkipReason{};
  if (consume_keyword(line, "local-zone", ":")) return read_local_zone(line, sink);
  if (consume_keyword(line, "local-data", ":")) return read_local_data(line, sink);
  return std::nullopt;
}

}  // namespace larder::resolver
