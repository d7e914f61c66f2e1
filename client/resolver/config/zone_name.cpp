#include "client/resolver/config/zone_name.hpp"

#include <fmt/core.h>

#include "client/common/text/cidr.hpp"
#include "client/lib/dns/name.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

// Returns the longest reverse zone that holds the whole network. A label stands for 8 bits of IPv4, or 4 of IPv6.
std::string reverse_zone_of(const dns::Subnet& network) {
  const bool is_v4 = network.family == dns::Subnet::Family::ipv4;
  std::string zone = is_v4 ? "in-addr.arpa" : "ip6.arpa";
  for (unsigned i = 0; i < network.length / (is_v4 ? 8U : 4U); ++i) {
    zone.insert(0, is_v4 ? fmt::format("{}.", network.address[i])
                         : fmt::format("{:x}.", (network.address[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 0xf));
  }
  return zone;
}

// Returns the first character that host names lack, or 0. One after a backslash is taken to be meant. Requires a zone
// in lower case.
char first_odd_character(std::string_view zone) noexcept {
  // Classless reverse zones have a slash, as in 0/25.2.0.192.in-addr.arpa (RFC 2317).
  const bool is_reverse = zone.ends_with(".in-addr.arpa") || zone.ends_with(".in-addr.arpa.");
  for (std::size_t i = 0; i < zone.size(); i += zone[i] == '\\' ? 2 : 1) {
    const char letter = zone[i];
    const bool is_alphanumeric = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    const bool is_mark = std::string_view("-_.\\").find(letter) != std::string_view::npos;
    const bool is_classless = letter == '/' && is_reverse;
    if (!is_alphanumeric && !is_mark && !is_classless) return letter;
  }
  return 0;
}

// No top-level domain is a number, so such a zone is a part of an address.
bool ends_in_number(std::string_view zone) {
  if (zone.ends_with('.')) zone.remove_suffix(1);
  const std::string_view label = zone.substr(zone.rfind('.') + 1);
  return !label.empty() && label.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

std::string_view without_zone_marks(std::string_view text) noexcept {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  if (text.empty()) return text;
  if (text.size() > 2 && text.starts_with('/') && text.ends_with('/')) text = text.substr(1, text.size() - 2);
  if (text.starts_with('~')) text.remove_prefix(1);
  if (text.starts_with("*.") || text == "*") text.remove_prefix(1);
  if (text.starts_with('.') && !text.starts_with("..")) text.remove_prefix(1);
  return text.empty() ? "." : text;
}

std::string parse_zone(std::string_view text) { return lower_case(dns::parse_name(without_zone_marks(text))); }

std::string doubt_about_zone(std::string_view text) {
  const std::string zone = lower_case(without_zone_marks(text));
  if (const std::optional<dns::Subnet> network = text::parse_cidr(zone)) {
    return fmt::format("it is an address; for its reverse names write \"{}\"", reverse_zone_of(*network));
  }
  if (zone.find("://") != std::string::npos) return "it is a URL; write the zone alone, like \"corp.example\"";
  const char odd = first_odd_character(zone);
  if (static_cast<std::uint8_t>(odd) >= 0x80) {
    return "it is not ASCII; write its xn-- form, and check for invisible characters";
  }
  if (odd != 0) return fmt::format("it has a '{}'; give one zone to a line, like \"corp.example\"", odd);
  if (!ends_in_number(zone)) return {};
  return "it ends in a number; for the reverse names of 192.168 write \"168.192.in-addr.arpa\"";
}

}  // namespace larder::resolver
