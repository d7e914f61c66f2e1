#pragma once

#include <map>

#include "client/lib/answers/subnet_rules.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::dns {

// Reads and updates the scope lists in the cache, through one handle. See ScopeList for what they are.
class ScopeLists {
 public:
  static constexpr unsigned kMaxSubnetsPerName = 1000;

  ScopeLists(cache::Handle& handle, const Settings& settings) : handle_(handle), settings_(settings) {}

  // Does what dns::for_each_variant() does, for the subnets that the query's name has answers for.
  template <typename Visitor>
  bool for_each_variant(const Query& query, const Variant& base, const std::optional<Subnet>& source, Time now,
                        const Visitor& visitor) {
    const auto candidates =
        uses_subnet(settings_, source) ? candidates_for(query, base, *source, now) : ScopeList::Candidates{};
    return dns::for_each_variant(settings_, base, source, candidates, visitor);
  }

  // Adds the subnet of an answer that is about to be inserted. Returns false if the name has as many subnets as the
  // settings allow, or the ring is full.
  [[nodiscard]] bool add(const Encoded& encoded, const Variant& variant, arena::Epoch epoch, Time now);

 private:
  // A list that is still in the ring, so that the arena does not show it yet.
  struct QueuedList {
    std::string value;
    Time discard_at = 0;
  };

  [[nodiscard]] ScopeList::Candidates candidates_for(const Query& query, const Variant& base, const Subnet& source,
                                                     Time now) noexcept;

  cache::Handle& handle_;
  const Settings& settings_;
  std::map<std::string, QueuedList> queued_by_key_;
};

}  // namespace larder::dns
