// Entries that prove themselves: a value is a function of its key and of the version that it starts with, so any
// reader can tell a whole answer from a mix, with no record of what was stored.
#pragma once

#include <optional>
#include <string>

#include "arena/arena.hpp"

namespace larder::specimens {

[[nodiscard]] inline std::string key(std::uint32_t id) {
  return 'k' + std::string(as_text(object_bytes(id))) + std::string(id % 7, '.');
}

// The value of a version with this bit is the version alone.
inline constexpr std::uint32_t kBare = 1U << 31;

// One in sixteen is a long blob.
[[nodiscard]] inline std::string value(std::string_view key, std::uint32_t version) {
  FastRandom random(hash_bytes(text_bytes(key), version));
  std::string bytes(as_text(object_bytes(version)));
  if ((version & kBare) != 0) return bytes;
  const std::size_t size = random.next() % 16 == 0 ? 260 + random.next() % 32 : 8 + random.next() % 64;
  while (bytes.size() < size) bytes += as_text(object_bytes(random.next()));
  bytes.resize(size);
  return bytes;
}

// Empty unless the item is a specimen, whole.
[[nodiscard]] inline std::optional<std::uint32_t> version_of(const arena::Item& item) {
  if (item.value.size() < sizeof(std::uint32_t)) return std::nullopt;
  const auto version = load_unaligned<std::uint32_t>(item.value.data());
  return as_text(item.value) == value(as_text(item.key), version) ? std::optional(version) : std::nullopt;
}

// Puts a specimen into a server::Store.
template <typename Store>
bool put(Store& store, std::uint32_t id, std::uint32_t version, Time now, Seconds ttl = 1000, arena::Heat heat = 0) {
  const std::string name = key(id);
  return store.put({text_bytes(name), text_bytes(value(name, version)), now + ttl, heat}, now);
}

}  // namespace larder::specimens
