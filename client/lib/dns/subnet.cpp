#include "client/lib/dns/subnet.hpp"

#include <algorithm>

namespace larder::dns {
namespace {

// Returns nothing unless the subnet is valid. `address` may have more bytes than the subnet needs.
std::optional<Subnet> checked_subnet(unsigned family, std::uint8_t length, Bytes address) noexcept {
  if (family != 1 && family != 2) return std::nullopt;
  Subnet subnet{static_cast<Subnet::Family>(family), length};
  if (length > subnet.max_length() || address.size() < subnet.significant_bytes().size()) return std::nullopt;
  copy_bytes(subnet.address.data(), address.first(subnet.significant_bytes().size()));
  return subnet == subnet.cut_to(length) ? std::optional(subnet) : std::nullopt;
}

}  // namespace

Subnet Subnet::of(Bytes ip, unsigned length) noexcept {
  Subnet whole{ip.size() == 4 ? Family::ipv4 : Family::ipv6};
  whole.length = static_cast<std::uint8_t>(whole.max_length());
  copy_bytes(whole.address.data(), ip.first(std::min(ip.size(), whole.address.size())));
  return whole.cut_to(length);
}

Subnet Subnet::cut_to(unsigned new_length) const noexcept {
  Subnet cut{family, static_cast<std::uint8_t>(std::min<unsigned>(length, new_length))};
  std::copy_n(address.begin(), cut.significant_bytes().size(), cut.address.begin());
  if (cut.length % 8 != 0) cut.address[cut.length / 8] &= static_cast<std::uint8_t>(0xff00 >> cut.length % 8);
  return cut;
}

std::uint8_t* Subnet::write(std::uint8_t* to) const noexcept {
  *to++ = static_cast<std::uint8_t>(family);
  *to++ = length;
  return copy_bytes(to, significant_bytes());
}

std::optional<Subnet> Subnet::take(Bytes& bytes) noexcept {
  if (bytes.size() < 2) return std::nullopt;
  const std::optional<Subnet> subnet = checked_subnet(bytes[0], bytes[1], bytes.subspan(2));
  if (subnet) bytes = bytes.subspan(2 + subnet->significant_bytes().size());
  return subnet;
}

std::optional<SubnetOption> SubnetOption::parse(Bytes data) noexcept {
  if (data.size() < 4) return std::nullopt;
  const std::optional<Subnet> source = checked_subnet(read16(data.data()), data[2], data.subspan(4));
  if (!source || data[3] > source->max_length() || data.size() != 4 + source->significant_bytes().size()) {
    return std::nullopt;
  }
  return SubnetOption{*source, data[3]};
}

std::uint8_t* SubnetOption::write(std::uint8_t* to) const noexcept {
  to = write16(write16(write16(to, kSubnetOption), size() - 4), static_cast<std::size_t>(source.family));
  *to++ = source.length;
  *to++ = scope;
  return copy_bytes(to, source.significant_bytes());
}

}  // namespace larder::dns
