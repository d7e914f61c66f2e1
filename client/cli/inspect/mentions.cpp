#include "client/cli/inspect/mentions.hpp"

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/typed_command.hpp"
#include "client/cli/text/words.hpp"
#include "client/common/text/cidr.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/rdata.hpp"

namespace larder::cli {
namespace {

// These are the keys of the addresses in SVCB and HTTPS records (RFC 9460 section 7.3).
constexpr std::uint16_t kIpv4Hint = 4;
constexpr std::uint16_t kIpv6Hint = 6;

}  // namespace

Mentions::Mentions(std::span<const std::string> texts, bool with_subtrees) : with_subtrees_(with_subtrees) {
  for (const std::string& text : texts) {
    // An unset shell variable leaves nothing, or makes the next flag the value.
    if (text.empty() || text.starts_with("--"))
      throw Error("--mentions is empty; give a name, an address or a network");
    if (const std::optional<dns::Subnet> network = text::parse_cidr(text)) {
      networks_.push_back(*network);
    } else if (resembles_address(text)) {
      throw Error(excerpt(text) + " is not an address such as 192.0.2.1, or a network such as 192.0.2.0/24");
    } else {
      names_.push_back(parse_typed_name(text));
    }
  }
}

bool Mentions::occur_in(const DecodedAnswer& answer) const {
  return has_name(text_bytes(answer.name)) || std::ranges::any_of(answer.records, [&](const Record& record) {
           return has_name(text_bytes(record.owner)) || occur_in_data(record.type, text_bytes(record.data));
         });
}

bool Mentions::has_name(Bytes name) const noexcept {
  return std::ranges::any_of(names_, [&](const std::string& wanted) {
    return with_subtrees_ ? dns::is_within(name, text_bytes(wanted)) : dns::same_name(name, text_bytes(wanted));
  });
}

bool Mentions::has_address(Bytes address) const noexcept {
  const dns::Subnet host = dns::Subnet::of(address, static_cast<unsigned>(address.size() * 8));
  return std::ranges::any_of(networks_, [&](const dns::Subnet& network) { return network.contains(host); });
}

bool Mentions::occur_in_data(dns::Type type, Bytes data) const {
  if (const std::size_t size = dns::address_bytes(type); size != 0) return data.size() == size && has_address(data);
  const dns::DataLayout layout = dns::layout_of(type);
  std::size_t position = layout.lead;
  for (unsigned i = 0; i < layout.strings && position < data.size(); ++i) position += 1U + data[position];
  for (unsigned i = 0; i < layout.names; ++i) {
    std::array<std::uint8_t, dns::kMaxNameBytes> name{};
    const std::size_t size = dns::expand_name(data, position, name.data());
    if (size == 0) return false;
    if (has_name({name.data(), size})) return true;
  }
  return (type == dns::Type::svcb || type == dns::Type::https) && occur_in_hints(data.subspan(position));
}

bool Mentions::occur_in_hints(Bytes svc_params) const {
  bool found = false;
  // The parameters have the same form as the options of an OPT record.
  dns::for_each_option(svc_params, [&](std::uint16_t key, Bytes addresses) {
    if (key != kIpv4Hint && key != kIpv6Hint) return;
    const std::size_t size = dns::address_bytes(key == kIpv4Hint ? dns::Type::a : dns::Type::aaaa);
    for (; addresses.size() >= size; addresses = addresses.subspan(size)) found |= has_address(addresses.first(size));
  });
  return found;
}

}  // namespace larder::cli
