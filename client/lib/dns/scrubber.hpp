#pragma once

#include <vector>

#include "client/lib/dns/message.hpp"

namespace larder::dns {

// Picks the sets of a response that belong to its question, so that an upstream cannot slip others into the cache:
//
//   answer       the chain of aliases from the name, in order, and the asked type at its end
//   authority    the SOA above the chain's end, NS and DS above any of its names, and those zones' proofs
//   additional   the addresses of hosts that the sets above name
//
// Each set is followed by its signatures.
class Scrubber {
 public:
  // With `keep_unrelated`, every set is picked in its own order, and only answered() and soa() are worked out.
  void scrub(const Query& query, std::span<RecordSet> sets, bool keep_unrelated);

  [[nodiscard]] std::span<RecordSet* const> picked() const noexcept { return picked_; }
  // Returns whether the chain of aliases ends in records of the type that was asked for.
  [[nodiscard]] bool answered() const noexcept { return answered_; }
  // Returns the SOA of the zone that holds the chain's last name, or null if the response has none.
  [[nodiscard]] const RecordSet* soa() const noexcept { return soa_; }

 private:
  void follow_chain(const Query& query);
  void pick_authority();
  void pick_addresses();
  void pick(RecordSet& set);
  [[nodiscard]] RecordSet* find(Section section, Type type, Bytes owner, Type covered = Type{0}) const noexcept;
  [[nodiscard]] bool is_above_chain(Bytes zone) const noexcept;
  [[nodiscard]] bool is_proof_for_chain(const RecordSet& set) const noexcept;
  [[nodiscard]] bool is_picked(const RecordSet& set) const noexcept { return is_picked_[&set - sets_.data()]; }

  std::span<RecordSet> sets_;
  std::vector<bool> is_picked_;
  std::vector<RecordSet*> picked_;
  std::vector<Bytes> chain_;
  std::vector<Bytes> hosts_;
  bool answered_ = false;
  const RecordSet* soa_ = nullptr;
};

}  // namespace larder::dns
