#include "client/cli/formats/name_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/input.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kMaxListedNames = 1'000'000;

std::optional<std::string> name_on_line(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) throw Error("it is not text; save the list as UTF-8");
  line = trim(line);
  // A dump prints each name with its final dot, and such a name may have any character.
  if (line.ends_with('.') && !line.starts_with('#') && line.find_first_of(" \t") == std::string_view::npos)
    return lower_case(parse_typed_name(line));
  const std::string_view content = line.substr(0, line.find('#'));
  const std::vector<std::string_view> words = words_of(content);
  if (words.empty()) return std::nullopt;
  std::string_view name = words.front();
  if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
  // A row of a table or a URL would pass for an odd name, and the purge would quietly miss what was meant.
  if (words.size() > 1 || content.find_first_of(",;:") != std::string_view::npos) {
    throw Error(excerpt(line) + " is not one name; put one on each line, and start a comment with #");
  }
  return lower_case(parse_typed_name(name));
}

}  // namespace

std::vector<std::string> read_name_list(const std::string& path) {
  Input input(path);
  input.convert_if_utf16();
  std::vector<std::string> names;
  while (const std::optional<std::string_view> line = input.take_line()) {
    try {
      if (std::optional<std::string> name = name_on_line(*line)) names.push_back(std::move(*name));
      if (names.size() > kMaxListedNames) throw Error("a list may have 1,000,000 names; split it");
    } catch (const Error& error) {
      throw Error(fmt::format("{}, line {}: {}", input.name(), input.line_number(), error.what()));
    }
  }
  if (!input.damage().empty()) throw Error(input.name() + ": " + input.damage());
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace larder::cli
