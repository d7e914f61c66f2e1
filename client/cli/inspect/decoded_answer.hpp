#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::cli {

struct Record {
  dns::Section section = dns::Section::answer;
  std::string owner;  // The owner is in wire form.
  dns::Type type{};
  Seconds ttl = 0;
  std::string data;  // Names in the data are not compressed.
};

// Holds an Extended DNS Error (RFC 8914).
struct ExtendedError {
  std::uint16_t code = 0;
  std::string text;
};

// Holds one answer as separate records. The text formats print this, and are parsed into it.
struct DecodedAnswer {
  std::string name;  // The name is in wire form.
  dns::Type type{};
  bool checking_disabled = false;
  std::string tag;
  dns::SubnetScope subnet_scope = dns::SubnetScope::no_subnet;
  dns::Subnet subnet;
  bool without_do = false;        // See dns::Variant.
  bool is_unbound_entry = false;  // The entry is private to Unbound, which has yet to validate it.

  dns::Rcode rcode = dns::Rcode::noerror;
  bool authentic = false;
  dns::DnssecLevel dnssec_level = dns::DnssecLevel::records;
  std::vector<Record> records;  // The records are in the order of their sections.
  std::vector<ExtendedError> errors;

  // Returns the subnet option that a response needs in order to be cached with this answer's scope.
  [[nodiscard]] std::optional<dns::SubnetOption> subnet_option() const noexcept;
};

[[nodiscard]] std::string_view section_name(dns::Section section) noexcept;
[[nodiscard]] std::string_view dnssec_level_name(dns::DnssecLevel dnssec_level) noexcept;
// Does the reverse of dnssec_level_name(), and throws on any other word.
[[nodiscard]] dns::DnssecLevel parse_dnssec_level(std::string_view word);

// Returns which clients an answer serves: "any", "192.0.2.0/24", or "only:192.0.2.0/24" for queries that send exactly
// that subnet. The text is empty for an answer that was fetched without a subnet.
[[nodiscard]] std::string subnet_scope_text(dns::SubnetScope subnet_scope, const dns::Subnet& subnet);
// Sets the answer's scope and subnet from such a text. Throws if the text is not valid.
void parse_subnet_scope(std::string_view word, DecodedAnswer& answer);

// Throws if the tag is too long for a key.
void check_tag(std::string_view tag);

// Appends the records and extended errors of a response that the cache wrote. Returns false if it is malformed.
[[nodiscard]] bool read_records(Bytes response, DecodedAnswer& answer);

// Replaces `out` with the answer as a response. Returns false if the records do not fit in one message.
[[nodiscard]] bool write_response(const DecodedAnswer& answer, std::string& out);

}  // namespace larder::cli
