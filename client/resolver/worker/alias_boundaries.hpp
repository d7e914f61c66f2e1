#pragma once

#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {

// An alias whose target this resolver would not ask the same upstreams for.
struct Crossing {
  // Returns the query again, for the target.
  [[nodiscard]] dns::Query next_leg(const dns::Query& query) const noexcept;

  LowerName target;
  bool is_blocked = false;  // A list blocks the target.
  bool is_allowed = false;  // An exception covers the target, or a name before it in the chain.
};

// Finds where a chain of aliases leaves its upstreams' part of the names: for a hosts file, a block list or another
// forwarded zone. What the upstreams said beyond that point must not reach the client. The cache holds their answer
// whole, so every reply is checked, on a hit as on a miss.
class AliasBoundaries {
 public:
  explicit AliasBoundaries(const Setup& setup) noexcept
      : setup_(setup),
        has_zones_(setup.routes.all().size() > 1),
        exist_(has_zones_ || !setup.hosts.empty() || setup.block_list.size() != 0) {}

  // `reply` must have the query's question. `is_allowed` says that an exception covers an alias of the query's name.
  [[nodiscard]] std::optional<Crossing> first_crossing(const dns::Query& query, Bytes reply,
                                                       bool is_allowed = false) const noexcept {
    if (!exist_ || dns::read16(&reply[6]) == 0) return std::nullopt;
    return search(query, reply, is_allowed);
  }

 private:
  [[nodiscard]] std::optional<Crossing> search(const dns::Query& query, Bytes reply, bool is_allowed) const noexcept;
  [[nodiscard]] bool is_in_another_zone(const dns::Query& query, Bytes target) const noexcept;

  const Setup& setup_;
  bool has_zones_;
  bool exist_;
};

}  // namespace larder::resolver
