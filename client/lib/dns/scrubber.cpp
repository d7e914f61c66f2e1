#include "client/lib/dns/scrubber.hpp"

#include <algorithm>

#include "client/lib/dns/name.hpp"
#include "client/lib/dns/rdata.hpp"

namespace larder::dns {
namespace {

// This is twice as many aliases as any resolver follows. A longer chain counts as unfinished.
constexpr std::size_t kMaxAliases = 64;

// Returns the first name in a record's data. Requires a type whose data has one.
Bytes first_name_in(Type type, Bytes data) noexcept {
  const DataLayout layout = layout_of(type);
  std::size_t position = layout.lead;
  for (unsigned i = 0; i < layout.strings; ++i) position += data[position] + 1U;
  return leading_name(data.subspan(position));
}

bool names_a_host(Type type) noexcept {
  constexpr std::array kTypes = {Type::ns, Type::mx,    Type::srv, Type::naptr, Type::svcb, Type::https,
                                 Type::kx, Type::afsdb, Type::rt,  Type::mb,    Type::md,   Type::mf};
  return std::ranges::find(kTypes, type) != kTypes.end();
}

}  // namespace

void Scrubber::scrub(const Query& query, std::span<RecordSet> sets, bool keep_unrelated) {
  sets_ = sets;
  is_picked_.assign(sets.size(), false);
  picked_.clear();
  answered_ = false;
  soa_ = nullptr;
  follow_chain(query);
  pick_authority();
  if (keep_unrelated) {
    picked_.clear();
    for (RecordSet& set : sets) picked_.push_back(&set);
  } else {
    pick_addresses();
  }
}

void Scrubber::follow_chain(const Query& query) {
  chain_.assign(1, query.name());
  while (chain_.size() <= kMaxAliases) {
    const Bytes name = chain_.back();
    for (RecordSet& set : sets_) {
      const bool redirects = set.type == Type::dname && set.owner.size() < name.size() && is_within(name, set.owner);
      if (set.section == Section::answer && redirects) pick(set);
    }
    for (RecordSet& set : sets_) {
      const bool asked = set.type == query.type || query.type == Type::any;
      if (set.section != Section::answer || !asked || !same_name(set.owner, name)) continue;
      pick(set);
      answered_ = true;
    }
    RecordSet* alias = answered_ ? nullptr : find(Section::answer, Type::cname, name);
    if (alias == nullptr || is_picked(*alias)) return;
    pick(*alias);
    chain_.push_back(alias->data[0]);
  }
}

void Scrubber::pick_authority() {
  for (const RecordSet& set : sets_) {
    const bool is_soa = set.section == Section::authority && set.type == Type::soa;
    if (is_soa && soa_ == nullptr && is_within(chain_.back(), set.owner)) soa_ = &set;
  }
  for (RecordSet& set : sets_) {
    if (set.section != Section::authority) continue;
    const bool delegates = (set.type == Type::ns || set.type == Type::ds) && is_above_chain(set.owner);
    if (&set == soa_ || delegates || is_proof_for_chain(set)) pick(set);
  }
}

bool Scrubber::is_proof_for_chain(const RecordSet& set) const noexcept {
  if (set.type != Type::nsec && set.type != Type::nsec3) return false;
  const RecordSet* signatures = find(Section::authority, Type::rrsig, set.owner, set.type);
  if (signatures == nullptr) return soa_ != nullptr && is_within(set.owner, soa_->owner);
  return std::ranges::any_of(signatures->data, [&](Bytes signature) {
    const Bytes signer = first_name_in(Type::rrsig, signature);
    return is_within(set.owner, signer) && is_above_chain(signer);
  });
}

void Scrubber::pick_addresses() {
  hosts_.clear();
  const auto note_hosts = [&](const RecordSet& set) {
    if (!names_a_host(set.type)) return;
    for (const Bytes data : set.data) {
      const Bytes host = first_name_in(set.type, data);
      hosts_.push_back(host.size() == 1 ? set.owner : host);  // In SVCB, "." stands for the owner.
    }
  };
  for (const RecordSet* set : picked_) note_hosts(*set);
  for (RecordSet& set : sets_) {
    // NAPTR records lead to SRV records, and an SVCB alias leads to other SVCB records. Those in turn lead to
    // addresses.
    const bool leads_on = set.type == Type::srv || set.type == Type::svcb || set.type == Type::https;
    if (set.section != Section::additional || (address_bytes(set.type) == 0 && !leads_on)) continue;
    if (std::ranges::none_of(hosts_, [&](Bytes host) { return same_name(host, set.owner); })) continue;
    pick(set);
    note_hosts(set);
  }
}

void Scrubber::pick(RecordSet& set) {
  if (is_picked(set)) return;
  is_picked_[&set - sets_.data()] = true;
  picked_.push_back(&set);
  if (set.type == Type::rrsig) return;
  if (RecordSet* signatures = find(set.section, Type::rrsig, set.owner, set.type)) pick(*signatures);
}

RecordSet* Scrubber::find(Section section, Type type, Bytes owner, Type covered) const noexcept {
  const auto found = std::ranges::find_if(sets_, [&](const RecordSet& set) {
    return set.section == section && set.type == type && set.covered == covered && same_name(set.owner, owner);
  });
  return found != sets_.end() ? &*found : nullptr;
}

bool Scrubber::is_above_chain(Bytes zone) const noexcept {
  return std::ranges::any_of(chain_, [&](Bytes name) { return is_within(name, zone); });
}

}  // namespace larder::dns
