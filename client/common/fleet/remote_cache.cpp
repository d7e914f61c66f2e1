#include "client/common/fleet/remote_cache.hpp"

#include "arena/support/daemon/log.hpp"
#include "client/lib/answers/subnet_rules.hpp"

namespace larder::fleet {
namespace {

constexpr std::chrono::seconds kStartTimeout{1};
constexpr std::chrono::minutes kErrorReportInterval{1};
// Two copies of one answer may expire this far apart, because each host rounds down twice.
constexpr Seconds kRoundingSeconds = 2;

}  // namespace

RemoteCache::RemoteCache(program::EventLoop& loop, const valkey::Config& config, const dns::Settings& cache,
                         const SharedPurgeState& purge_state, Counters& counters, bool logs_errors)
    : cache_(cache),
      purge_state_(purge_state),
      counters_(counters),
      logs_errors_(logs_errors),
      cluster_(loop, config, config.settings.timeout,
               [this](const valkey::Node& node, bool was_up) { on_change(node, was_up); }) {
  program::Timer pause(loop, [] {});
  const std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while (!(cluster_.is_ready() && purge_state.first_attempt_done) && std::chrono::steady_clock::now() < deadline) {
    pause.start(std::chrono::milliseconds(2));
    loop.run_once();
  }
  update_gauge();
}

std::optional<PurgeVersion> RemoteCache::purge_version(const dns::Query& query) const {
  return purge_state_.is_current() ? std::optional(purge_state_.purge_versions.of(labels_of(query))) : std::nullopt;
}

// Returns the variants that may serve the client, in the order in which the arena is searched.
std::vector<dns::Variant> RemoteCache::variants_for(const dns::Query& query) const {
  std::vector<dns::Variant> variants;
  const auto add = [&](const dns::Variant& variant) {
    variants.push_back(variant);
    return false;
  };
  dns::for_each_variant(cache_, cache_.variant_of(query), query.subnet, dns::ScopeList::Candidates::all(), add);
  return variants;
}

bool RemoteCache::look_up(const dns::Query& query, Time held_until, LookupHandler& handler) {
  const valkey::Slot slot = valkey::slot_of(valkey_key(query, {}));
  if (!purge_state_.is_current() || !cluster_.serves(slot)) {
    count(LookupResult::skipped);
    return false;
  }
  valkey::Command command{"MGET"};
  for (const dns::Variant& variant : variants_for(query)) command.add(valkey_key(query, variant));
  cluster_.send(slot, command, [this, &query, held_until, &handler](const valkey::Reply& reply) {
    report_error(reply);
    const LookupResult outcome = reply.failed() ? LookupResult::failed : offer(reply, query, held_until, handler);
    count(outcome);
    if (outcome != LookupResult::hit) handler.on_miss();
  });
  return true;
}

LookupResult RemoteCache::offer(const valkey::Reply& values, const dns::Query& query, Time held_until,
                                LookupHandler& handler) {
  if (!purge_state_.is_current()) return LookupResult::skipped;
  // The clocks are read in this order so that a tick between the two reads can only shorten a TTL.
  const Time now = current_time();
  const UnixMilliseconds unix_time = unix_now();
  const PurgeVersion own_version = purge_state_.purge_versions.of(labels_of(query));
  const std::vector<dns::Variant> variants = variants_for(query);
  LookupResult outcome = LookupResult::miss;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (values[i].kind == valkey::Reply::Kind::nil) continue;
    const std::optional<Value> value = Value::parse(text_bytes(values[i].text));
    if (!value) {
      outcome = LookupResult::invalid;
    } else if (value->purge_version != own_version) {
      outcome = LookupResult::purged;
    } else if (const Seconds left = value->seconds_left(unix_time); left != 0) {
      // This answer is no newer than the local one. Stop, since an answer for a wider subnet would not replace that.
      if (now + left <= held_until + kRoundingSeconds) break;
      const std::size_t size = value->write_response(query, variants[i], unix_time, response_);
      if (size != 0 && handler.on_response({response_.data(), size}, now)) return LookupResult::hit;
      outcome = LookupResult::invalid;
    }
  }
  return outcome;
}

void RemoteCache::store(const dns::Stored& stored, PurgeVersion purge_version) {
  const dns::Encoded& encoded = stored.encoded;
  if (encoded.cacheability != dns::Cacheability::cacheable) return;
  // Share a subnet's answer only if the arena took it, so that its limit on a name's subnets also holds in Valkey.
  if (stored.variant.subnet.length != 0 && !stored.queued) return;
  const Seconds ttl = encoded.answer().ttl;
  const std::string key = valkey_key(encoded.query, stored.variant);
  const valkey::Slot slot = valkey::slot_of(key);
  // Readers round down, so an answer good for one second is of no use to them.
  if (ttl <= 1 || !cluster_.serves(slot)) return;

  const Value value{unix_now() + UnixMilliseconds{ttl} * 1000, purge_version, encoded.value};
  cluster_.send(slot, {"SET", key, value.encode(), "EX", std::to_string(ttl)}, [this](const valkey::Reply& reply) {
    report_error(reply);
    ++(reply.failed() ? counters_.failed_writes : counters_.writes);
  });
}

void RemoteCache::on_change(const valkey::Node& node, bool was_up) {
  if (was_up) ++counters_.breaker_trips;
  update_gauge();
  if (!logs_errors_) return;
  const std::string address = node.address().text();
  if (!node.up()) {
    reported_nodes_.insert(address);
    program::log("doing without Valkey at {}: {}", address, node.last_error());
  } else if (reported_nodes_.erase(address) != 0) {
    program::log("Valkey at {} is back", address);
  }
}

void RemoteCache::report_error(const valkey::Reply& reply) {
  if (!reply.failed() || !logs_errors_ || std::chrono::steady_clock::now() < report_error_at_) return;
  report_error_at_ = std::chrono::steady_clock::now() + kErrorReportInterval;
  program::log("a command to Valkey failed: {}", std::string_view(reply.text).substr(0, 200));
}

}  // namespace larder::fleet
