// Prints and parses a record as one line of a zone file.
#pragma once

#include <optional>

#include "client/cli/inspect/decoded_answer.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {

// Returns the record as dig prints it.
[[nodiscard]] std::string record_text(const Record& record);

// Holds the fields that follow a record's owner. The TTL and the class are optional, and come in either order.
struct RecordFields {
  std::optional<Seconds> ttl;
  bool is_internet = true;  // Its class is IN.
  dns::Type type{};
  Words data;

  // Throws an Error that names the fault.
  [[nodiscard]] static RecordFields parse(Words words);
};

// Parses a line that states its owner and TTL, as the lines of a dump do. Returns nothing if the class is not IN.
// Throws an Error that names the fault.
[[nodiscard]] std::optional<Record> parse_whole_record(Words words);

}  // namespace larder::cli
