#include "server/purge_log.hpp"

#include <fstream>
#include <iterator>

#include "arena/atomic_file.hpp"
#include "arena/error.hpp"
#include "arena/hash.hpp"

namespace larder::server {
namespace {

// The file is this, then each range's two ends, each after a 16-bit length, then a checksum of all that.
constexpr std::string_view kPurgeLogMagic("LARDER\0P\1\0\0\0", 12);

std::optional<std::string> take_bound(std::string_view& rest) {
  if (rest.size() < 2) return std::nullopt;
  const std::size_t size = load_unaligned<std::uint16_t>(text_bytes(rest).data());
  if (rest.size() - 2 < size) return std::nullopt;
  std::string bound(rest.substr(2, size));
  rest.remove_prefix(2 + size);
  return bound;
}

}  // namespace

PurgeLog::PurgeLog(std::string path) : path_(std::move(path)) {
  std::ifstream file(path_, std::ios::binary);
  if (!file && errno == ENOENT) return;
  if (!file) throw os_error("cannot read '" + path_ + "'");
  const auto ranges = parse(std::string(std::istreambuf_iterator<char>(file), {}));
  was_damaged_ = !ranges;
  ranges_ = ranges.value_or(std::vector{arena::KeyRange::all()});
}

std::optional<std::vector<arena::KeyRange>> PurgeLog::parse(std::string_view file) {
  if (file.size() < kPurgeLogMagic.size() + sizeof(std::uint64_t) || !file.starts_with(kPurgeLogMagic))
    return std::nullopt;
  std::string_view rest = file.substr(0, file.size() - sizeof(std::uint64_t));
  if (hash_bytes(text_bytes(rest)) != load_unaligned<std::uint64_t>(&text_bytes(file)[rest.size()]))
    return std::nullopt;
  rest.remove_prefix(kPurgeLogMagic.size());
  std::vector<arena::KeyRange> ranges;
  while (!rest.empty()) {
    std::optional<std::string> begin = take_bound(rest);
    std::optional<std::string> end = take_bound(rest);
    if (!begin || !end) return std::nullopt;
    ranges.push_back({std::move(*begin), std::move(*end)});
  }
  return ranges;
}

void PurgeLog::add(arena::KeyRange range) {
  ranges_.push_back(std::move(range));
  save();
}

void PurgeLog::forget_first(std::size_t count) {
  if (count == 0) return;
  ranges_.erase(ranges_.begin(), ranges_.begin() + static_cast<std::ptrdiff_t>(count));
  save();
}

void PurgeLog::save() const {
  if (ranges_.empty()) {
    unlink(path_.c_str());
    return;
  }
  std::string bytes(kPurgeLogMagic);
  for (const arena::KeyRange& range : ranges_) {
    for (const std::string* bound : {&range.begin, &range.end}) {
      bytes += as_text(object_bytes(static_cast<std::uint16_t>(bound->size())));
      bytes += *bound;
    }
  }
  bytes += as_text(object_bytes(hash_bytes(text_bytes(bytes))));
  AtomicFile file(path_);
  file.append(text_bytes(bytes));
  file.commit();
}

}  // namespace larder::server
