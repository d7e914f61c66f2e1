#include "client/resolver/local/name_rules.hpp"

#include <algorithm>
#include <array>

#include "arena/support/base/hash.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

// From the top, a packed rule has 56 bits of hash, 3 of form, 3 of action and 2 of scope.
constexpr unsigned kHashShift = 8;
constexpr unsigned kFormShift = 5;
constexpr unsigned kActionShift = 2;

Action action_of(PackedRule rule) noexcept { return static_cast<Action>(rule >> kActionShift & 7); }
Scope scope_of(PackedRule rule) noexcept { return static_cast<Scope>(rule & 3); }

}  // namespace

PackedRule pack_rule(Bytes name, Rule rule, std::uint64_t seed) noexcept {
  return hash_bytes(name, seed) >> kHashShift << kHashShift | static_cast<PackedRule>(rule.form) << kFormShift |
         static_cast<PackedRule>(rule.action) << kActionShift | static_cast<PackedRule>(rule.scope);
}

RuleTable::RuleTable(const std::deque<PackedRule>& rules) {
  if (rules.empty()) return;
  // A third of the slots stay empty, so every probe ends soon.
  const std::size_t slot_count = rules.size() * 3 / 2 + 1;
  program::MemoryGuard::claim(slot_count * sizeof(PackedRule));
  slots_ = SharedArray<PackedRule>(slot_count);
  for (const PackedRule rule : rules) {
    std::size_t slot = home_of(rule);
    while (slots_[slot] != 0 && slots_[slot] != rule) slot = after(slot);
    if (std::exchange(slots_[slot], rule) == 0) ++size_;
  }
  slots_.make_read_only();
}

template <typename Visitor>
void RuleTable::for_each_of_name(PackedRule like, const Visitor& visitor) const noexcept {
  if (size_ == 0) return;
  for (std::size_t slot = home_of(like); slots_[slot] != 0; slot = after(slot)) {
    if ((slots_[slot] ^ like) >> kHashShift == 0) visitor(slots_[slot]);
  }
}

std::size_t RuleTable::home_of(PackedRule rule) const noexcept {
  return scale_to(static_cast<std::uint32_t>(rule >> 32), static_cast<std::uint32_t>(slots_.size()));
}

template <typename Visitor>
void NameRules::for_each_in_force(PackedRule like, const Visitor& visitor) const noexcept {
  for (const RuleTable* table : tables_) {
    table->for_each_of_name(like, [&](const PackedRule& rule) {
      if (!std::ranges::binary_search(cancelled_, rule)) visitor(rule);
    });
  }
}

NameRules::NameRules(std::vector<const RuleTable*> tables, std::vector<PackedRule> cancelled, std::uint64_t seed)
    : tables_(std::move(tables)), cancelled_(std::move(cancelled)), seed_(seed) {
  std::ranges::sort(cancelled_);
  std::size_t count = 0;
  for (const RuleTable* table : tables_) count += table->size();
  filter_ = BloomFilter(count);
  for (const RuleTable* table : tables_) {
    for (const PackedRule& slot : table->slots()) {
      if (slot == 0) continue;
      filter_.add(slot);
      if (is_first_block_of_its_name(slot)) ++blocked_names_;
    }
  }
}

bool NameRules::is_first_block_of_its_name(const PackedRule& slot) const noexcept {
  const PackedRule* first = nullptr;
  for_each_in_force(slot, [&](const PackedRule& rule) {
    if (first == nullptr && is_block(action_of(rule))) first = &rule;
  });
  return first == &slot;
}

void NameRules::match(Bytes name, Winner& winner) const noexcept {
  // All hashes come first, so that the filter's cache misses overlap.
  std::array<std::uint64_t, dns::kMaxNameBytes / 2> hashes;
  std::size_t labels = 0;
  for (Bytes suffix = name; suffix.size() > 1; suffix = parent_of(suffix)) {
    hashes[labels] = hash_bytes(suffix, seed_);
    filter_.prefetch(hashes[labels++]);
  }
  for (std::size_t depth = 0; depth < labels; ++depth) {
    if (!filter_.may_have(hashes[depth])) continue;
    for_each_in_force(hashes[depth], [&](const PackedRule& rule) {
      const bool is_subtree = scope_of(rule) == Scope::subtree;
      if (!is_subtree && scope_of(rule) != (depth == 0 ? Scope::exact : Scope::below)) return;
      winner.offer(action_of(rule), 2 * (labels - depth) + (is_subtree ? 0 : 1),
                   {.packed_rule = &rule, .labels_below = depth, .scope = scope_of(rule)});
    });
  }
}

}  // namespace larder::resolver
