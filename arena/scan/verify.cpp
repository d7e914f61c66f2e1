#include "arena/scan/verify.hpp"

#include "arena/scan/walk.hpp"

namespace larder::arena {
namespace {

class Verifier {
 public:
  explicit Verifier(const Arena& arena)
      : arena_(arena),
        walker_(arena),
        buffer_(std::make_unique_for_overwrite<EntryBuffer>()),
        found_(arena.geometry().segment_count) {}

  Findings run() {
    check_superblock(arena_.header().superblock, "the header");
    check_superblock(arena_.spare_superblock(), "the header's spare copy");
    const std::vector<Row> rows = read_rows();
    for (std::uint32_t shard = 0; shard < arena_.geometry().shard_count(); ++shard) check_shard(shard);
    if (findings_.faults == 0 && read_rows() == rows) check_counts(rows);
    return findings_;
  }

 private:
  struct Row {
    std::uint64_t serial;
    std::uint32_t filled_bytes;
    std::uint32_t live_bytes;
    std::uint32_t entries;

    bool operator==(const Row&) const = default;
  };

  void report(const std::string& line, std::uint64_t count = 1) {
    findings_.faults += count;
    if (findings_.examples.size() < Findings::kMaxExamples) findings_.examples.push_back(line);
  }

  void check_superblock(const Superblock& copy, const std::string& what) {
    if (!same_bytes(object_bytes(copy), object_bytes(arena_.superblock()))) report(what + " is damaged");
  }

  void check_shard(std::uint32_t shard) {
    const std::span<const Walker::Visit> visits = walker_.read(shard);
    const ShardPointer pointer = walker_.pointer();
    const std::string where = "index shard " + std::to_string(shard);
    if (pointer != ShardPointer::unallocated() && !arena_.is_labelled(shard, pointer) &&
        still_at(arena_, shard, pointer)) {
      report(where + " is not where the shard table says");
      return;
    }
    if (const std::size_t count = walker_.damaged_slots(); count != 0) {
      report(where + " has " + std::to_string(count) + " slots that name no entry", count);
    }
    for (const Walker::Visit& visit : visits) {
      const SegmentId segment = arena_.segment_of(visit.offset);
      const char* fault = fault_of(visit);
      // On a live arena, the entry may simply have gone since it was copied.
      const Slot& slot = arena_.buckets(pointer)[visit.bucket].slots[visit.slot];
      if (fault != nullptr && slot.load(std::memory_order_acquire) == visit.offset &&
          still_at(arena_, shard, pointer)) {
        report("the entry at byte " + std::to_string(arena_.position_of(visit.offset)) + ", in segment " +
               std::to_string(segment) + ", " + fault);
      } else {
        ++findings_.entries;
        ++found_[segment];
      }
    }
  }

  const char* fault_of(const Walker::Visit& visit) {
    if (!visit.entry.intact()) return "fails its checksum";
    if (!find(arena_, visit.entry.key(), arena_.hash(visit.entry.key()), *buffer_)) return "cannot be found by its key";
    if (buffer_->offset() != visit.offset) return "has the same key as another";

    const SegmentId segment = arena_.segment_of(visit.offset);
    const SegmentRow& row = arena_.row(segment);
    const SegmentState state = row.state.load(std::memory_order_acquire);
    if (state != SegmentState::probation && state != SegmentState::main) return "is in a segment that holds no entries";
    const std::size_t end = arena_.position_of(visit.offset) - arena_.geometry().start_of(segment) + visit.entry.size();
    return end > row.filled_bytes.load(std::memory_order_acquire) ? "lies past the fill mark" : nullptr;
  }

  // If the rows are the same before and after the walk, no entry came, went or moved, except one that a stopped server
  // was in the middle of changing.
  [[nodiscard]] std::vector<Row> read_rows() const {
    std::vector<Row> rows;
    for (SegmentId segment = 0; segment < arena_.geometry().segment_count; ++segment) {
      const SegmentRow& row = arena_.row(segment);
      rows.push_back({row.serial.load(), row.filled_bytes.load(), row.live_bytes.load(), row.entries.load()});
    }
    return rows;
  }

  // A row counts an entry after it is published and until just before it is unlinked, so it never counts too many.
  void check_counts(const std::vector<Row>& rows) {
    for (SegmentId segment = 0; segment < found_.size(); ++segment) {
      const std::uint32_t counted = rows[segment].entries;
      if (counted <= found_[segment]) continue;
      report("segment " + std::to_string(segment) + " should hold " + std::to_string(counted) +
             " entries, and the index names " + std::to_string(found_[segment]));
    }
  }

  const Arena& arena_;
  Walker walker_;
  std::unique_ptr<EntryBuffer> buffer_;
  std::vector<std::uint32_t> found_;
  Findings findings_;
};

}  // namespace

Findings verify(const Arena& arena) { return Verifier(arena).run(); }

}  // namespace larder::arena
