// Parses IP addresses, and networks in CIDR notation. Each function returns nothing if the text is not valid.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/lib/dns/subnet.hpp"

namespace larder::text {

// Returns the 4 bytes of an IPv4 address, or the 16 bytes of an IPv6 address.
[[nodiscard]] std::optional<std::string> parse_ip(std::string_view text);

// Does the same, but ignores the interface after an IPv6 address, as in "fe80::1%eth0".
[[nodiscard]] std::optional<std::string> parse_scoped_ip(std::string_view text);

// Parses "192.0.2.0/24" or "2001:db8::/32", and clears the bits past the prefix. An address without a length is a
// network of that address alone.
[[nodiscard]] std::optional<dns::Subnet> parse_cidr(std::string_view text);

}  // namespace larder::text
