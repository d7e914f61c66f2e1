#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "arena/clock.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::dns {

// The subnets that one name and type has answers for. Lookups take only their lengths from it, and stores count it
// against the cap. Workers race to update it: a lost update may cost a miss, never a wrong answer.
//
// Each member is its audience, its subnet, and how many seconds before the list's own end it expires.
class ScopeList {
 public:
  struct Member {
    SubnetScope subnet_scope;
    Subnet subnet;
    Time expires_at;
  };

  // For a query from `source`: the lengths to try, and whether to try that very source first. Never allocates.
  struct Candidates {
    std::bitset<129> lengths;
    bool exact = false;
  };
  [[nodiscard]] static Candidates candidates(Bytes value, const Subnet& source) noexcept;

  // Adds a stored list's members, leaving out those that expired before `oldest`.
  void merge(Bytes value, Time discard_at, Time oldest);
  // Adds a member, or extends its time.
  void put(const Member& member);
  [[nodiscard]] bool contains(const Member& member) const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return members_.size(); }
  // Removes and returns a member that has expired, if there is one.
  [[nodiscard]] std::optional<Member> take_expired(Time now);

  [[nodiscard]] Time last_expiry() const noexcept;
  [[nodiscard]] std::string encode(Time discard_at) const;

 private:
  std::vector<Member> members_;
};

}  // namespace larder::dns
