// A list is strings laid end to end, each after a 16-bit length. Control packets and the purge log hold such lists.
#pragma once

#include <cassert>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arena/entry.hpp"

namespace larder::arena {

// Requires text.size() <= UINT16_MAX.
inline void append_to_list(std::string& list, std::string_view text) {
  assert(text.size() <= UINT16_MAX);
  list.append(as_text(object_bytes(static_cast<std::uint16_t>(text.size())))).append(text);
}

// The views point into `list`. Returns nothing if the list is cut short.
[[nodiscard]] inline std::optional<std::vector<std::string_view>> parse_list(std::string_view list) {
  std::vector<std::string_view> strings;
  while (list.size() >= sizeof(std::uint16_t)) {
    const std::size_t size = load_unaligned<std::uint16_t>(text_bytes(list).data());
    list.remove_prefix(sizeof(std::uint16_t));
    if (list.size() < size) return std::nullopt;
    strings.push_back(list.substr(0, size));
    list.remove_prefix(size);
  }
  return list.empty() ? std::optional(std::move(strings)) : std::nullopt;
}

// Each range becomes two strings of the list: its begin and its end.
[[nodiscard]] inline std::string encode_ranges(std::span<const KeyRange> ranges) {
  std::string list;
  for (const KeyRange& range : ranges) {
    append_to_list(list, range.begin);
    append_to_list(list, range.end);
  }
  return list;
}

[[nodiscard]] inline std::optional<std::vector<KeyRange>> parse_ranges(std::string_view list) {
  const auto bounds = parse_list(list);
  if (!bounds || bounds->size() % 2 != 0) return std::nullopt;
  std::vector<KeyRange> ranges;
  for (std::size_t i = 0; i < bounds->size(); i += 2) {
    ranges.push_back({std::string((*bounds)[i]), std::string((*bounds)[i + 1])});
  }
  return ranges;
}

}  // namespace larder::arena
