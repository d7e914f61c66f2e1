// Fuzzes a snapshot and a purge log, with the input as it is, and also built into a file whose checksums are right.
#include <sys/mman.h>

#include "arena/scan/snapshot.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "fuzz/fuzz.hpp"
#include "server/jobs/purge_log.hpp"

namespace larder::server {
namespace {

using namespace std::string_literals;
using fuzz::insist;

constexpr Instant kNow{kBootTime + 1000, 1'800'000'000};
constexpr std::uint64_t kSalt = 7;

template <typename T>
std::string raw(T number) {
  return std::string(as_text(object_bytes(number)));
}

std::string sealed(const std::string& bytes) { return bytes + raw(hash_bytes(text_bytes(bytes))); }

// Writes the bytes to a file, and returns its path.
const std::string& file_holding(std::string_view bytes) {
  static const Fd fd(memfd_create("fuzz", 0));
  static const std::string path = "/proc/self/fd/" + std::to_string(fd.get());
  const auto size = static_cast<ssize_t>(bytes.size());
  insist(pwrite(fd.get(), bytes.data(), size, 0) == size && ftruncate(fd.get(), size) == 0, "the file is written");
  return path;
}

std::string snapshot_header(fuzz::Script& script) {
  static const BootId this_boot = current_boot_id();
  std::string bytes = "LARDER\0S"s + raw(arena::kSnapshotVersion);
  bytes += raw(kNow.time - script.number<Time>());
  bytes += raw(kNow.unix_seconds - script.number<std::uint64_t>());
  bytes += raw(script.byte() % 2 == 0 ? this_boot : BootId{}) + raw(kSalt);
  return sealed(bytes + raw(std::uint64_t{script.byte()}));
}

std::string build_snapshot(fuzz::Script script) {
  std::string file = snapshot_header(script);
  std::string payload;
  while (!script.done()) {
    switch (script.byte() % 7) {
      case 0: {
        const Bytes key = script.piece();
        const Bytes value = script.piece();
        payload += raw(script.number<Seconds>()) + raw(static_cast<std::uint32_t>(value.size()));
        payload += raw(static_cast<std::uint16_t>(key.size())) + raw(script.number<std::uint16_t>());
        payload.append(as_text(key)).append(as_text(value));
        break;
      }
      case 1: payload += as_text(script.piece()); break;
      case 2:
        file += "LARDER\0B"s + raw(payload.size()) + raw(hash_bytes(text_bytes(payload), kSalt));
        file += std::exchange(payload, {});
        break;
      case 3: file += snapshot_header(script); break;
      case 4: file += as_text(script.piece()); break;
      case 5: file.append(std::size_t{script.byte()} * 17, '\0'); break;
      default: ++file[script.number<std::uint16_t>() % file.size()]; break;
    }
  }
  return file;
}

void check_snapshot(std::string_view file) {
  std::uint64_t visited = 0;
  std::size_t bytes = 0;
  try {
    const arena::SnapshotReport report =
        arena::read_snapshot(file_holding(file), kNow, [&](const arena::EntryFields& fields) {
          insist(fields.within_limits() && fields.heat <= arena::kMaxHeat, "an entry is one that a store takes");
          insist(fields.discard_at > kNow.time && fields.discard_at <= kLastTime, "an entry has time left");
          bytes += (std::string(as_text(fields.key)) += as_text(fields.value)).size();
          ++visited;
        });
    insist(report.entries == visited && bytes <= file.size(), "the report counts what the file held");
  } catch (const Error&) {
    insist(visited == 0, "a file is refused whole or not at all");
  }
}

void check_purge_log(std::string_view file) {
  const auto ranges = PurgeLog::parse(file);
  if (!ranges) return;
  const arena::RangeSet merged = PurgeLog(file_holding(file)).purged();
  for (const arena::KeyRange& probe : std::span(*ranges).first(std::min<std::size_t>(ranges->size(), 16))) {
    for (const Bytes key : {text_bytes(probe.begin), text_bytes(probe.end)}) {
      const bool purged = std::ranges::any_of(*ranges, [&](const auto& range) { return range.contains(key); });
      insist(merged.contains(key) == purged, "merged ranges cover the same keys");
    }
  }
}

void check_files(Bytes input) {
  check_snapshot(as_text(input));
  check_snapshot(build_snapshot(fuzz::Script(input)));
  check_purge_log(as_text(input));
  check_purge_log(sealed("LARDER\0P\1\0\0\0"s += as_text(input)));
}

}  // namespace
}  // namespace larder::server

LARDER_FUZZ_TARGET(larder::server::check_files)
