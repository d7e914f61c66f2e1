#include "client/cli/terminal/table.hpp"

#include <algorithm>

#include "arena/support/daemon/log.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kGapColumns = 4;
constexpr std::size_t kLeastNameColumns = 16;

// One table across the screen, or two side by side.
struct Band {
  [[nodiscard]] std::size_t rows_wanted() const noexcept {
    return std::max(left->rows.size(), right != nullptr ? right->rows.size() : 0);
  }

  const Table* left;
  const Table* right = nullptr;
  std::size_t rows = 1;
};

std::size_t least_width(const Table& table) noexcept {
  std::size_t width = 0;
  for (const Table::Column& column : table.columns) width += column.width;
  return width;
}

// Returns exactly `width` characters, unless a number overflows or the screen is very narrow.
std::string cells_text(const Table& table, const std::vector<std::string>& cells, std::size_t width) {
  std::string numbers;
  for (std::size_t i = 1; i < cells.size(); ++i)
    numbers += fmt::format(" {:>{}}", program::printable(cells[i]), table.columns[i].width - 1);
  const std::size_t room = std::max(width, numbers.size() + kLeastNameColumns) - numbers.size();
  std::string name = program::printable(cells.front());
  // The end of a name says the most. A cut may split a character, so the rest is made printable again.
  if (name.size() > room) name = "..." + program::printable(name.substr(name.size() - room + 3));
  return fmt::format("{:<{}}{}", name, room, numbers);
}

std::string heading_text(const Table& table, std::size_t width, const Output& out) {
  std::vector<std::string> headings;
  headings.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) headings.push_back(column.heading);
  const std::string text = cells_text(table, headings, width);
  const std::size_t title_bytes = std::min(headings.front().size(), text.size());
  return out.paint(Style::bold, out.paint(Style::blue, text.substr(0, title_bytes))) +
         out.paint(Style::bold, text.substr(title_bytes));
}

std::string row_text(const Table& table, std::size_t row, std::size_t width, const Output& out) {
  if (row < table.rows.size()) return out.paint(table.rows[row].style, cells_text(table, table.rows[row].cells, width));
  return row == 0 ? out.paint(Style::dim, cells_text(table, {table.if_empty}, width)) : std::string(width, ' ');
}

std::string band_text(const Band& band, std::size_t width, const Output& out) {
  const std::size_t right_width = band.right != nullptr ? least_width(*band.right) : 0;
  const std::size_t left_width = band.right != nullptr ? width - right_width - kGapColumns : width;
  const std::string gap(kGapColumns, ' ');
  std::string text = '\n' + heading_text(*band.left, left_width, out);
  if (band.right != nullptr) text += gap + heading_text(*band.right, right_width, out);
  for (std::size_t row = 0; row < band.rows; ++row) {
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n' + row_text(*band.left, row, left_width, out);
    if (band.right != nullptr) text += gap + row_text(*band.right, row, right_width, out);
  }
  return text.erase(text.find_last_not_of(' ') + 1) + '\n';
}

}  // namespace

std::string tables_text(const std::vector<Table>& tables, WindowSize size, std::size_t most_rows, const Output& out) {
  std::vector<Band> bands;
  for (const Table& table : tables) {
    if (table.joins_previous && least_width(*bands.back().left) + kGapColumns + least_width(table) <= size.columns) {
      bands.back().right = &table;
    } else {
      bands.push_back({&table});
    }
  }
  // Each band starts with a blank line, a heading and one row. The other lines go round to those that want more.
  std::size_t lines = 3 * bands.size();
  for (std::size_t rows = 2; rows <= most_rows; ++rows) {
    for (Band& band : bands) {
      if (lines >= size.rows || band.rows_wanted() < rows) continue;
      ++band.rows;
      ++lines;
    }
  }
  std::string text;
  for (const Band& band : bands) text += band_text(band, size.columns, out);
  return text;
}

}  // namespace larder::cli
