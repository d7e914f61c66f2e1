#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "arena/support/base/random.hpp"
#include "client/resolver/basics.hpp"
#include "client/resolver/shared.hpp"

namespace larder::resolver {

// The questions that failed lately, so that no worker asks them again at once (RFC 9520). They stay out of the arena,
// where a failure would displace the stale answer, and reach resolvers with other upstreams.
class FailureCache {
 public:
  static constexpr std::size_t kMaxErrorBytes = 104;

  struct Failure {
    Clock::time_point until;
    std::uint32_t repeats;
    std::uint32_t error_bytes;
    std::array<std::uint8_t, kMaxErrorBytes> error_options;

    // Extended DNS Errors, as options in wire form.
    [[nodiscard]] Bytes errors() const noexcept { return {error_options.data(), error_bytes}; }
  };

  [[nodiscard]] std::optional<Failure> find(Bytes key, Clock::time_point now) const noexcept;
  // For 2 seconds, and twice as long each time it recurs, up to 32. The errors' texts are dropped if they do not fit.
  void add(Bytes key, Bytes errors, Clock::time_point now) const noexcept;

 private:
  static constexpr std::size_t kSlots = 4096;
  static constexpr std::size_t kWords = sizeof(Failure) / 8;

  // Writers race, and may die. A reader believes a slot only if `check` is the hash of the key and the other words.
  struct Slot {
    std::atomic<std::uint64_t> check;
    std::array<std::atomic<std::uint64_t>, kWords> words;
  };
  static_assert(sizeof(Slot) == 2 * kCacheLineBytes);

  [[nodiscard]] std::optional<Failure> read(std::uint64_t key_hash) const noexcept;

  std::uint64_t seed_ = random_seed();
  Shared<Slot> slots_{kSlots};
};

}  // namespace larder::resolver
