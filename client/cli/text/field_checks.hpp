#pragma once

#include "client/cli/text/ldns.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {

// ldns turns some wrong fields into other values: it cuts a number that is too large, pads odd hex, and takes an
// unknown type for type 0. This throws an Error for those. `words` start with the field that ldns made `parsed` from.
void check_field(const ldns_rdf* parsed, Words words);

}  // namespace larder::cli
