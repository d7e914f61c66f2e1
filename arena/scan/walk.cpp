#include "arena/scan/walk.hpp"

namespace larder::arena {

Walker::Walker(const Arena& arena) : arena_(arena), buffer_(std::make_unique_for_overwrite<EntryBuffer>()) {}

std::span<const Walker::Visit> Walker::read(std::uint32_t shard) {
  // A retry happens only if the server moves this same shard again, which is rare.
  do {
    pointer_ = arena_.shard_pointer(shard);
    copy_shard();
  } while (!still_at(arena_, shard, pointer_));

  bytes_.resize(bytes_.size() + EntryBuffer::kSlackBytes);
  visits_.clear();
  for (const Copied& copied : copied_) {
    visits_.push_back({Entry(&bytes_[copied.start]), copied.offset, copied.bucket, copied.slot});
  }
  return visits_;
}

void Walker::copy_shard() {
  constexpr std::uint32_t kBucketsAhead = 2;
  bytes_.clear();
  copied_.clear();
  damaged_slots_ = 0;
  const std::span<const Bucket> buckets = arena_.buckets(pointer_);
  for (std::uint32_t number = 0; number < buckets.size(); ++number) {
    const Bucket& ahead = buckets[std::min<std::size_t>(number + kBucketsAhead, buckets.size() - 1)];
    for (std::uint32_t slot = 0; slot < kSlotsPerBucket; ++slot) {
      prefetch_entry_at(arena_, ahead.slots[slot].load(std::memory_order_relaxed));
      copy_slot(buckets[number], number, slot);
    }
  }
}

void Walker::copy_slot(const Bucket& bucket, std::uint32_t bucket_number, std::uint32_t slot) {
  Copy copy = Copy::moved;
  while (copy == Copy::moved) copy = copy_entry(arena_, bucket.slots[slot], *buffer_);
  if (copy == Copy::empty) return;
  const Entry entry = buffer_->entry();
  if (copy == Copy::damaged || !entry.fields().within_limits()) {
    ++damaged_slots_;
    return;
  }
  copied_.push_back({bytes_.size(), buffer_->offset(), bucket_number, slot});
  bytes_.insert(bytes_.end(), entry.bytes().data(), entry.bytes().data() + entry.size());
}

}  // namespace larder::arena
