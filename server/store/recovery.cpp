#include "server/store/recovery.hpp"

#include <map>

namespace larder::server {
namespace {

using arena::ShardPointer;

class Recovery {
 public:
  Recovery(const arena::Arena& arena, Time now) : arena_(arena), geometry_(arena.geometry()), now_(now) {
    result_.segments.resize(geometry_.segment_count);
    result_.shards.resize(geometry_.shard_count());
    for (SegmentId id = 0; id < geometry_.first_segment; ++id) result_.segments[id].state = SegmentState::tables;
  }

  Recovered run() {
    repair_header();
    find_shards();
    for (std::uint32_t shard = 0; shard < geometry_.shard_count(); ++shard) check_shard(shard);
    count_vanished_entries();
    return std::move(result_);
  }

 private:
  void repair_header() noexcept {
    for (arena::Superblock* copy : {&arena_.header().superblock, &arena_.spare_superblock()}) {
      if (same_bytes(object_bytes(*copy), object_bytes(arena_.superblock()))) continue;
      *copy = arena_.superblock();
      result_.damage.repaired_header = true;
    }
    // The file still has the arena's name, so no successor was published.
    arena_.header().retired.store(0, std::memory_order_release);
  }

  void find_shards() {
    std::vector<ShardPointer> labelled;
    for (std::uint32_t shard = 0; shard < geometry_.shard_count(); ++shard) {
      ShardPointer pointer = arena_.shard_pointer(shard);
      if (pointer == ShardPointer::unallocated()) continue;
      if (!arena_.is_labelled(shard, pointer) || !is_vacant(pointer)) {
        if (labelled.empty()) labelled = search_for_labels();
        if (labelled[shard] != ShardPointer::unallocated() || !holds_keys_of(shard, pointer)) pointer = labelled[shard];
        if (pointer != ShardPointer::unallocated() && !is_vacant(pointer)) pointer = ShardPointer::unallocated();
        if (pointer != ShardPointer::unallocated()) write_label(arena_, shard, pointer);
        arena_.shard_table(shard).store(pointer.word, std::memory_order_release);
        ++result_.damage.repaired_shards;
      }
      result_.shards[shard].pointer = pointer;
      if (pointer == ShardPointer::unallocated()) continue;
      const std::size_t start = pointer.position() - sizeof(arena::ShardLabel);
      claim(start, shard_bytes(pointer.bucket_count()), SegmentState::index);
      shard_starts_[start + shard_bytes(pointer.bucket_count())] = start;
    }
  }

  // Returns whether these buckets overlap none of the shards that were found so far.
  [[nodiscard]] bool is_vacant(ShardPointer pointer) const {
    const std::size_t start = pointer.position() - sizeof(arena::ShardLabel);
    const auto next = shard_starts_.upper_bound(start);
    return next == shard_starts_.end() || next->second >= start + shard_bytes(pointer.bucket_count());
  }

  // Returns each shard's pointer according to the labels. It reads the whole pool, so it runs only after damage.
  [[nodiscard]] std::vector<ShardPointer> search_for_labels() const {
    std::vector<ShardPointer> pointers(geometry_.shard_count(), ShardPointer::unallocated());
    const std::size_t end = geometry_.arena_bytes;
    for (std::size_t at = geometry_.start_of(geometry_.first_segment); at < end; at += sizeof(arena::ShardLabel)) {
      const auto& label = *reinterpret_cast<const arena::ShardLabel*>(arena_.at(at));
      const ShardPointer pointer{label.pointer.load(std::memory_order_relaxed)};
      const std::uint32_t shard = label.shard.load(std::memory_order_relaxed);
      if (pointer.position() != at + sizeof label || shard >= pointers.size() || !arena_.is_labelled(shard, pointer))
        continue;
      // A server that died while it moved a shard left two labels.
      if (pointers[shard] == ShardPointer::unallocated() || pointer.epoch() > pointers[shard].epoch())
        pointers[shard] = pointer;
    }
    return pointers;
  }

  // Returns whether a pointer that no label confirms is right all the same. It is if most of the keys there belong to
  // this shard and lie in their first bucket.
  [[nodiscard]] bool holds_keys_of(std::uint32_t shard, ShardPointer pointer) const {
    const std::span<arena::Bucket> buckets = arena_.buckets(pointer);
    std::size_t at_home = 0;
    std::size_t elsewhere = 0;
    Buckets(buckets).for_each(arena_, [&](const arena::Bucket& bucket, unsigned, Offset offset) {
      const std::optional<arena::Entry> entry = entry_at(arena_, offset);
      if (!entry || !entry->intact()) return;
      const KeyHash hash = arena_.hash(entry->key());
      ++(arena_.shard_of(hash) == shard && Buckets(buckets).probe_of(hash, bucket) == 0U ? at_home : elsewhere);
    });
    return at_home > elsewhere;
  }

  // The hints are worked out afresh, since a crash leaves them too high and damage leaves them anything.
  void check_shard(std::uint32_t shard) {
    const std::span<arena::Bucket> buckets = arena_.buckets(result_.shards[shard].pointer);
    const auto count = static_cast<std::uint32_t>(buckets.size());
    hints_.assign(count, {});
    hashes_.resize(count);
    Buckets(buckets).for_each(arena_, [&](arena::Bucket& bucket, unsigned slot, Offset offset) {
      const std::optional<arena::Entry> entry = sound_entry_at(offset);
      const KeyHash hash = entry ? arena_.hash(entry->key()) : KeyHash{};
      const auto probe =
          entry && arena_.shard_of(hash) == shard ? Buckets(buckets).probe_of(hash, bucket) : std::nullopt;
      if (!probe || is_duplicate(hash)) {
        SlotRef{&bucket, slot}.commit(arena::kNoOffset);
        ++unlinked_;
        return;
      }
      set_tag(hints_[&bucket - buckets.data()], slot, hash.tag());
      hashes_[&bucket - buckets.data()][slot] = hash.bits;
      for (unsigned passed = 0; passed < *probe; ++passed)
        add_overflow(hints_[hash.bucket(passed, count)], hash.lane(), +1);
      ++result_.shards[shard].entries;
      result_.endings.add(entry->key());
      adopt(offset, *entry);
    });
    for (std::uint32_t number = 0; number < count; ++number) {
      const arena::BucketHints found = buckets[number].hints();
      if (found.low != hints_[number].low || found.high != hints_[number].high)
        store_hints(buckets[number], hints_[number]);
    }
  }

  // A second slot for one key would outlive a purge of the first.
  [[nodiscard]] bool is_duplicate(KeyHash hash) const noexcept {
    for (unsigned probe = 0; probe < arena::kMaxProbes; ++probe) {
      const std::uint32_t number = hash.bucket(probe, static_cast<std::uint32_t>(hints_.size()));
      for (unsigned slots = hints_[number].slots_tagged(hash.tag()); slots != 0; slots &= slots - 1) {
        if (hashes_[number][std::countr_zero(slots)] == hash.bits) return true;
      }
      if (hints_[number].overflow(hash.lane()) == 0) break;
    }
    return false;
  }

  [[nodiscard]] std::optional<arena::Entry> sound_entry_at(Offset offset) const noexcept {
    const std::optional<arena::Entry> entry = entry_at(arena_, offset);
    const bool sound = entry && result_.segments[arena_.segment_of(offset)].state != SegmentState::index &&
                       entry->fields().within_limits() && entry->intact();
    return sound ? entry : std::nullopt;
  }

  void adopt(Offset offset, const arena::Entry& entry) noexcept {
    const bool promoted = arena_.row(arena_.segment_of(offset)).state.load() == SegmentState::main;
    const std::uint32_t bytes = geometry_.footprint(entry.size());
    const SegmentState state = promoted ? SegmentState::main : SegmentState::probation;
    claim(arena_.position_of(offset), bytes, state).count_in(entry, bytes);
  }

  // Counts bytes as live in their segment. A segment with no live bytes stays free.
  Segment& claim(std::size_t position, std::uint32_t bytes, SegmentState state) noexcept {
    const SegmentId id = geometry_.segment_at(position);
    Segment& segment = result_.segments[id];
    if (segment.state == SegmentState::free) {
      const arena::SegmentRow& row = arena_.row(id);
      // The old fill mark is kept, since a reader may still be copying a dead entry that lies above every live one.
      const std::size_t unit = state == SegmentState::index ? sizeof(arena::Bucket) : geometry_.footprint(1);
      const std::size_t filled = std::min(round_up(row.filled_bytes.load(), unit), geometry_.segment_capacity());
      segment = make_segment(arena_, state, std::min<std::uint64_t>(row.serial.load(), INT64_MAX),
                             std::min(row.opened_at.load(), now_), now_);
      segment.filled_bytes = static_cast<std::uint32_t>(filled);
    }
    const auto end = static_cast<std::uint32_t>(position - geometry_.start_of(id) + bytes);
    segment.filled_bytes = std::max(segment.filled_bytes, end);
    segment.live_bytes = std::min(segment.live_bytes + bytes, segment.filled_bytes);
    return segment;
  }

  // Counts the lost entries from the segment table, since the index misleads: a wiped slot leaves no trace, and garbage
  // looks like more slots than there were. A row with impossible figures is damaged itself, and is skipped.
  void count_vanished_entries() noexcept {
    std::uint64_t vanished = 0;
    for (SegmentId id = geometry_.first_segment; id < geometry_.segment_count; ++id) {
      const arena::SegmentRow& row = arena_.row(id);
      const std::uint32_t counted = row.entries.load();
      const bool makes_sense =
          row.filled_bytes.load() <= geometry_.segment_capacity() && counted <= row.filled_bytes.load();
      if (makes_sense) vanished += counted - std::min(counted, result_.segments[id].entries);
    }
    result_.damage.lost_entries = vanished != 0 ? vanished : unlinked_;
  }

  const arena::Arena& arena_;
  const arena::Geometry& geometry_;
  Time now_;
  Recovered result_;
  std::map<std::size_t, std::size_t> shard_starts_;  // This maps the end of each shard to its start.
  // These describe the slots that have been checked so far in the current shard.
  std::vector<arena::BucketHints> hints_;
  std::vector<std::array<std::uint64_t, arena::kSlotsPerBucket>> hashes_;
  std::uint64_t unlinked_ = 0;
};

}  // namespace

Recovered recover(const arena::Arena& arena, Time now) { return Recovery(arena, now).run(); }

}  // namespace larder::server
