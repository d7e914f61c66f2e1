#include "server/store/store.hpp"

namespace larder::server {

using arena::Counter;

Store::Store(const arena::Arena& arena, Recovered recovered, Time now)
    : arena_(arena),
      damage_(recovered.damage),
      segments_(arena_, std::move(recovered.segments)),
      index_(arena_, segments_, std::move(recovered.shards)),
      endings_(std::move(recovered.endings)) {
  count(Counter::damaged, damage_.lost_entries);
  advance(now);
}

bool Store::put(const arena::EntryFields& fields, Time now) {
  if (!fields.within_limits()) return false;
  scratch_.resize(std::max(scratch_.size(), arena::entry_size(fields) + arena::kLongHeaderBytes));
  arena::write_entry(fields, scratch_.data());
  return put(arena::Entry(scratch_.data()), arena_.hash(fields.key), IfPresent::replace, now);
}

bool Store::put(const arena::Entry& entry, KeyHash hash, IfPresent if_present, Time now) {
  if (entry.discard_at() <= now || entry.size() > arena_.geometry().segment_capacity()) {
    count(Counter::refused_inserts);
    return false;
  }
  // Make room before looking for the key, since making room may move or evict its entry.
  make_room(now);
  if (const std::uint32_t shard = arena_.shard_of(hash); index_.is_full(shard) && index_.grow(shard, now))
    make_room(now);

  const SlotRef ref = find(entry.key(), hash);
  const std::optional<arena::Entry> old = ref ? entry_at(arena_, ref.offset()) : std::nullopt;
  if (old && if_present == IfPresent::keep && old->discard_at() > now) return true;

  const auto [is_main, heat] = place(entry, hash, ref);
  const Offset offset = append(is_main ? SegmentState::main : SegmentState::probation, entry, heat, now);
  if (old) {
    replace(ref, *old, offset);
    count(Counter::replacements);
  } else if (index_.link(hash, offset)) {
    segments_.add_entry(offset, *entry_at(arena_, offset));
    endings_.add(entry.key());
  } else {
    count(Counter::refused_inserts);
    return false;
  }
  count(Counter::inserts);
  return true;
}

QueueBalance::Placement Store::place(const arena::Entry& entry, KeyHash hash, SlotRef replaced) noexcept {
  arena::Heat heat = entry.heat();
  if (replaced) {
    heat = std::max(heat, entry_at(arena_, replaced.offset())->heat());
    if (is_in_main(replaced.offset())) return {true, heat};
  } else if (const std::optional<Ghost> ghost = ghosts_.take(hash); ghost && heat == 0) {
    return balance_.readmit(*ghost, entries(), main_share());
  }
  return {heat != 0 && heat >= balance_.promotion_heat(main_share()), heat};
}

double Store::main_share() const noexcept {
  const std::size_t room = segments_.entry_room() - std::min(segments_.entry_room(), kSpareSegments - 1);
  return static_cast<double>(segments_.queue(SegmentState::main).size()) / static_cast<double>(std::max(room, 1UL));
}

std::size_t Store::capacity_bytes() const noexcept {
  const std::size_t segments = segments_.pool_size() - segments_.queue(SegmentState::tables).size() - kSpareSegments;
  return (segments - 1) * arena_.geometry().segment_capacity();  // The open segments are half full on average.
}

bool Store::erase(Bytes key, KeyHash hash) noexcept {
  const SlotRef ref = find(key, hash);
  if (ref) unlink(hash, ref, *entry_at(arena_, ref.offset()), Counter::purged);
  return static_cast<bool>(ref);
}

void Store::record_hit(KeyHash hash, Offset offset, arena::Heat level) noexcept {
  const std::optional<arena::Entry> entry = find(hash, offset) ? entry_at(arena_, offset) : std::nullopt;
  if (entry) raise_heat(offset, *entry, level);
}

void Store::record_miss(KeyHash hash, arena::Heat level, Time now) noexcept {
  Counter cause = Counter::misses_never_seen;
  if (const SlotRef ref = find(hash)) {
    // A fresh entry means that another client's answer has overtaken this report.
    if (const arena::Entry entry = *entry_at(arena_, ref.offset()); expiry_of(entry) <= now) {
      cause = Counter::misses_expired;
      raise_heat(ref.offset(), entry, level);
    }
  } else if (const std::optional<Ghost> ghost = ghosts_.find(hash)) {
    cause = ghost->had_expired ? Counter::misses_expired : Counter::misses_evicted;
  }
  count(cause);
}

// The heat may have risen since the reader drew its random level. Comparing with the current heat keeps the chance of a
// step at one in 2^heat.
void Store::raise_heat(Offset offset, const arena::Entry& entry, arena::Heat level) noexcept {
  if (entry.heat() > level || entry.heat() == arena::kMaxHeat) return;
  segments_.note_hit(offset, entry);
  set_heat(offset, entry.heat() + 1);
}

arena::Heat Store::cool(KeyHash hash, arena::Heat steps) noexcept {
  const SlotRef ref = find(hash);
  if (!ref) return 0;
  arena::Heat heat = entry_at(arena_, ref.offset())->heat();
  if (is_in_main(ref.offset())) set_heat(ref.offset(), heat -= std::min(heat, steps));
  return heat;
}

std::uint64_t Store::erase_range(std::uint32_t shard, const arena::KeyRange& range, Time now) noexcept {
  std::uint64_t erased = 0;
  for_each(shard, [&](const arena::Entry& entry) {
    if (range.contains(entry.key()) && erase(entry.key(), arena_.hash(entry.key())) && entry.discard_at() > now)
      ++erased;
  });
  return erased;
}

SlotRef Store::find(Bytes key, KeyHash hash) const noexcept {
  return index_.buckets(hash).find(hash, [&](Offset offset) {
    const std::optional<arena::Entry> entry = entry_at(arena_, offset);
    return entry && same_bytes(entry->key(), key);
  });
}

SlotRef Store::find(KeyHash hash) const noexcept {
  return index_.buckets(hash).find(hash, [&](Offset offset) {
    const std::optional<arena::Entry> entry = entry_at(arena_, offset);
    return entry && arena_.hash(entry->key()).bits == hash.bits;
  });
}

Offset Store::append(SegmentState state, const arena::Entry& entry, arena::Heat heat, Time now) noexcept {
  const Offset offset = arena_.offset_at(segments_.append(state, entry.bytes(), now));
  if (heat != entry.heat()) set_heat(offset, heat);
  return offset;
}

void Store::replace(SlotRef ref, const arena::Entry& old_entry, Offset offset) noexcept {
  segments_.remove_entry(ref.offset(), old_entry);
  ref.commit(offset);
  segments_.add_entry(offset, *entry_at(arena_, offset));
}

void Store::unlink(KeyHash hash, SlotRef ref, const arena::Entry& entry, Counter reason) noexcept {
  segments_.remove_entry(ref.offset(), entry);
  index_.unlink(hash, ref);
  endings_.remove(entry.key());
  count(reason);
}

void Store::set_heat(Offset offset, arena::Heat heat) const noexcept {
  auto& first = *reinterpret_cast<std::atomic<std::uint8_t>*>(arena_.at(arena_.position_of(offset)));
  const unsigned other_bits = first.load(std::memory_order_relaxed) & ~unsigned{arena::EntryHeader::kHeatMask};
  first.store(static_cast<std::uint8_t>(other_bits | heat), std::memory_order_relaxed);
}

}  // namespace larder::server
