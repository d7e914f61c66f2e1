// What goes upstream for a miss, and when two misses would send the same.
#pragma once

#include <string>
#include <unordered_map>

#include "arena/support/base/random.hpp"
#include "client/lib/answers/lookup.hpp"

namespace larder::dns {

// Returns the query to send upstream for a client's. It asks for signatures, so that one answer serves every client,
// unless the settings pass the client's DO bit on. Nothing else of the client's own query goes along but CD.
[[nodiscard]] Query upstream_query(const Settings& settings, Query query, const std::optional<Subnet>& subnet) noexcept;

// Two upstream queries have the same key if one response answers both. A purge changes the key, so that a later query
// gets neither an answer that was then in flight nor a failure from before.
class MissKey {
 public:
  // `subnet` is the one that goes upstream, and `upstreams` is upstreams_id() of the servers that the query goes to.
  MissKey(const Settings& settings, const Query& query, const std::optional<Subnet>& subnet, arena::Epoch epoch,
          std::uint64_t upstreams) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::size_t size_;
  std::array<std::uint8_t, 376> bytes_;
};

// Takes servers that are separated by commas or blanks. Returns them sorted, in lower case and without the port 53, so
// that two programs' lists of the same servers are equal.
[[nodiscard]] std::string canonical_upstreams(std::string_view text);
[[nodiscard]] std::uint64_t upstreams_id(std::string_view canonical) noexcept;

// Limits how many subnets have a query open for one name and type, since each of those is another chance for a forged
// response to match (RFC 7871 section 11.2).
class SubnetQueryLimit {
 public:
  static constexpr unsigned kMaxOpen = 32;

  // Returns false if the question has as many open as it may. Otherwise call close() when the query ends.
  [[nodiscard]] bool try_open(const Query& query, Time now);
  void close(const Query& query) noexcept;

 private:
  // A count that has not grown for this long is of queries that were never closed.
  static constexpr Seconds kForgetAfter = 30;

  struct Count {
    unsigned open = 0;
    Time last_opened_at = 0;
  };

  [[nodiscard]] std::uint64_t hash_of(const Query& query) const noexcept;

  std::uint64_t seed_ = random_seed();
  std::unordered_map<std::uint64_t, Count> by_question_;
  Time swept_at_ = 0;
};

}  // namespace larder::dns
