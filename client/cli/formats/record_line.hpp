// Prints and parses a record as one line of a zone file.
#pragma once

#include <optional>

#include "client/cli/formats/input.hpp"
#include "client/cli/inspect/decoded_answer.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {

// Returns the record as dig prints it.
[[nodiscard]] std::string record_text(const Record& record);

// Splits a record or a directive into words. Parentheses let it go on over several lines.
class StatementReader {
 public:
  explicit StatementReader(Input& input) : input_(input) {}

  // Returns the words of the statement that starts with `line`, the last one taken from the input. They are valid until
  // the input is read again. Throws an Error that names the fault.
  [[nodiscard]] Words read(std::string_view line);

 private:
  Input& input_;
  std::vector<std::string_view> words_;
  std::string joined_;
};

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
