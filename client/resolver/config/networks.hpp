#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/resolver/basics.hpp"

namespace larder::resolver {

// The 4 or 16 bytes of a bare address. Any "%eth0" is ignored.
[[nodiscard]] std::optional<std::string> parse_ip(std::string_view text);

[[nodiscard]] bool is_wildcard(const Address& address) noexcept;

// A set of address ranges.
class Networks {
 public:
  [[nodiscard]] static Networks loopback();
  // Loopback, and the ranges that are not routed on the Internet.
  [[nodiscard]] static Networks non_public();

  // "192.0.2.0/24", "2001:db8::/32" or one address. Throws, quoting the text.
  void add(std::string_view text);
  void add(const Networks& others);

  [[nodiscard]] bool contains(const Address& address) const noexcept {
    const Bits bits = bits_of(address.ip());
    for (const Range& range : address.is_v6() ? v6_ : v4_) {
      if ((bits & range.mask) == range.first) return true;
    }
    return false;
  }

 private:
  using Bits = __uint128_t;
  struct Range {
    Bits first;
    Bits mask;
  };

  [[nodiscard]] static Bits bits_of(Bytes ip) noexcept {
    return ip.size() == 4 ? load_unaligned<std::uint32_t>(ip.data()) : load_unaligned<Bits>(ip.data());
  }

  std::vector<Range> v4_;
  std::vector<Range> v6_;
};

}  // namespace larder::resolver
