#include "client/resolver/supervisor/traffic_summary.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/seeded_hash.hpp"

namespace larder::resolver {
namespace {

// A count that rests on this many samples has a standard error of a quarter.
constexpr double kSamplesForRow = 16;
// A zone gets a row if it has this share of the failures that no deeper row has counted.
constexpr double kShareForZone = 0.02;
// Most zones have two labels. A deeper name must have failed this often too, or each stray name would get a row.
constexpr double kFailuresForDeepName = 5;

template <typename Value>
using Table = std::unordered_map<std::string, Value, SeededHash>;

// Reads one kind of ring from every worker.
class SampleReader {
 public:
  SampleReader(std::span<const WorkerStatus> workers, Time first, Time end) noexcept
      : workers_(workers), first_(first), end_(end) {}

  // Calls `visitor(sample, name, rate)`, with the name in lower case, and the queries a second that it stands for.
  template <typename Visitor>
  void read(SampleRing WorkerStatus::*ring, const Visitor& visitor) {
    std::vector<std::pair<QuerySample, std::string>> samples;
    for (const WorkerStatus& worker : workers_) {
      samples.clear();
      const bool is_whole = (worker.*ring).read_since(first_, [&](const QuerySample& sample, Bytes name) {
        samples.emplace_back(sample, LowerName(name).view());
      });
      // If the ring has lost samples, its rates come from the seconds that it still has whole.
      const Time first = is_whole || samples.empty() ? first_ : samples.back().first.second + 1;
      for (const auto& [sample, name] : samples) {
        if (sample.second < first || sample.second >= end_) continue;
        visitor(sample, name, static_cast<double>(sample.weight) / (end_ - first));
        least_rate_ = std::max(least_rate_, kSamplesForRow * (sample.weight - 1) / (end_ - first));
      }
    }
  }

  // Returns the rate below which a row would be mostly chance. It is 0 if every query was sampled.
  [[nodiscard]] double least_rate() const noexcept { return least_rate_; }

 private:
  std::span<const WorkerStatus> workers_;
  Time first_;
  Time end_;
  double least_rate_ = 0;
};

// Returns the keys and rows that have the highest rates, in order.
template <typename Row>
std::vector<std::pair<std::string, Row>> largest_rows(const Table<Row>& table, double Row::*rate, double least_rate) {
  std::vector<std::pair<std::string, Row>> rows;
  for (const auto& [key, row] : table) {
    if (row.*rate >= least_rate) rows.emplace_back(key, row);
  }
  const std::size_t count = std::min(rows.size(), report::Traffic::kMaxRows);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(count), [&](const auto& a, const auto& b) {
    return a.second.*rate != b.second.*rate ? a.second.*rate > b.second.*rate : a.first < b.first;
  });
  rows.resize(count);
  return rows;
}

void add_queries(SampleReader reader, report::Traffic& traffic) {
  Table<report::BusyName> names;  // The key is the name in wire form, and then the type.
  Table<report::BusyClient> clients;
  reader.read(&WorkerStatus::query_samples, [&](const QuerySample& sample, const std::string& name, double rate) {
    traffic.queries += rate;
    if (sample.source == ReplySource::blocked) traffic.blocked += rate;
    report::BusyClient& client = clients[std::string(as_text(sample.client()))];
    client.queries += rate;
    if (sample.has_failed) client.failures += rate;
    if (name.empty()) return;
    report::BusyName& row = names[std::string(name).append(as_text(object_bytes(sample.type)))];
    row.type = static_cast<std::uint16_t>(sample.type);
    row.queries += rate;
    if (sample.source == ReplySource::cache) row.hits += rate;
  });
  for (auto& [key, row] : largest_rows(names, &report::BusyName::queries, reader.least_rate())) {
    row.name = dns::name_text(dns::leading_name(text_bytes(key)));
    traffic.names.push_back(std::move(row));
  }
  for (auto& [key, row] : largest_rows(clients, &report::BusyClient::queries, reader.least_rate())) {
    row.address = Address::of(text_bytes(key), 0).ip_text();
    traffic.clients.push_back(std::move(row));
  }
}

struct Failures {
  void add(const Failures& other) {
    rate += other.rate;
    new_names += other.new_names;
    for (const auto& [code, part] : other.by_error) by_error[code] += part;
  }

  double rate = 0;
  double new_names = 0;
  std::map<std::uint16_t, double> by_error;
};

// Going up from the longest names, a name gets a row once enough has failed at or below it that no deeper row has
// counted. So rows do not overlap, and random names under victim.example.co.uk show as that name, not as co.uk.
void add_failures(SampleReader reader, report::Traffic& traffic) {
  std::vector<Table<Failures>> by_depth(dns::kMaxLabels + 1);
  reader.read(&WorkerStatus::failure_samples, [&](const QuerySample& sample, const std::string& name, double rate) {
    traffic.failures += rate;
    if (name.empty()) return;
    Failures& failures = by_depth[dns::Query::about(text_bytes(name), sample.type).label_count][name];
    failures.add({rate, failures.rate == 0 ? rate : 0, {{sample.error, rate}}});
  });
  const double least_rate = std::max(reader.least_rate(), kShareForZone * traffic.failures);
  const double least_deep_rate = std::max(least_rate, (kFailuresForDeepName - 0.5) / traffic.seconds);
  Table<Failures> zones;
  for (std::size_t depth = by_depth.size(); depth-- > 0;) {
    for (const auto& [name, failures] : std::exchange(by_depth[depth], {})) {
      if (depth == 0 || failures.rate >= (depth > 2 ? least_deep_rate : least_rate)) {
        zones[name] = failures;
      } else {
        by_depth[depth - 1][std::string(as_text(parent_of(text_bytes(name))))].add(failures);
      }
    }
  }
  for (const auto& [name, zone] : largest_rows(zones, &Failures::rate, reader.least_rate())) {
    const auto commonest = std::ranges::max_element(zone.by_error, {}, [](const auto& each) { return each.second; });
    traffic.failing_zones.push_back({dns::name_text(text_bytes(name)), zone.rate, zone.new_names, commonest->first});
  }
}

}  // namespace

report::Traffic summarize_traffic(std::span<const WorkerStatus> workers, Time first, Time end) {
  if (first >= end) return {};
  report::Traffic traffic{.seconds = static_cast<double>(end - first)};
  add_queries({workers, first, end}, traffic);
  add_failures({workers, first, end}, traffic);
  return traffic;
}

}  // namespace larder::resolver
