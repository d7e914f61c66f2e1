// Lays tables out to fill a screen. Any text is safe to put in a cell.
#pragma once

#include <string>
#include <vector>

#include "client/cli/terminal/output.hpp"

namespace larder::cli {

// The first column is a name, which takes the width that the others leave, and loses its start if it is too long.
struct Table {
  struct Column {
    std::string heading;
    std::size_t width = 0;  // The name's column needs at least this much to stand beside another table.
  };
  struct Row {
    std::vector<std::string> cells;
    Style style = Style::plain;
  };

  std::vector<Column> columns;
  std::vector<Row> rows;
  std::string if_empty = "none";
  bool joins_previous = false;  // It stands to the right of the table before it, if there is room.
};

// Returns the tables, each after a blank line. They share `size.rows` lines, and none has more than `most_rows` rows.
[[nodiscard]] std::string tables_text(const std::vector<Table>& tables, WindowSize size, std::size_t most_rows,
                                      const Output& out);

}  // namespace larder::cli
