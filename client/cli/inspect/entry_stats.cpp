#include "client/cli/inspect/entry_stats.hpp"

#include <algorithm>
#include <map>

#include "client/cli/inspect/entry_layout.hpp"
#include "client/cli/text/fields.hpp"
#include "client/lib/cache/value_key.hpp"
#include "client/lib/dns/encoder.hpp"

namespace larder::cli {
namespace {

constexpr std::array<std::uint32_t, 9> kSizeLimits = {32, 48, 64, 128, 256, 512, 1024, 4096, 131072};
constexpr std::array<std::uint32_t, 8> kTtlLimits = {0, 10, 60, 300, 900, 3600, 86400, dns::kMaxTtl};

class Histogram {
 public:
  explicit Histogram(std::span<const std::uint32_t> limits) : limits_(limits), counts_(limits.size()) {}

  void add(std::size_t value) {
    ++counts_[std::lower_bound(limits_.begin(), limits_.end() - 1, value) - limits_.begin()];
  }

  [[nodiscard]] std::vector<Bin> bins(const Coverage& coverage) const {
    std::vector<Bin> bins;
    bins.reserve(limits_.size());
    for (std::size_t i = 0; i < limits_.size(); ++i)
      bins.push_back({std::to_string(limits_[i]), coverage.scale(counts_[i])});
    return bins;
  }

 private:
  std::span<const std::uint32_t> limits_;
  std::vector<std::uint64_t> counts_;
};

}  // namespace

EntryStats EntryStats::collect(const arena::Arena& arena, const WalkLimit& limit) {
  const Time now = current_time();
  EntryStats entry_stats;
  Histogram sizes(kSizeLimits);
  Histogram ttls(kTtlLimits);
  std::map<dns::Type, std::uint64_t> types;
  std::map<std::string, std::uint64_t> spaces;
  entry_stats.coverage = walk(arena, limit, [&](const arena::Walker::Visit& visit) {
    if (visit.entry.discard_at() <= now) return;
    const std::size_t footprint = arena.geometry().footprint(visit.entry.size());
    if (const auto value = cache::ValueKey::parse(visit.entry.key())) {
      entry_stats.value_bytes += footprint;
      ++spaces[std::string(value->space)];
      return;
    }
    entry_stats.header_bytes += footprint;
    const auto cached = CachedAnswer::decode(arena, visit.entry, visit.offset, now);
    if (!cached) return;
    const auto [name_bytes, data_bytes] = measure_payload(*cached);
    entry_stats.name_bytes += name_bytes;
    entry_stats.record_data_bytes += data_bytes;
    entry_stats.header_bytes -= name_bytes + data_bytes;
    sizes.add(visit.entry.size());
    ttls.add(cached->answer.expires_at - std::min(now, cached->answer.expires_at));
    ++types[cached->key.type];
  });
  entry_stats.sizes = sizes.bins(entry_stats.coverage);
  entry_stats.ttls = ttls.bins(entry_stats.coverage);
  for (const auto& [type, count] : types)
    entry_stats.types.push_back({type_text(type), entry_stats.coverage.scale(count)});
  std::stable_sort(entry_stats.types.begin(), entry_stats.types.end(),
                   [](const Bin& a, const Bin& b) { return a.entries > b.entries; });
  for (const auto& [space, count] : spaces) entry_stats.spaces.push_back({space, entry_stats.coverage.scale(count)});
  return entry_stats;
}

}  // namespace larder::cli
