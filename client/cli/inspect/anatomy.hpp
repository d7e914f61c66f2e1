// What each byte of an entry's entry is for. docs/format.md has the same in prose.
#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/cached.hpp"

namespace larder::cli {

struct Field {
  std::size_t offset = 0;  // In the entry.
  std::string hex;
  std::string_view name;
  std::string meaning;
};

// In order, covering each byte once.
[[nodiscard]] std::vector<Field> explain(const Cached& cached, Time now);

// The bytes that are DNS's own. All others in the entry are the cache's overhead.
struct Payload {
  std::size_t name_bytes = 0;  // The question's name, and the owners that differ from it.
  std::size_t record_data_bytes = 0;
};

[[nodiscard]] Payload weigh(const Cached& cached);

}  // namespace larder::cli
