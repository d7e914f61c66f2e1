#include "server/store/index_writer.hpp"

#include <cmath>
#include <utility>

namespace larder::server {
namespace {

constexpr std::uint32_t kShrinkBelowLoadPercent = 60;

std::uint32_t buckets_for(double entries) noexcept {
  return static_cast<std::uint32_t>(std::ceil(entries * IndexWriter::kBytesPerEntry / sizeof(arena::Bucket)));
}

}  // namespace

IndexWriter::IndexWriter(const arena::Arena& arena, Segments& segments, std::vector<Shard> shards)
    : arena_(arena), segments_(segments), shards_(std::move(shards)) {}

// Returns how many buckets a shard would need if the arena filled up with entries of today's average size.
std::uint32_t IndexWriter::buckets_when_arena_is_full() const noexcept {
  if (segments_.entries() == 0) return UINT32_MAX;
  const double entry_bytes = static_cast<double>(segments_.entry_bytes()) / static_cast<double>(segments_.entries());
  const auto pool_bytes = static_cast<double>(segments_.pool_size() * arena_.geometry().segment_capacity());
  return buckets_for(pool_bytes / (entry_bytes + kBytesPerEntry) / static_cast<double>(shards_.size()));
}

bool IndexWriter::grow(std::uint32_t shard, Time now) {
  const auto most = static_cast<std::uint32_t>(arena_.geometry().segment_bytes() / 2 / sizeof(arena::Bucket));
  const std::uint32_t count = shards_[shard].pointer.bucket_count();
  if (count >= most) return false;
  // Doubling is cheap, and wastes nothing up to the size that the shard will need anyway. Past that size, buckets take
  // room from entries, so the shard grows in small steps.
  const std::uint32_t small_step = count + count / 12 + 1;
  rebuild(shard, std::min(std::max(std::min(buckets_when_arena_is_full(), 2 * count), small_step), most), now);
  return true;
}

bool IndexWriter::shrink_one(Time now) {
  for (std::size_t tried = 0; tried < shards_.size(); ++tried) {
    next_to_shrink_ = static_cast<std::uint32_t>((next_to_shrink_ + 1) % shards_.size());
    const Shard& shard = shards_[next_to_shrink_];
    const std::uint32_t count = shard.pointer.bucket_count();
    const std::uint32_t wanted = buckets_for(shard.entries * 1.05) + 1;
    if (shard.entries * 100 < count * arena::kSlotsPerBucket * kShrinkBelowLoadPercent && wanted < count) {
      rebuild(next_to_shrink_, wanted, now);
      return true;
    }
  }
  return false;
}

void IndexWriter::rebuild(std::uint32_t shard, std::uint32_t bucket_count, Time now) {
  keys_.clear();
  buckets(shard).for_each(arena_, [&](arena::Bucket&, unsigned, Offset offset) {
    if (const std::optional<arena::Entry> entry = entry_at(arena_, offset))
      keys_.push_back({arena_.hash(entry->key()), offset});
  });
  for (;; ++bucket_count) {
    std::vector<arena::Bucket> copy(1 + bucket_count);  // The first element leaves room for the label.
    const Buckets fresh({&copy[1], bucket_count});
    if (!std::ranges::all_of(keys_, [&](const IndexedKey& key) { return fresh.link(key.hash, key.offset); })) continue;
    shards_[shard].entries = static_cast<std::uint32_t>(keys_.size());
    install(shard, {reinterpret_cast<const std::uint8_t*>(copy.data()), shard_bytes(bucket_count)}, now);
    return;
  }
}

void IndexWriter::evacuate(SegmentId segment, bool keep, Time now) {
  for (std::uint32_t shard = 0; shard < shards_.size(); ++shard) {
    const arena::ShardPointer pointer = shards_[shard].pointer;
    if (arena_.geometry().segment_at(pointer.position()) != segment) continue;
    const Bytes bytes(arena_.at(pointer.position() - sizeof(arena::ShardLabel)), shard_bytes(pointer.bucket_count()));
    if (keep && segments_.can_append(SegmentState::index, bytes.size())) {
      install(shard, bytes, now);
    } else {
      swap_pointer(shard, arena::ShardPointer::unallocated());
      shards_[shard].entries = 0;
    }
  }
}

void IndexWriter::install(std::uint32_t shard, Bytes label_and_buckets, Time now) {
  const std::size_t position =
      segments_.append(SegmentState::index, label_and_buckets, now) + sizeof(arena::ShardLabel);
  const auto bucket_count = static_cast<std::uint32_t>(label_and_buckets.size() / sizeof(arena::Bucket) - 1);
  const auto pointer = arena::ShardPointer::at(position, bucket_count, shards_[shard].pointer.epoch() + 1);
  write_label(arena_, shard, pointer);
  swap_pointer(shard, pointer);
  segments_.add_shard(pointer);
}

void IndexWriter::swap_pointer(std::uint32_t shard, arena::ShardPointer pointer) noexcept {
  const arena::ShardPointer old_pointer = std::exchange(shards_[shard].pointer, pointer);
  arena_.shard_table(shard).store(pointer.word, std::memory_order_release);
  // Pairs with the fence in still_at(): a reader that sees the old buckets overwritten sees the new pointer too.
  std::atomic_thread_fence(std::memory_order_release);
  if (old_pointer == arena::ShardPointer::unallocated()) return;
  arena_.label(old_pointer).checksum.store(0, std::memory_order_release);
  segments_.remove_shard(old_pointer);
}

}  // namespace larder::server
