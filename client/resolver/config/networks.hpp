#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "arena/support/daemon/address.hpp"

namespace larder::resolver {

using program::Address;

// The ranges that are not routed on the Internet. The first two are loopback.
inline constexpr auto kNonPublicRanges =
    std::to_array<std::string_view>({"127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
                                     "100.64.0.0/10", "169.254.0.0/16", "fc00::/7", "fe80::/10"});
inline constexpr std::span<const std::string_view> kLoopbackRanges(kNonPublicRanges.data(), 2);

// Returns true for 0.0.0.0 and ::.
[[nodiscard]] bool is_wildcard(const Address& address) noexcept;

// A set of address ranges.
class Networks {
 public:
  Networks() = default;
  explicit Networks(std::span<const std::string_view> ranges) {
    for (const std::string_view range : ranges) add(range);
  }

  // Adds "192.0.2.0/24", "2001:db8::/32" or a single address. Throws an error that quotes any other text.
  void add(std::string_view text);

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
