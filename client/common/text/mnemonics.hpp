// The names of record types and rcodes. Scripts match on them, so each program keeps its spelling of the rare ones.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "client/lib/dns/wire.hpp"

namespace larder::text {

// Returns the name of a common type, or else the generic form of RFC 3597, such as "TYPE99". The query log and the
// metrics use this. The CLI knows more types, through ldns.
[[nodiscard]] std::string type_name(dns::Type type);

// Returns an rcode as the query log and the metrics spell it: "NXDOMAIN", "BADVERS", or "RCODE9" for a rare one.
[[nodiscard]] std::string rcode_name(dns::Rcode rcode);

// Returns an rcode as the CLI spells it: by name from 0 to 10, and otherwise as a bare number.
[[nodiscard]] std::string rcode_text(dns::Rcode rcode);

// The names of the rcodes of RFC 1035 and RFC 2136, indexed by number.
inline constexpr std::array<std::string_view, 11> kRcodeNames = {"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN",
                                                                 "NOTIMP",  "REFUSED", "YXDOMAIN", "YXRRSET",
                                                                 "NXRRSET", "NOTAUTH", "NOTZONE"};

}  // namespace larder::text
