// A record as one line of a zone file.
#pragma once

#include <optional>

#include "client/cli/formats/decoded_answer.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {

// As dig prints it.
[[nodiscard]] std::string record_text(const Record& record);

// What follows a record's owner. The TTL and the class are optional, and come in either order.
struct RecordFields {
  std::optional<Seconds> ttl;
  bool is_internet = true;  // Its class is IN.
  dns::Type type{};
  Words data;

  // Throws, naming the fault.
  [[nodiscard]] static RecordFields parse(Words words);
};

// A line that leaves nothing to its context, as in a dump. Empty if its class is not IN. Throws, naming the fault.
[[nodiscard]] std::optional<Record> parse_whole_record(Words words);

}  // namespace larder::cli
