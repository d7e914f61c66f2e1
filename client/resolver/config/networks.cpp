#include "client/resolver/config/networks.hpp"

#include <fmt/core.h>

#include "arena/support/base/error.hpp"
#include "client/common/text/cidr.hpp"

namespace larder::resolver {

void Networks::add(std::string_view text) {
  const std::optional<dns::Subnet> subnet = text::parse_cidr(text);
  if (!subnet) throw Error(fmt::format("'{}' is not a network; write it like 192.0.2.0/24 or 2001:db8::/32", text));
  add(*subnet);
}

void Networks::add(const dns::Subnet& network) {
  const Bits mask = bits_of(dns::Subnet::of(object_bytes(~Bits{}), network.length).address);
  (network.family == dns::Subnet::Family::ipv4 ? v4_ : v6_).push_back({bits_of(network.address), mask});
}

}  // namespace larder::resolver
