#pragma once

#include <algorithm>
#include <optional>

#include "arena/lookup.hpp"
#include "server/store/side_table.hpp"

namespace larder::server {

// A ghost is what the server remembers of an entry that it has dropped.
struct Ghost {
  static constexpr arena::Heat kMaxHeat = 3;

  bool had_expired = false;  // Otherwise it was evicted while it was fresh.
  bool was_in_main = false;
  arena::Heat heat = 0;
};

// Remembers the latest ghosts, in two bytes each. It keeps only 12 bits of a key's hash, so one unknown key in 256 is
// taken for a ghost.
class Ghosts {
 public:
  // With this share of the arena, there is room for one ghost for every kArenaBytesEach.
  static constexpr std::size_t kDivisor = 64;
  static constexpr std::size_t kArenaBytesEach = kDivisor * sizeof(std::uint16_t);

  // The newest ghost comes first, and 0 is a free place.
  using Row = std::array<std::uint16_t, 16>;

  explicit Ghosts(const arena::Geometry& geometry) : table_(geometry, kDivisor) {}

  [[nodiscard]] SideTable<Row>& table() noexcept { return table_; }

  void prefetch(arena::KeyHash hash) const noexcept {
    if (const Row* row = table_.row_for(hash)) arena::prefetch_lines(row, 0, 1);
  }

  void add(arena::KeyHash hash, const Ghost& ghost) const noexcept {
    Row* const row = table_.row_for(hash);
    if (row == nullptr) return;
    std::shift_right(row->begin(), row->end(), 1);
    row->front() = static_cast<std::uint16_t>(fingerprint(hash) << 4 | (ghost.had_expired ? kExpired : 0) |
                                              (ghost.was_in_main ? kMain : 0) | std::min(ghost.heat, Ghost::kMaxHeat));
  }

  [[nodiscard]] std::optional<Ghost> find(arena::KeyHash hash) const noexcept {
    const std::span<std::uint16_t> rest = from_match(hash);
    return rest.empty() ? std::nullopt : std::optional(decode(rest.front()));
  }

  // Finds the ghost, and forgets it.
  [[nodiscard]] std::optional<Ghost> take(arena::KeyHash hash) const noexcept {
    const std::span<std::uint16_t> rest = from_match(hash);
    if (rest.empty()) return std::nullopt;
    const Ghost ghost = decode(rest.front());
    std::shift_left(rest.begin(), rest.end(), 1);
    rest.back() = 0;
    return ghost;
  }

 private:
  static constexpr unsigned kExpired = 8;
  static constexpr unsigned kMain = 4;

  [[nodiscard]] static unsigned fingerprint(arena::KeyHash hash) noexcept {
    return std::max(1U, static_cast<unsigned>(hash.bits >> 32 & 0xfff));
  }
  [[nodiscard]] static Ghost decode(unsigned bits) noexcept {
    return {(bits & kExpired) != 0, (bits & kMain) != 0, static_cast<arena::Heat>(bits & Ghost::kMaxHeat)};
  }
  // Returns the key's row from its ghost on, or nothing if it has no ghost.
  [[nodiscard]] std::span<std::uint16_t> from_match(arena::KeyHash hash) const noexcept {
    Row* const row = table_.row_for(hash);
    if (row == nullptr) return {};
    return {std::ranges::find(*row, fingerprint(hash), [](unsigned bits) { return bits >> 4; }), row->end()};
  }

  SideTable<Row> table_;
};

}  // namespace larder::server
