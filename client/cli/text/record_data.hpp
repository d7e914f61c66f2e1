// Converts a record's data between wire form and the text of zone files.
#pragma once

#include <string>

#include "client/cli/text/words.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::cli {

// Returns printable ASCII that parse_record_data() turns back into the same bytes. Where the type's own form would not
// do that, it uses the generic form of RFC 3597, such as \# 2 c00c.
[[nodiscard]] std::string record_data_text(dns::Type type, Bytes data);

// Returns the data in wire form. Relative names are completed with `origin`, which is in wire form too. Throws an Error
// that names the fault.
[[nodiscard]] std::string parse_record_data(dns::Type type, Words words, std::string_view origin);

// Parses a name in a zone file, which may be @, relative or absolute.
[[nodiscard]] std::string parse_zone_name(std::string_view word, std::string_view origin);
[[nodiscard]] bool is_absolute(std::string_view name) noexcept;

inline constexpr std::string_view kRoot{"\0", 1};

[[nodiscard]] std::string hex_text(Bytes bytes);

}  // namespace larder::cli
