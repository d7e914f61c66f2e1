// Includes ldns, and defines smart pointers for what it allocates. Only its text conversions are used.
#pragma once

#include <cstdlib>
#include <memory>

// ldns defines its own bool unless it is told that there is one.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

namespace larder::cli {

struct LdnsFree {
  void operator()(char* text) const noexcept { std::free(text); }
  void operator()(ldns_rr* record) const noexcept { ldns_rr_free(record); }
  void operator()(ldns_rdf* field) const noexcept { ldns_rdf_deep_free(field); }
};

template <typename T>
using Malloced = std::unique_ptr<T, LdnsFree>;

}  // namespace larder::cli
