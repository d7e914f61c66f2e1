// A specimen is a test entry whose value is a function of its key and of the version that the value starts with. So any
// reader can tell a whole value from a torn one, with no record of what was stored.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "arena/arena.hpp"

namespace larder::specimens {

[[nodiscard]] inline std::string key(std::uint32_t id) {
  return 'k' + std::string(as_text(object_bytes(id))) + std::string(id % 7, '.');
}

// The value of a version with this bit is the version alone.
inline constexpr std::uint32_t kBare = 1U << 31;

using ValueBuffer = std::array<std::uint8_t, 300>;

// One in sixteen is a long entry.
[[nodiscard]] inline Bytes write_value(Bytes key, std::uint32_t version, ValueBuffer& buffer) {
  std::uint8_t* to = copy_bytes(buffer.data(), object_bytes(version));
  if ((version & kBare) != 0) return {buffer.data(), to};
  FastRandom random(hash_bytes(key, version));
  const std::size_t size = random.next() % 16 == 0 ? 260 + random.next() % 32 : 8 + random.next() % 64;
  while (to < buffer.data() + size) to = copy_bytes(to, object_bytes(random.next()));
  return {buffer.data(), size};
}

[[nodiscard]] inline std::string value(std::string_view key, std::uint32_t version) {
  ValueBuffer buffer;
  return std::string(as_text(write_value(text_bytes(key), version, buffer)));
}

// Returns nothing unless the entry is a whole specimen.
[[nodiscard]] inline std::optional<std::uint32_t> version_of(const arena::EntryFields& fields) {
  if (fields.value.size() < sizeof(std::uint32_t)) return std::nullopt;
  const auto version = load_unaligned<std::uint32_t>(fields.value.data());
  ValueBuffer buffer;
  return as_text(fields.value) == as_text(write_value(fields.key, version, buffer)) ? std::optional(version)
                                                                                    : std::nullopt;
}

// Puts a specimen into a server::Store.
template <typename Store>
bool put(Store& store, std::uint32_t id, std::uint32_t version, Time now, Seconds ttl = 1000, arena::Heat heat = 0) {
  const std::string name = key(id);
  return store.put({text_bytes(name), text_bytes(value(name, version)), now + ttl, heat}, now);
}

}  // namespace larder::specimens
