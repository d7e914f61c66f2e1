#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "arena/clock.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::dns {

// The list of the subnets that one name and type has answers for. It is stored under a key of its own. A lookup reads
// it to learn which prefix lengths to try, and a store reads it to enforce the limit on subnets. Workers race to update
// it, and a lost update may cost a miss but never gives a wrong answer.
//
// Each member is stored as its SubnetScope, its subnet, and how many seconds before the list's own end it expires.
class ScopeList {
 public:
  struct Member {
    SubnetScope subnet_scope;
    Subnet subnet;
    Time expires_at;
  };

  // The prefix lengths that are worth trying for a client, and whether to try its exact subnet first.
  struct Candidates {
    std::bitset<129> lengths;
    bool exact = false;

    [[nodiscard]] static Candidates all() noexcept { return {std::bitset<129>().set(), true}; }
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
