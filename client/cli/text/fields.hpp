// Prints and parses single values: names, types, rcodes, addresses and times. Each parse_ function throws an Error that
// quotes the text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "arena/clock.hpp"
#include "client/common/text/mnemonics.hpp"
#include "client/lib/dns/subnet.hpp"

namespace larder::cli {

// Returns a name in wire form. The text may be in any letter case or in Unicode, and needs no final dot.
[[nodiscard]] std::string parse_typed_name(std::string_view text);

// These write and read a type as its name, or else as TYPE123 (RFC 3597).
[[nodiscard]] std::string type_text(dns::Type type);
[[nodiscard]] std::optional<dns::Type> as_type(std::string_view word);
// Accepts a bare number too.
[[nodiscard]] dns::Type parse_type(std::string_view word);

// Parses an rcode's name or number.
[[nodiscard]] dns::Rcode parse_rcode(std::string_view word);

// Returns RFC 8914's name for the code of an Extended DNS Error, or an empty string for other codes.
[[nodiscard]] std::string_view extended_error_name(std::uint16_t code) noexcept;

// Requires an address of 4 or 16 bytes.
[[nodiscard]] std::string address_text(Bytes address);
[[nodiscard]] std::string parse_address(std::string_view word, dns::Subnet::Family family);

[[nodiscard]] std::string subnet_text(const dns::Subnet& subnet);
[[nodiscard]] dns::Subnet parse_subnet(std::string_view word);

// Parses "300", or BIND's form "1h30m".
[[nodiscard]] Seconds parse_ttl(std::string_view word);

// These write and read a time such as "2026-01-31T12:00:00Z". The parser also takes an offset in place of the Z.
[[nodiscard]] std::string time_text(std::int64_t unix_seconds);
[[nodiscard]] std::int64_t parse_time(std::string_view word);

// These return texts that only people read, such as "3 min", "1,234,567", "1 entry" and "12.5%".
[[nodiscard]] std::string duration_text(Seconds seconds);
[[nodiscard]] std::string count_text(std::uint64_t count);
[[nodiscard]] std::string entries_text(std::uint64_t count);
[[nodiscard]] std::string percent_text(std::uint64_t part, std::uint64_t whole);

}  // namespace larder::cli
