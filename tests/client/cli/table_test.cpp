#include "client/cli/terminal/table.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

namespace larder::cli {
namespace {

// The tests may run on a terminal, where the text would have colour.
std::string plain_text(const std::vector<Table>& tables, WindowSize size) {
  setenv("NO_COLOR", "1", 1);
  return tables_text(tables, size, 10, Output());
}

TEST_CASE("a long name loses its start, and a control character stays text") {
  const Table table{.columns = {{"Names"}, {"n", 4}},
                    .rows = {{{"a.very.long.name.example.", "1"}}, {{"\x1b[2J", "22"}}}};
  CHECK(plain_text({table}, {.rows = 24, .columns = 20}) ==
        "\nNames              n\n"
        "...name.example.   1\n"
        "\\027[2J           22\n");
}

TEST_CASE("tables stand side by side if they fit, and share the lines that there are") {
  const Table left{.columns = {{"Left", 16}}, .rows = {{{"a"}}, {{"b"}}, {{"c"}}}};
  const Table right{.columns = {{"Right", 16}}, .rows = {{{"x"}}}, .joins_previous = true};
  CHECK(plain_text({left, right}, {.rows = 4, .columns = 36}) ==
        "\nLeft                Right\n"
        "a                   x\n"
        "b\n");
  CHECK(plain_text({left, right}, {.rows = 7, .columns = 35}) == "\nLeft\na\nb\n\nRight\nx\n");
}

}  // namespace
}  // namespace larder::cli
