#include "client/cli/inspect/decoded_answer.hpp"

#include <fmt/core.h>

#include <array>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/dns/message.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kCountsAt = 6;  // The record counts start at this offset in the header.

void append16(std::string& out, std::size_t value) {
  out += static_cast<char>(value >> 8);
  out += static_cast<char>(value);
}

void append_after_owner(std::string& out, dns::Type type, std::uint16_t rclass, Seconds ttl, std::string_view data) {
  append16(out, static_cast<std::size_t>(type));
  append16(out, rclass);
  append16(out, ttl >> 16);
  append16(out, ttl);
  append16(out, data.size());
  out += data;
}

void append_opt_record(std::string& out, const DecodedAnswer& answer) {
  std::string options;
  if (const auto subnet = answer.subnet_option()) {
    std::array<std::uint8_t, dns::SubnetOption::kMaxBytes> option;
    options = as_text({option.data(), subnet->write(option.data())});
  }
  for (const ExtendedError& error : answer.errors) {
    append16(options, dns::kExtendedErrorOption);
    append16(options, 2 + error.text.size());
    append16(options, error.code);
    options += error.text;
  }
  const std::uint32_t upper_rcode = static_cast<std::uint32_t>(answer.rcode) >> 4;
  const std::uint32_t flags = answer.dnssec_level == dns::DnssecLevel::dnssec ? dns::kDnssecOk : 0;
  out += '\0';
  append_after_owner(out, dns::Type::opt, dns::kDefaultUdpBytes, upper_rcode << 24 | flags, options);
}

}  // namespace

std::optional<dns::SubnetOption> DecodedAnswer::subnet_option() const noexcept {
  switch (subnet_scope) {
    case dns::SubnetScope::everyone: return dns::SubnetOption{{.length = 1}, 0};
    case dns::SubnetScope::subnet: return dns::SubnetOption{subnet, subnet.length};
    case dns::SubnetScope::exact_subnet:
      return dns::SubnetOption{subnet, static_cast<std::uint8_t>(subnet.max_length())};
    default: return std::nullopt;
  }
}

std::string_view section_name(dns::Section section) noexcept {
  constexpr std::array<std::string_view, 3> kNames = {"answer", "authority", "additional"};
  return kNames[static_cast<std::size_t>(section)];
}

std::string_view dnssec_level_name(dns::DnssecLevel dnssec_level) noexcept {
  constexpr std::array<std::string_view, 3> kNames = {"plain", "ad", "do"};
  return kNames[static_cast<std::size_t>(dnssec_level)];
}

dns::DnssecLevel parse_dnssec_level(std::string_view word) {
  for (const auto dnssec_level : {dns::DnssecLevel::records, dns::DnssecLevel::ad_bit, dns::DnssecLevel::dnssec}) {
    if (same_word(word, dnssec_level_name(dnssec_level))) return dnssec_level;
  }
  throw Error("'asked' is plain, ad or do, not " + excerpt(word));
}

std::string subnet_scope_text(dns::SubnetScope subnet_scope, const dns::Subnet& subnet) {
  switch (subnet_scope) {
    case dns::SubnetScope::everyone: return "any";
    case dns::SubnetScope::subnet: return subnet_text(subnet);
    case dns::SubnetScope::exact_subnet: return "only:" + subnet_text(subnet);
    default: return "";
  }
}

void parse_subnet_scope(std::string_view word, DecodedAnswer& answer) {
  constexpr std::string_view kExact = "only:";
  if (same_word(word, "any")) {
    answer.subnet_scope = dns::SubnetScope::everyone;
    return;
  }
  const bool is_exact = begins_with(word, kExact);
  answer.subnet_scope = is_exact ? dns::SubnetScope::exact_subnet : dns::SubnetScope::subnet;
  answer.subnet = parse_subnet(word.substr(is_exact ? kExact.size() : 0));
}

void check_tag(std::string_view tag) {
  if (tag.size() <= dns::kMaxTagBytes) return;
  throw Error(fmt::format("the tag {} has {} bytes; the most is {}", excerpt(tag), tag.size(), dns::kMaxTagBytes));
}

bool read_records(Bytes response, DecodedAnswer& answer) {
  thread_local dns::Message message;  // It is kept so that a dump reuses its buffers.
  dns::Query question;
  const std::size_t question_end = dns::parse_question(response, question);
  if (question_end == 0 || message.parse(response, question_end) != dns::Message::Fault::none) return false;
  for (const dns::RecordSet& set : message.sets()) {
    for (const Bytes data : set.data) {
      answer.records.push_back(
          {set.section, std::string(as_text(set.owner)), set.type, set.ttl, std::string(as_text(data))});
    }
  }
  return dns::for_each_option(message.edns().errors, [&](std::uint16_t, Bytes data) {
    answer.errors.push_back({dns::read16(data.data()), std::string(as_text(data.subspan(2)))});
  });
}

bool write_response(const DecodedAnswer& answer, std::string& out) {
  namespace flag = dns::flag;
  std::array<std::size_t, 3> counts = {0, 0, 1};
  for (const Record& record : answer.records) ++counts[static_cast<std::size_t>(record.section)];
  out.assign(2, '\0');
  append16(out, flag::kResponse | flag::kRecursionDesired | flag::kRecursionAvailable |
                    (answer.authentic ? flag::kAuthenticData : 0) |
                    (answer.checking_disabled ? flag::kCheckingDisabled : 0) |
                    (static_cast<std::uint16_t>(answer.rcode) & flag::kRcode));
  append16(out, 1);
  for (const std::size_t count : counts) append16(out, count);
  out += answer.name;
  append16(out, static_cast<std::size_t>(answer.type));
  append16(out, dns::kClassIn);

  std::string_view last_owner = answer.name;
  std::size_t last_owner_at = dns::kHeaderBytes;
  for (const Record& record : answer.records) {
    if (record.owner == answer.name) {
      append16(out, dns::kPointerBits | dns::kHeaderBytes);
    } else if (record.owner == last_owner && last_owner_at < dns::kPointerReach) {
      append16(out, dns::kPointerBits | last_owner_at);
    } else {
      last_owner = record.owner;
      last_owner_at = out.size();
      out += record.owner;
    }
    append_after_owner(out, record.type, dns::kClassIn, record.ttl, record.data);
  }
  // A response at the size limit may have had no OPT record, so leave that out if it does not fit and says nothing.
  const bool needs_opt = answer.subnet_option() || !answer.errors.empty() || answer.rcode >= dns::Rcode::badvers;
  const std::size_t size_without_opt = out.size();
  append_opt_record(out, answer);
  if (out.size() > dns::kMaxMessageBytes && !needs_opt) {
    out.resize(size_without_opt);
    dns::write16(reinterpret_cast<std::uint8_t*>(out.data()) + kCountsAt + 4, counts[2] - 1);
  }
  return out.size() <= dns::kMaxMessageBytes;
}

}  // namespace larder::cli
