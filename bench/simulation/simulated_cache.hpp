#pragma once

#include <memory>

#include "server/store/cache.hpp"

namespace larder::bench {

// Runs larderd's cache on private memory and a simulated clock. It plays one client, whose messages need no ring.
class SimulatedCache {
 public:
  explicit SimulatedCache(std::size_t bytes, arena::RenewalTerms terms = {});

  [[nodiscard]] const arena::Arena& arena() const noexcept { return cache_.store().arena(); }
  [[nodiscard]] std::uint64_t entries() const noexcept { return cache_.store().entries(); }
  [[nodiscard]] Time now() const noexcept { return now_; }

  // Does what the server does once a second. It calls `renew` with each key that it wants renewed.
  void pass_a_second(const std::function<void(Bytes)>& renew = {});

  // Looks the key up, and reports the outcome as cache::Handle does. Returns whether it is a hit.
  bool look_up(Bytes key);
  void insert(const arena::EntryFields& fields);

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::uint8_t* memory) const noexcept;
  };

  SimulatedCache(const arena::Geometry& geometry, arena::RenewalTerms terms);

  Time now_ = kBootTime;
  arena::RenewalTerms terms_;
  std::unique_ptr<std::uint8_t, Unmap> memory_;
  server::Cache cache_;
  std::unique_ptr<arena::EntryBuffer> found_ = std::make_unique<arena::EntryBuffer>();
  std::vector<std::uint8_t> message_ = std::vector<std::uint8_t>(arena::kMaxEntryBytes);
  FastRandom random_;
};

}  // namespace larder::bench
