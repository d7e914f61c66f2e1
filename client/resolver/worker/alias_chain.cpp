#include "client/resolver/worker/alias_chain.hpp"

#include <algorithm>

#include "client/lib/dns/name.hpp"

namespace larder::resolver {
namespace {

bool is_proof(const dns::RecordSet& set) noexcept {
  const dns::Type type = set.type == dns::Type::rrsig ? set.covered : set.type;
  return set.section == dns::Section::authority && (type == dns::Type::nsec || type == dns::Type::nsec3);
}

// The signature of a record that comes from a wildcard counts fewer labels than its owner (RFC 4034 section 3.1.3).
bool signs_a_wildcard(const dns::RecordSet& set) noexcept {
  constexpr std::size_t kLabelCountAt = 3;
  return set.type == dns::Type::rrsig &&
         set.data[0][kLabelCountAt] < dns::Query::about(set.owner, set.type).label_count;
}

}  // namespace

bool LegJoiner::add_leg(AliasChain& chain, const dns::Query& leg, Bytes reply, Bytes target, Time now) {
  if (!parse(leg, reply)) return false;
  const auto keep = [&](const dns::RecordSet& set) {
    for (const Bytes data : set.data) {
      chain.records.push_back(
          {set.section, set.type, now + set.ttl, std::string(as_text(set.owner)), std::string(as_text(data))});
    }
  };
  const auto is_target = [&](Bytes name) { return dns::same_name(name, target); };
  bool has_reached_target = false;
  bool needs_proofs = false;
  // Each set is followed by its signatures.
  for (const dns::RecordSet& set : message_.sets()) {
    if (set.section != dns::Section::answer || (has_reached_target && set.type != dns::Type::rrsig)) break;
    keep(set);
    needs_proofs = needs_proofs || signs_a_wildcard(set);
    if (set.type == dns::Type::cname) has_reached_target = std::ranges::any_of(set.data, is_target);
  }
  // Other proofs would deny the target, which the next leg may well find.
  for (const dns::RecordSet& set : message_.sets()) {
    if (needs_proofs && is_proof(set)) keep(set);
  }
  chain.scope = std::max(chain.scope, scope());
  ++chain.legs;
  return true;
}

std::size_t LegJoiner::join(const AliasChain& chain, const dns::Query& leg, Bytes reply, Time now,
                            dns::ReplyOptions options, MutableBytes out) {
  if (!parse(leg, reply)) return 0;
  dns::Answer answer{.rcode = static_cast<dns::Rcode>(reply[3] & dns::flag::kRcode), .errors = message_.edns().errors};
  const bool has_failed = answer.rcode != dns::Rcode::noerror && answer.rcode != dns::Rcode::nxdomain;
  if (!has_failed && !pack(chain, now, answer)) return 0;
  if (options.scope) options.scope = std::max(chain.scope, scope());
  // The TTLs have been counted down already, so the answer is taken to be stored and served at time 0.
  return dns::write_reply(chain.query, answer, 0, options, out);
}

bool LegJoiner::parse(const dns::Query& leg, Bytes reply) {
  return message_.parse(reply, dns::kHeaderBytes + leg.question_bytes()) == dns::Message::Fault::none;
}

std::uint8_t LegJoiner::scope() const noexcept { return message_.edns().subnet ? message_.edns().subnet->scope : 0; }

// Gives `answer` the chain's records, and in each section those of the last leg after them.
bool LegJoiner::pack(const AliasChain& chain, Time now, dns::Answer& answer) {
  chain_data_.resize(chain.records.size());
  chain_sets_.resize(chain.records.size());
  for (std::size_t i = 0; i < chain.records.size(); ++i) {
    const AliasChain::Record& record = chain.records[i];
    chain_data_[i] = text_bytes(record.data);
    const Seconds ttl = record.expires_at - std::min(now, record.expires_at);
    chain_sets_[i] = {record.section, record.type, {}, ttl, text_bytes(record.owner), {&chain_data_[i], 1}};
  }
  sets_.clear();
  for (const dns::Section section : {dns::Section::answer, dns::Section::authority, dns::Section::additional}) {
    for (const std::span<dns::RecordSet> part : {std::span(chain_sets_), message_.sets()}) {
      for (dns::RecordSet& set : part) {
        if (set.section == section) sets_.push_back(&set);
      }
    }
  }

  answer.authority_optional = std::ranges::none_of(sets_, [](const dns::RecordSet* set) {
    return set->section == dns::Section::authority && set->type != dns::Type::ns;
  });
  const std::uint8_t* const end = writer_.write(chain.query, sets_, answer.ttl, packed_.get());
  if (end != nullptr) answer.records = {packed_.get(), end};
  return end != nullptr;
}

}  // namespace larder::resolver
