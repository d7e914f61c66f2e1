#pragma once

#include <string_view>
#include <vector>

#include "arena/support/daemon/address.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::resolver {

using program::Address;

// A set of address ranges.
class Networks {
 public:
  Networks() = default;
  explicit Networks(std::span<const dns::Subnet> networks) {
    for (const dns::Subnet& network : networks) add(network);
  }

  void add(const dns::Subnet& network);
  // Adds "192.0.2.0/24", "2001:db8::/32" or a single address. Throws an error that quotes any other text.
  void add(std::string_view text);

  [[nodiscard]] bool empty() const noexcept { return v4_.empty() && v6_.empty(); }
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
