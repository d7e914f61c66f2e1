// Reads the name of a forwarded zone, in the spellings that people bring from other resolvers.
#pragma once

#include <string>
#include <string_view>

namespace larder::resolver {

// Removes blanks and the marks for "and all names below" from "*.lan", ".lan", "~lan" and "/lan/". A mark that stands
// alone gives ".", the root.
[[nodiscard]] std::string_view without_zone_marks(std::string_view text) noexcept;

// Returns the zone in wire form and lower case. Throws if it is not a domain name.
[[nodiscard]] std::string parse_zone(std::string_view text);

// A label may hold any byte, so most slips still give a valid name. If no ordinary query would match the zone, this
// returns the reason and what to write instead. Otherwise the result is empty.
[[nodiscard]] std::string doubt_about_zone(std::string_view text);

}  // namespace larder::resolver
