#include "server/jobs/purge_log.hpp"

#include <unistd.h>

#include "arena/other_format.hpp"
#include "arena/string_list.hpp"
#include "arena/support/base/atomic_file.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/file.hpp"
#include "arena/support/base/hash.hpp"
#include "server/jobs/job.hpp"

namespace larder::server {
namespace {

// In every format, the file is the magic, a 32-bit version, the content, and a checksum of all that.
constexpr std::string_view kPurgeLogMagic("LARDER\0P", 8);
constexpr std::uint32_t kPurgeLogVersion = 1;
constexpr std::size_t kPurgeLogHeaderBytes = kPurgeLogMagic.size() + sizeof kPurgeLogVersion;

struct PurgeLogFile {
  std::uint32_t version;
  std::string_view content;
};

std::optional<PurgeLogFile> unwrap(std::string_view file) {
  if (file.size() < kPurgeLogHeaderBytes + sizeof(std::uint64_t) || !file.starts_with(kPurgeLogMagic)) {
    return std::nullopt;
  }
  const Bytes checked = text_bytes(file).first(file.size() - sizeof(std::uint64_t));
  if (hash_bytes(checked) != load_unaligned<std::uint64_t>(checked.data() + checked.size())) return std::nullopt;
  return PurgeLogFile{load_unaligned<std::uint32_t>(&checked[kPurgeLogMagic.size()]),
                      as_text(checked.subspan(kPurgeLogHeaderBytes))};
}

void save_ranges(const std::string& path, const std::string& ranges) {
  if (ranges.empty()) {
    unlink(path.c_str());
    return;
  }
  const std::string bytes = std::string(kPurgeLogMagic).append(as_text(object_bytes(kPurgeLogVersion))).append(ranges);
  AtomicFile file(path);
  file.append(text_bytes(bytes));
  file.append(object_bytes(hash_bytes(text_bytes(bytes))));
  file.commit();
}

}  // namespace

PurgeLog::PurgeLog(std::string path) : path_(std::move(path)) {
  if (access(path_.c_str(), F_OK) != 0 && errno == ENOENT) return;
  const std::string bytes = read_file(path_, SIZE_MAX);
  if (const auto whole = unwrap(bytes); whole && whole->version != kPurgeLogVersion) {
    throw Error(arena::other_format(path_, "a purge log", whole->version, kPurgeLogVersion));
  }
  const auto ranges = parse(bytes);
  was_damaged_ = !ranges;
  ranges_ = ranges.value_or(std::vector{arena::KeyRange::all()});
}

std::optional<std::vector<arena::KeyRange>> PurgeLog::parse(std::string_view file) {
  const std::optional<PurgeLogFile> whole = unwrap(file);
  return whole && whole->version == kPurgeLogVersion ? arena::parse_ranges(whole->content) : std::nullopt;
}

void PurgeLog::add(std::span<const arena::KeyRange> ranges) {
  if (ranges.empty()) return;
  ranges_.insert(ranges_.end(), ranges.begin(), ranges.end());
  ++changes_;
}

void PurgeLog::forget_first(std::size_t count) {
  if (count == 0) return;
  ranges_.erase(ranges_.begin(), ranges_.begin() + static_cast<std::ptrdiff_t>(count));
  ++changes_;
}

bool PurgeLog::poll() {
  if (is_ready(saving_)) saved_changes_ = saving_.get();
  if (saved_changes_ != changes_ && !saving_.valid()) {
    saving_ = std::async(std::launch::async, [path = path_, list = arena::encode_ranges(ranges_), changes = changes_] {
      save_ranges(path, list);
      return changes;
    });
  }
  return saved_changes_ == changes_;
}

void PurgeLog::flush() {
  while (!poll()) saving_.wait();
}

}  // namespace larder::server
