#include "client/cli/text/fields.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <idn2.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <ctime>
#include <unordered_map>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/text/ldns.hpp"
#include "client/cli/text/words.hpp"
#include "client/common/text/cidr.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

// ldns searches its list of types from the start at each call, which would dominate a dump or a load.
struct TypeNames {
  std::unordered_map<dns::Type, std::string> by_type;
  std::unordered_map<std::string, dns::Type> by_lower_name;

  TypeNames() {
    for (std::uint16_t number = 1; number < 512; ++number) add(number);
    add(LDNS_RR_TYPE_TA);
    add(LDNS_RR_TYPE_DLV);
  }

  void add(std::uint16_t number) {
    const Malloced<char> name(ldns_rr_type2str(static_cast<ldns_rr_type>(number)));
    if (!name) throw std::bad_alloc();
    by_type.emplace(dns::Type{number}, name.get());
    by_lower_name.emplace(lower_case(name.get()), dns::Type{number});
  }
};

const TypeNames& type_names() {
  static const TypeNames names;
  return names;
}

}  // namespace

std::string parse_typed_name(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; })) return dns::parse_name(text);
  char* ascii = nullptr;
  const std::string unicode(text);
  int status = idn2_to_ascii_8z(unicode.c_str(), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  // Names with emoji are valid only under the older rules of IDNA 2003.
  if (status == IDN2_DISALLOWED) status = idn2_to_ascii_8z(unicode.c_str(), &ascii, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
  const Malloced<char> owner(ascii);
  if (status != IDN2_OK) {
    throw Error(fmt::format("{} is not an international name ({}); use its xn-- form, or \\DDD for a raw byte",
                            excerpt(text), idn2_strerror(status)));
  }
  return dns::parse_name(ascii);
}

std::string type_text(dns::Type type) {
  const auto& names = type_names().by_type;
  const auto found = names.find(type);
  return found != names.end() ? found->second : text::type_name(type);
}

std::optional<dns::Type> as_type(std::string_view word) {
  if (begins_with(word, "type")) {
    const auto number = as_number(word.substr(4));
    if (number && *number <= 0xffff) return static_cast<dns::Type>(*number);
  }
  const auto& types = type_names().by_lower_name;
  const auto found = types.find(lower_case(word));
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

dns::Type parse_type(std::string_view word) {
  if (const auto type = as_type(as_number(word) ? "TYPE" + std::string(word) : word)) return *type;
  throw Error(excerpt(word) + " is not a record type; use a name such as AAAA, or a number such as TYPE65");
}

dns::Rcode parse_rcode(std::string_view word) {
  for (std::size_t number = 0; number < text::kRcodeNames.size(); ++number) {
    if (same_word(word, text::kRcodeNames[number])) return static_cast<dns::Rcode>(number);
  }
  if (const auto number = as_number(word); number && *number <= 0xfff) return static_cast<dns::Rcode>(*number);
  throw Error(excerpt(word) + " is not an rcode; use a name such as NOERROR or NXDOMAIN");
}

std::string_view extended_error_name(std::uint16_t code) noexcept {
  // clang-format off
  static constexpr std::array<std::string_view, 25> kNames = {
      "Other Error", "Unsupported DNSKEY Algorithm", "Unsupported DS Digest Type", "Stale Answer", "Forged Answer",
      "DNSSEC Indeterminate", "DNSSEC Bogus", "Signature Expired", "Signature Not Yet Valid", "DNSKEY Missing",
      "RRSIGs Missing", "No Zone Key Bit Set", "NSEC Missing", "Cached Error", "Not Ready", "Blocked", "Censored",
      "Filtered", "Prohibited", "Stale NXDOMAIN Answer", "Not Authoritative", "Not Supported",
      "No Reachable Authority", "Network Error", "Invalid Data"};
  // clang-format on
  return code < kNames.size() ? kNames[code] : "";
}

std::string address_text(Bytes address) {
  assert(address.size() == 4 || address.size() == 16);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == 4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return text.data();
}

std::string parse_address(std::string_view word, dns::Subnet::Family family) {
  const bool is_ipv4 = family == dns::Subnet::Family::ipv4;
  std::optional<std::string> address = text::parse_ip(word);
  if (address && address->size() == (is_ipv4 ? 4U : 16U)) return std::move(*address);
  throw Error(fmt::format("{} is not an IPv{} address", excerpt(word), is_ipv4 ? 4 : 6));
}

std::string subnet_text(const dns::Subnet& subnet) {
  return fmt::format("{}/{}", address_text({subnet.address.data(), subnet.max_length() / 8}), subnet.length);
}

dns::Subnet parse_subnet(std::string_view word) {
  const std::optional<dns::Subnet> subnet = text::parse_cidr(word);
  if (subnet && word.find('/') != std::string_view::npos && word.find('%') == std::string_view::npos) return *subnet;
  throw Error(excerpt(word) + " is not a subnet such as 192.0.2.0/24");
}

Seconds parse_ttl(std::string_view word) {
  // A TTL has no fraction. In a zone file, a word with a dot is more likely a misplaced name or address.
  const std::optional<Seconds> seconds = program::as_seconds(word);
  if (seconds && word.find('.') == std::string_view::npos) return *seconds;
  throw Error(excerpt(word) + " is not a TTL such as 300 or 1h");
}

std::string time_text(std::int64_t unix_seconds) {
  const std::time_t time = unix_seconds;
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

std::int64_t parse_time(std::string_view word) {
  std::string text = lower_case(word);
  std::replace(text.begin(), text.end(), ' ', 't');
  if (text.ends_with('z')) text.replace(text.size() - 1, 1, "+00:00");
  std::tm parts{};
  if (strptime(text.c_str(), "%Y-%m-%dt%H:%M:%S%z", &parts) != text.c_str() + text.size()) {
    throw Error(excerpt(word) + " is not a time such as 2026-01-31T12:00:00Z");
  }
  const long offset = parts.tm_gmtoff;  // The offset is saved because timegm() clears it.
  return timegm(&parts) - offset;
}

std::string duration_text(Seconds seconds) {
  if (seconds < 120) return fmt::format("{} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{} h", seconds / 3600);
  return fmt::format("{} d", seconds / (24 * 3600));
}

std::string count_text(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string entries_text(std::uint64_t count) { return count_text(count) + (count == 1 ? " entry" : " entries"); }

std::string percent_text(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace larder::cli
