#include "client/resolver/config/networks.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "arena/support/base/error.hpp"
#include "client/lib/dns/subnet.hpp"

namespace larder::resolver {

std::optional<std::string> parse_ip(std::string_view text) {
  const bool is_v6 = text.find(':') != std::string_view::npos;
  const std::string bare(is_v6 ? text.substr(0, text.find('%')) : text);
  std::string ip(is_v6 ? 16 : 4, '\0');
  if (::inet_pton(is_v6 ? AF_INET6 : AF_INET, bare.c_str(), ip.data()) != 1) return std::nullopt;
  return ip;
}

bool is_wildcard(const Address& address) noexcept {
  return std::ranges::all_of(address.ip(), [](std::uint8_t byte) { return byte == 0; });
}

Networks Networks::loopback() {
  Networks networks;
  networks.add("127.0.0.0/8");
  networks.add("::1");
  return networks;
}

Networks Networks::non_public() {
  Networks networks = loopback();
  for (const char* range :
       {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "fc00::/7", "fe80::/10"}) {
    networks.add(range);
  }
  return networks;
}

void Networks::add(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<std::string> ip = parse_ip(text.substr(0, slash));
  const std::size_t max_length = ip ? ip->size() * 8 : 0;
  auto length = static_cast<unsigned>(max_length);
  bool valid = ip.has_value();
  if (slash != std::string_view::npos) {
    const auto [end, error] = std::from_chars(text.data() + slash + 1, text.data() + text.size(), length);
    valid = valid && error == std::errc{} && end == text.data() + text.size() && length <= max_length;
  }
  if (!ip || !valid) {
    throw Error(fmt::format("'{}' is not a network; write it like 192.0.2.0/24 or 2001:db8::/32", text));
  }

  const std::string ones(ip->size(), '\xff');
  const Bits mask = bits_of(dns::Subnet::of(text_bytes(ones), length).address);
  (ip->size() == 4 ? v4_ : v6_).push_back({bits_of(text_bytes(*ip)) & mask, mask});
}

void Networks::add(const Networks& others) {
  v4_.insert(v4_.end(), others.v4_.begin(), others.v4_.end());
  v6_.insert(v6_.end(), others.v6_.begin(), others.v6_.end());
}

}  // namespace larder::resolver
