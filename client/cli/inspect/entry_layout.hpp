// Explains what each byte of an entry is for, for `get --explain` and `stats`. docs/format.md describes the layout.
#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/cached_answer.hpp"

namespace larder::cli {

struct EntryField {
  std::size_t offset = 0;  // The offset counts from the start of the entry.
  std::string hex;
  std::string_view name;
  std::string meaning;
};

// Returns the entry's fields in order. They cover each byte once.
[[nodiscard]] std::vector<EntryField> explain(const CachedAnswer& cached, Time now);

// Counts the bytes of an entry that are DNS data. All its other bytes are the cache's overhead.
struct PayloadSize {
  std::size_t name_bytes = 0;  // These are the question's name and any other owners.
  std::size_t record_data_bytes = 0;
};

[[nodiscard]] PayloadSize measure_payload(const CachedAnswer& cached);

}  // namespace larder::cli
