// Parses the parameters of SVCB and HTTPS records (RFC 9460). ldns misreads their escapes, and cuts large numbers.
#pragma once

#include <string>

#include "client/cli/text/words.hpp"

namespace larder::cli {

// Returns words such as alpn=h2,h3 and port=443 in wire form. Throws an Error that names the fault.
[[nodiscard]] std::string parse_svc_params(Words words);

// Takes an SVCB record's data as ldns prints it, and adds the second level of escapes that its alpn list needs.
[[nodiscard]] std::string with_alpn_escaped(std::string_view text);

}  // namespace larder::cli
