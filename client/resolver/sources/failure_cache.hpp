#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/random.hpp"
#include "client/resolver/clock.hpp"
#include "client/resolver/shared_array.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

// Remembers the questions that failed lately, so that no worker asks them again at once (RFC 9520). Failures are not
// stored in the arena, because there they would replace the stale answer, and be seen by resolvers that have other
// upstreams.
class FailureCache {
 public:
  static constexpr std::size_t kMaxErrorBytes = 104;

  struct Failure {
    Clock::time_point until;
    std::uint32_t repeats;
    std::uint32_t error_bytes;
    std::array<std::uint8_t, kMaxErrorBytes> error_options;

    // Returns the Extended DNS Errors, as EDNS options in wire form.
    [[nodiscard]] Bytes errors() const noexcept { return {error_options.data(), error_bytes}; }
  };

  [[nodiscard]] std::optional<Failure> find(Bytes key, Clock::time_point now) const noexcept;
  // Remembers a failure for 2 seconds, and twice as long each time that it recurs, up to 32. It counts as recurring
  // only if `route` has answered other questions meanwhile, so that names resolve soon after an outage. The texts of
  // the errors are dropped if they do not fit.
  void add(Bytes key, Bytes errors, Clock::time_point now, const Route* route = nullptr) const noexcept;

 private:
  static constexpr std::size_t kSlots = 4096;
  static constexpr std::size_t kWords = sizeof(Failure) / 8;

  // Writers take no lock and may die halfway. A reader trusts a slot only if `checksum` is the hash of the key and
  // `words`.
  struct Slot {
    std::atomic<std::uint64_t> checksum;
    std::array<std::atomic<std::uint64_t>, kWords> words;
  };
  static_assert(sizeof(Slot) == 2 * kCacheLineBytes);

  [[nodiscard]] std::optional<Failure> read(std::uint64_t key_hash) const noexcept;

  std::uint64_t seed_ = random_seed();
  SharedArray<Slot> slots_{kSlots};
};

}  // namespace larder::resolver
