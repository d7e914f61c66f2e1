#include "client/common/purge/name_set.hpp"

#include "arena/key_ending.hpp"
#include "arena/support/base/hash.hpp"
#include "client/cachedb/format/unbound_entry.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::purge {
namespace {

constexpr std::size_t kFilterBitsPerTarget = 128;

std::vector<arena::KeyRange> ranges_of(std::span<const Target> targets) {
  std::vector<arena::KeyRange> ranges;
  for (const Target& target : targets) ranges.push_back(target.range());
  return ranges;
}

}  // namespace

std::string Target::labels() const { return dns::subtree_range(text_bytes(name)).begin; }

arena::KeyRange Target::range() const {
  return subtree ? dns::subtree_range(text_bytes(name)) : dns::name_range(text_bytes(name));
}

NameSet::NameSet(std::span<const Target> targets)
    : ranges_(ranges_of(targets)), filter_(std::bit_ceil(kFilterBitsPerTarget * (targets.size() + 8))) {
  for (const Target& target : targets) {
    const std::string& labels = labels_.emplace_back(target.labels());
    if (labels_.size() == 1) common_prefix_ = labels;
    common_prefix_.erase(std::ranges::mismatch(common_prefix_, labels).in1, common_prefix_.end());
    name_lengths_.set(labels.size());
    if (target.subtree) subtree_lengths_.set(labels.size());
    filter_[filter_bit(text_bytes(labels))] = true;
  }
}

bool NameSet::covers(const arena::Entry& entry) const noexcept {
  const Bytes name = entry.key()[0] == 0 ? dns::UnboundEntry::name_in(entry.fields()) : Bytes();
  return name.empty() ? covers_key(entry.key()) : covers_key(dns::Key(name, dns::Type::a).bytes());
}

bool NameSet::covers_key(Bytes key) const noexcept {
  if (!common_prefix_.empty() && !as_text(key).starts_with(common_prefix_)) return false;
  for (std::size_t size = 0; size < std::min(key.size(), name_lengths_.size()); size += 1U + key[size]) {
    const bool is_whole_name = !arena::is_component_length(key[size]);
    const bool may_match = is_whole_name ? name_lengths_[size] : subtree_lengths_[size];
    if (may_match && filter_[filter_bit(key.first(size))]) return ranges_.contains(key);
    if (is_whole_name) break;
  }
  return false;
}

std::size_t NameSet::filter_bit(Bytes labels) const noexcept { return hash_bytes(labels) & (filter_.size() - 1); }

}  // namespace larder::purge
