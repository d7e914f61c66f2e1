#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::cli {

struct Record {
  dns::Section section = dns::Section::answer;
  std::string owner;  // In wire form.
  dns::Type type{};
  Seconds ttl = 0;
  std::string data;  // With its names expanded.
};

struct ErrorOption {
  std::uint16_t code = 0;
  std::string text;
};

// One cached answer, taken apart. It is what the text formats print, and what they are parsed into.
struct DecodedAnswer {
  std::string name;  // In wire form.
  dns::Type type{};
  bool checking_disabled = false;
  std::string tag;
  dns::SubnetScope subnet_scope = dns::SubnetScope::no_subnet;
  dns::Subnet subnet;
  bool is_unbounds = false;  // Private to Unbound, which has yet to validate it.

  dns::Rcode rcode = dns::Rcode::noerror;
  bool authentic = false;
  dns::DnssecLevel dnssec_level = dns::DnssecLevel::records;
  std::vector<Record> records;  // In the order of their sections.
  std::vector<ErrorOption> errors;

  // The subnet option of a response that would be cached for this audience.
  [[nodiscard]] std::optional<dns::SubnetOption> subnet_option() const noexcept;
};

[[nodiscard]] std::string_view section_name(dns::Section section) noexcept;
[[nodiscard]] std::string_view dnssec_level_name(dns::DnssecLevel dnssec_level) noexcept;
// Throws on anything but a dnssec_level_name().
[[nodiscard]] dns::DnssecLevel parse_dnssec_level(std::string_view word);

// Appends the records and extended errors of a response that the cache wrote. False if it is malformed.
[[nodiscard]] bool read_records(Bytes response, DecodedAnswer& answer);

// Replaces `out` with the response. False if the records do not fit in one message.
[[nodiscard]] bool write_response(const DecodedAnswer& answer, std::string& out);

}  // namespace larder::cli
