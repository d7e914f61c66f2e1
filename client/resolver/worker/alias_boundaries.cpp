#include "client/resolver/worker/alias_boundaries.hpp"

namespace larder::resolver {
namespace {

// Reads the targets of the aliases that start a reply's answer section.
class AliasTargets {
 public:
  AliasTargets(const dns::Query& query, Bytes reply) noexcept
      : reply_(reply), position_(dns::kHeaderBytes + query.question_bytes()), records_left_(dns::read16(&reply[6])) {}

  // Returns an empty name after the last. A name is valid until the next call.
  Bytes next() noexcept {
    while (records_left_ > 0 && skip_owner()) {
      --records_left_;
      const auto type = static_cast<dns::Type>(dns::read16(&reply_[position_]));
      std::size_t data = position_ + dns::kRecordFixedBytes;
      position_ = data + dns::read16(&reply_[data - 2]);
      if (type == dns::Type::cname) return {target_.data(), dns::expand_name(reply_, data, target_.data())};
      if (type != dns::Type::dname && type != dns::Type::rrsig) break;
    }
    return {};
  }

 private:
  // Returns false if the reply ends before the record's data begins.
  bool skip_owner() noexcept {
    while (position_ < reply_.size()) {
      const std::size_t length = reply_[position_];
      position_ += length > dns::kMaxLabelBytes ? 2 : length + 1;
      if (length == 0 || length > dns::kMaxLabelBytes) break;
    }
    return position_ + dns::kRecordFixedBytes <= reply_.size();
  }

  Bytes reply_;
  std::size_t position_;
  unsigned records_left_;
  std::array<std::uint8_t, dns::kMaxNameBytes> target_;
};

}  // namespace

dns::Query Crossing::next_leg(const dns::Query& query) const noexcept {
  dns::Query leg = dns::Query::about(target.bytes(), query.type);
  leg.flags = query.flags;
  leg.has_edns = query.has_edns;
  leg.dnssec_ok = query.dnssec_ok;
  leg.subnet = query.subnet;
  return leg;
}

std::optional<Crossing> AliasBoundaries::search(const dns::Query& query, Bytes reply, bool is_allowed) const noexcept {
  // Few chains cross, so the query's own name is looked up again only for those that seem to.
  const auto is_excepted = [&] {
    return is_allowed || setup_.block_list.find(LowerName(query.name())) == Listing::allowed;
  };
  AliasTargets targets(query, reply);
  for (Bytes target = targets.next(); !target.empty(); target = targets.next()) {
    const LowerName name(target);
    const bool is_in_hosts = setup_.hosts.find(name) != nullptr;
    if (!is_in_hosts && !is_allowed) {
      const Listing listing = setup_.block_list.find(name);
      if (listing == Listing::blocked && !is_excepted()) return Crossing{.target = name, .is_blocked = true};
      is_allowed = listing != Listing::unlisted;
    }
    // A query for the alias itself is not for what lies behind it (RFC 1034 section 4.3.2).
    if (query.type == dns::Type::cname) break;
    if (is_in_hosts || is_in_another_zone(query, target)) {
      return Crossing{.target = name, .is_allowed = is_excepted()};
    }
  }
  return std::nullopt;
}

// If no upstream serves the target, the answer that came with the alias is the best that there is.
bool AliasBoundaries::is_in_another_zone(const dns::Query& query, Bytes target) const noexcept {
  if (!has_zones_) return false;
  const Route* const route = setup_.routes.find(dns::Query::about(target, query.type));
  return route != nullptr && !route->targets.empty() && route != setup_.routes.find(query);
}

}  // namespace larder::resolver
