// Single values as people read and type them. Each parse_ function throws one line that quotes the text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "arena/clock.hpp"
#include "client/lib/dns/subnet.hpp"

namespace larder::cli {

// In wire form, from any letter case, with or without the final dot, or from Unicode.
[[nodiscard]] std::string parse_typed_name(std::string_view text);

// A mnemonic, or TYPE123 (RFC 3597).
[[nodiscard]] std::string type_text(dns::Type type);
[[nodiscard]] std::optional<dns::Type> as_type(std::string_view word);
// Takes a bare number too.
[[nodiscard]] dns::Type parse_type(std::string_view word);

[[nodiscard]] std::string rcode_text(dns::Rcode rcode);
[[nodiscard]] dns::Rcode parse_rcode(std::string_view word);

// The purpose of an Extended DNS Error, as RFC 8914 names it; empty for other codes.
[[nodiscard]] std::string_view extended_error_name(std::uint16_t code) noexcept;

// Of 4 or 16 bytes.
[[nodiscard]] std::string address_text(Bytes address);
[[nodiscard]] std::string parse_address(std::string_view word, dns::Subnet::Family family);

[[nodiscard]] std::string subnet_text(const dns::Subnet& subnet);
[[nodiscard]] dns::Subnet parse_subnet(std::string_view word);

// "300", or BIND's "1h30m".
[[nodiscard]] Seconds parse_ttl(std::string_view word);

// "2026-01-31T12:00:00Z". The parser takes an offset in place of the Z.
[[nodiscard]] std::string time_text(std::int64_t unix_seconds);
[[nodiscard]] std::int64_t parse_time(std::string_view word);

// For the eye only: "45 s", "3 min", "1,234,567", "1 entry", "12.5%".
[[nodiscard]] std::string duration_text(Seconds seconds);
[[nodiscard]] std::string count_text(std::uint64_t count);
[[nodiscard]] std::string entries_text(std::uint64_t count);
[[nodiscard]] std::string percent_text(std::uint64_t part, std::uint64_t whole);

}  // namespace larder::cli
