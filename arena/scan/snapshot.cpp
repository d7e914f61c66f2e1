#include "arena/scan/snapshot.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "arena/other_format.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/atomic_file.hpp"
#include "arena/support/base/error.hpp"

namespace larder::arena {
namespace {

constexpr std::array<char, 8> kSnapshotMagic = {'L', 'A', 'R', 'D', 'E', 'R', '\0', 'S'};
constexpr std::array<char, 8> kBlockMagic = {'L', 'A', 'R', 'D', 'E', 'R', '\0', 'B'};

// A header starts the file, and a copy with the number of entries filled in ends it. Either one is enough to read it.
struct SnapshotHeader {
  std::array<char, 8> magic;
  std::uint32_t version;
  Time written_at;
  std::int64_t written_at_unix;
  BootId boot_id;
  std::uint64_t salt;  // It seeds the blocks' checksums, so that cached data cannot pass for a block.
  std::uint64_t entries;
  std::uint64_t checksum;

  [[nodiscard]] std::uint64_t expected_checksum() const noexcept {
    return hash_bytes(object_bytes(*this).first(offsetof(SnapshotHeader, checksum)));
  }
  [[nodiscard]] bool intact() const noexcept { return magic == kSnapshotMagic && checksum == expected_checksum(); }
  [[nodiscard]] bool sound() const noexcept { return intact() && version == kSnapshotVersion; }
};
static_assert(sizeof(SnapshotHeader) == 64);

struct BlockHeader {
  std::array<char, 8> magic;
  std::uint64_t payload_bytes;
  std::uint64_t checksum;
};
static_assert(sizeof(BlockHeader) == 24);

// In a block, each record is followed by its key and its value.
struct SnapshotRecord {
  Seconds seconds_left;
  std::uint32_t value_bytes;
  std::uint16_t key_bytes;
  std::uint16_t heat;
};
static_assert(sizeof(SnapshotRecord) == 12);

constexpr std::size_t kBlockTargetBytes = 32 * kKiB;
constexpr std::size_t kMaxPayloadBytes = kBlockTargetBytes + sizeof(SnapshotRecord) + kMaxEntryBytes;

void append_to(std::vector<std::uint8_t>& buffer, Bytes bytes) {
  buffer.insert(buffer.end(), bytes.begin(), bytes.end());
}

void write_header(AtomicFile& file, SnapshotHeader header) {
  header.checksum = header.expected_checksum();
  file.append(object_bytes(header));
}

void write_block(AtomicFile& file, std::vector<std::uint8_t>& payload, std::uint64_t salt) {
  if (payload.empty()) return;
  file.append(object_bytes(BlockHeader{kBlockMagic, payload.size(), hash_bytes(payload, salt)}));
  file.append(payload);
  payload.clear();
}

class SnapshotReader {
 public:
  // The file is opened non-blocking, so that a FIFO gives an error and not a hang.
  explicit SnapshotReader(const std::string& path)
      : path_(path), fd_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    struct stat status = {};
    if (!fd_ || fstat(fd_.get(), &status) != 0) throw os_error("cannot read '" + path + "'");
    if (!S_ISREG(status.st_mode)) throw Error("'" + path + "' is not a regular file, so not a larder snapshot");
    end_ = status.st_size;
    read_headers();
  }

  SnapshotReport run(Instant now, const std::function<void(const EntryFields&)>& visitor, const Progress& progress) {
    if (end_ == 0) return {.warnings = {"it is empty, or damaged at both ends: all of it is lost"}};
    const std::int64_t elapsed = seconds_since_written(now);
    std::uint64_t lost_bytes = 0;
    for (std::size_t position = sizeof header_; position < end_;) {
      if (const std::optional<Bytes> payload = block_at(position)) {
        visit_block(*payload, now.time, elapsed, visitor);
        position += sizeof(BlockHeader) + payload->size();
      } else {
        const std::size_t next = next_magic_after(position);
        lost_bytes += next - position;
        position = next;
      }
      if (progress) progress(static_cast<double>(position) / static_cast<double>(end_));
    }
    report_losses(lost_bytes);
    return report_;
  }

 private:
  // Returns fewer bytes at the end of the file, and where the disk cannot be read.
  Bytes read_at(std::size_t position, std::size_t bytes) {
    buffer_.resize(bytes);
    const ssize_t count = pread(fd_.get(), buffer_.data(), bytes, static_cast<off_t>(position));
    return {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }

  SnapshotHeader header_at(std::size_t position) {
    SnapshotHeader header{};
    copy_bytes(reinterpret_cast<std::uint8_t*>(&header), read_at(position, sizeof header));
    return header;
  }

  void read_headers() {
    const SnapshotHeader front = header_at(0);
    // A newer format may keep its checksum elsewhere, so a higher version is believed without one. A lower version with
    // a bad checksum is damage.
    if ((front.magic == kSnapshotMagic && front.version > kSnapshotVersion) || (front.intact() && !front.sound())) {
      throw Error(other_format(path_, "a snapshot", front.version, kSnapshotVersion));
    }
    const SnapshotHeader back = end_ >= 2 * sizeof front ? header_at(end_ - sizeof front) : SnapshotHeader{};
    complete_ = back.sound();
    if (!front.sound() && !complete_) {
      if (front.magic != kSnapshotMagic && end_ != 0) throw Error("'" + path_ + "' is not a larder snapshot");
      end_ = 0;  // Without a header, neither the blocks' checksums nor their age can be known.
      return;
    }
    if (!front.sound()) report_.warnings.emplace_back("its header is damaged; the spare copy was used");
    header_ = complete_ ? back : front;
    if (complete_) end_ -= sizeof header_;
  }

  // Returns the snapshot's age. When in doubt it returns too much, so that no TTL grows.
  std::int64_t seconds_since_written(Instant now) {
    constexpr std::int64_t kRounding = 2;  // Each of the four clock readings was cut to whole seconds.
    constexpr std::int64_t kHostSkew = 60;
    const std::int64_t by_wall = now.unix_seconds - std::clamp<std::int64_t>(header_.written_at_unix, 0, INT64_MAX / 2);
    if (header_.boot_id != kUnknownBoot && header_.boot_id == current_boot_id() && now.time >= header_.written_at) {
      return std::max<std::int64_t>(now.time - header_.written_at, by_wall - kRounding);
    }
    if (by_wall >= -kHostSkew) return std::max<std::int64_t>(by_wall, 0) + kRounding;
    report_.warnings.push_back("the clock has gone back by " + std::to_string(-by_wall) +
                               " seconds or more; TTLs were aged by this host's uptime");
    return now.time - kBootTime + kRounding;
  }

  std::optional<Bytes> block_at(std::size_t position) {
    const Bytes start = read_at(position, sizeof(BlockHeader));
    if (start.size() < sizeof(BlockHeader)) return std::nullopt;
    const auto header = load_unaligned<BlockHeader>(start.data());
    if (header.magic != kBlockMagic || header.payload_bytes > kMaxPayloadBytes) return std::nullopt;
    const Bytes payload = read_at(position + sizeof header, header.payload_bytes);
    if (payload.size() != header.payload_bytes || hash_bytes(payload, header_.salt) != header.checksum)
      return std::nullopt;
    return payload;
  }

  std::size_t next_magic_after(std::size_t position) {
    constexpr std::size_t kStepBytes = 4 * kKiB;
    for (++position; position < end_; position += kStepBytes) {
      const std::string_view window = as_text(read_at(position, kStepBytes + kBlockMagic.size()));
      const std::size_t found = window.find({kBlockMagic.data(), kBlockMagic.size()});
      if (found != std::string_view::npos) return std::min(position + found, end_);
    }
    return end_;
  }

  void visit_block(Bytes payload, Time now, std::int64_t elapsed,
                   const std::function<void(const EntryFields&)>& visitor) {
    while (payload.size() >= sizeof(SnapshotRecord)) {
      const auto record = load_unaligned<SnapshotRecord>(payload.data());
      payload = payload.subspan(sizeof record);
      const std::size_t size = std::size_t{record.key_bytes} + record.value_bytes;
      if (size > payload.size()) return;
      const std::int64_t discard_at = std::int64_t{now} + record.seconds_left - elapsed;
      const EntryFields fields{payload.first(record.key_bytes), payload.subspan(record.key_bytes, record.value_bytes),
                               static_cast<Time>(std::clamp<std::int64_t>(discard_at, 0, kLastTime)),
                               static_cast<Heat>(std::min<unsigned>(record.heat, kMaxHeat))};
      payload = payload.subspan(size);
      if (!fields.within_limits()) continue;
      ++(fields.discard_at > now ? report_.entries : report_.expired);
      if (fields.discard_at > now) visitor(fields);
    }
  }

  void report_losses(std::uint64_t lost_bytes) {
    const std::uint64_t seen = report_.entries + report_.expired;
    if (!complete_) {
      report_.warnings.push_back("it is cut short or damaged at its end: " + std::to_string(lost_bytes) +
                                 " bytes could not be read, and whatever followed " + std::to_string(seen) +
                                 " good entries is lost");
    } else if (lost_bytes != 0 || seen < header_.entries) {
      report_.warnings.push_back(std::to_string(lost_bytes) + " bytes are damaged: " +
                                 std::to_string(header_.entries - std::min(seen, header_.entries)) + " of " +
                                 std::to_string(header_.entries) + " entries are lost");
    }
  }

  std::string path_;
  Fd fd_;
  std::size_t end_ = 0;  // The blocks end at this position.
  SnapshotHeader header_{};
  bool complete_ = false;
  std::vector<std::uint8_t> buffer_;
  SnapshotReport report_;
};

}  // namespace

std::uint64_t write_snapshot(const Arena& arena, const std::string& path, Instant now, const Progress& progress) {
  AtomicFile file(path);
  SnapshotHeader header{kSnapshotMagic,    kSnapshotVersion, now.time, now.unix_seconds,
                        current_boot_id(), random_seed(),    0,        0};
  write_header(file, header);

  Walker walker(arena);
  std::vector<std::uint8_t> payload;
  const std::uint32_t shards = arena.geometry().shard_count();
  for (std::uint32_t shard = 0; shard < shards; ++shard) {
    for (const Walker::Visit& visit : walker.read(shard)) {
      const EntryFields fields = visit.entry.fields();
      if (fields.discard_at <= now.time || !visit.entry.intact()) continue;
      const SnapshotRecord record{fields.discard_at - now.time, static_cast<std::uint32_t>(fields.value.size()),
                                  static_cast<std::uint16_t>(fields.key.size()), fields.heat};
      for (const Bytes part : {object_bytes(record), fields.key, fields.value}) append_to(payload, part);
      ++header.entries;
      if (payload.size() >= kBlockTargetBytes) write_block(file, payload, header.salt);
    }
    if (progress) progress(static_cast<double>(shard + 1) / shards);
  }
  write_block(file, payload, header.salt);
  write_header(file, header);
  file.commit();
  return header.entries;
}

SnapshotReport read_snapshot(const std::string& path, Instant now,
                             const std::function<void(const EntryFields&)>& visitor, const Progress& progress) {
  return SnapshotReader(path).run(now, visitor, progress);
}

void check_snapshot(const std::string& path) { const SnapshotReader reader(path); }

bool looks_like_snapshot(Bytes start_of_file) noexcept {
  return as_text(start_of_file).starts_with({kSnapshotMagic.data(), kSnapshotMagic.size()});
}

}  // namespace larder::arena
