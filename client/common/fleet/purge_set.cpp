#include "client/common/fleet/purge_set.hpp"

#include <fmt/core.h>

#include <charconv>

#include "arena/support/base/error.hpp"
#include "arena/support/base/hash.hpp"
#include "arena/support/base/random.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::fleet {
namespace {

constexpr std::size_t kNumberDigits = 16;
constexpr std::size_t kRootCell = 0;

struct PurgeLine {
  std::uint64_t serial = 0;
  std::uint64_t hash_sum = 0;
  bool is_horizon = false;
  Target target;
};

std::string_view take_word(std::string_view& text) noexcept {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

std::optional<std::uint64_t> take_number(std::string_view& text) noexcept {
  const std::string_view word = take_word(text);
  std::uint64_t number = 0;
  const bool is_whole =
      word.size() == kNumberDigits && std::from_chars(word.begin(), word.end(), number, 16).ptr == word.end();
  return is_whole ? std::optional(number) : std::nullopt;
}

PurgeLine read_purge_line(std::string_view text) {
  PurgeLine line{.hash_sum = hash_bytes(text_bytes(text), 0)};
  const std::optional<std::uint64_t> serial = take_number(text);
  const std::string_view kind = take_word(text);
  const std::optional<std::uint64_t> number = take_number(text);
  if (!serial || !number) return line;
  line.serial = *serial;
  if (kind == "horizon") {
    line.is_horizon = true;
    line.hash_sum = *number;
  } else if (kind == "name" || kind == "subtree") {
    try {
      line.target = {dns::parse_name(text), kind == "subtree"};
    } catch (const Error&) {
      return line;
    }
  }
  return line;
}

}  // namespace

bool PurgeSet::add(const std::string& line) {
  if (!lines_.empty() && line < *lines_.begin() && read_purge_line(*lines_.begin()).is_horizon) return false;
  const auto [at, is_new] = lines_.insert(line);
  if (is_new && read_purge_line(line).is_horizon) lines_.erase(lines_.begin(), at);
  return is_new;
}

std::uint64_t PurgeSet::hash_sum_before(const std::string& line) const {
  std::uint64_t sum = 0;
  for (auto at = lines_.begin(); at != lines_.end() && *at < line; ++at) sum += read_purge_line(*at).hash_sum;
  return sum;
}

std::vector<std::string> PurgeSet::lines_for(std::span<const Target> targets) const {
  check_fits_in_log(targets.size());
  // Serials start from the time in case Valkey has just lost the log. The new line then still sorts after any horizon
  // that a host restores.
  auto serial = static_cast<std::uint64_t>(unix_now());
  for (const std::string& line : lines_) serial = std::max(serial, read_purge_line(line).serial + 1);
  std::vector<std::string> added;
  added.reserve(targets.size() + 1);
  for (const Target& target : targets) {
    added.push_back(fmt::format("{:016x} {} {:016x} {}", serial++, target.subtree ? "subtree" : "name", random_seed(),
                                dns::name_text(text_bytes(target.name))));
  }
  if (lines_.size() + targets.size() > kMaxLines) {
    // The new lines do not count among the kept ones, so the horizon hides only lines that hosts have had time to read.
    const std::string& first_kept = *std::prev(lines_.end(), kKeptLines);
    const std::string start = fmt::format("{:016x} horizon ", read_purge_line(first_kept).serial);
    added.push_back(fmt::format("{}{:016x}", start, hash_sum_before(start)));
  }
  return added;
}

std::vector<Target> PurgeSet::targets_since(const PurgeSet& applied) const {
  std::vector<Target> targets;
  for (const std::string& text : lines_) {
    if (applied.lines_.contains(text)) continue;
    PurgeLine line = read_purge_line(text);
    if (!line.is_horizon || applied.hash_sum_before(text) != line.hash_sum) targets.push_back(std::move(line.target));
  }
  return targets;
}

void check_fits_in_log(std::size_t target_count) {
  if (target_count <= PurgeSet::kMaxTargets) return;
  throw Error(
      fmt::format("the fleet's purge log takes at most {} names at once, and the list has {}; split the list, or "
                  "purge a domain that holds the names with --subtree",
                  PurgeSet::kMaxTargets, target_count));
}

std::size_t PurgeVersions::cell_of(std::string_view labels, bool subtree) noexcept {
  if (subtree && labels.empty()) return kRootCell;
  return 1 + hash_bytes(text_bytes(labels), subtree ? 1 : 0) % (kCells - 1);
}

// A new horizon removes hashes from other cells and changes the root cell. The root cell is written first and read
// last, so no reader sees a name's purge version return to its value from before a purge.
void PurgeVersions::publish(const PurgeSet& purges) {
  std::vector<PurgeVersion> sums(kCells);
  for (const std::string& text : purges.lines()) {
    const PurgeLine line = read_purge_line(text);
    sums[cell_of(line.target.labels(), line.target.subtree)] += hash_bytes(text_bytes(text), 0);
  }
  for (std::size_t cell = kRootCell; cell < kCells; ++cell) {
    if (cells_[cell].load() != sums[cell]) cells_[cell].store(sums[cell]);
  }
}

PurgeVersion PurgeVersions::of(std::string_view labels) const noexcept {
  PurgeVersion purge_version = cells_[cell_of(labels, false)].load();
  for (std::size_t end = 0; end < labels.size();) {
    end += 1 + static_cast<std::uint8_t>(labels[end]);
    purge_version += cells_[cell_of(labels.substr(0, end), true)].load();
  }
  return purge_version + cells_[kRootCell].load();
}

}  // namespace larder::fleet
