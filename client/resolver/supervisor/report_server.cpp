#include "client/resolver/supervisor/report_server.hpp"

#include "arena/support/base/unix_socket.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/common/report/report_socket.hpp"
#include "client/resolver/supervisor/health.hpp"
#include "client/resolver/supervisor/traffic_summary.hpp"

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kReadingInterval(1);
constexpr std::size_t kMaxReloadErrorBytes = 1000;

bool is_dead(const Route& route) {
  return std::ranges::all_of(route.targets, [](const RouteTarget& each) { return each.upstream->health->is_down(); });
}

}  // namespace

ReportServer::ReportServer(program::EventLoop& loop, const Reloader& reloader, const WorkerPool& pool,
                           const QueryLogWriter& query_log)
    : loop_(loop), reloader_(reloader), pool_(pool), query_log_(query_log), ticker_(loop, [this] { tick(); }) {
  tick();
}

void ReportServer::tick() {
  ticker_.start(kReadingInterval);
  readings_.push_back(read_upstreams());
  if (readings_.size() > report::Report::kSeconds) readings_.pop_front();
  if (watch_) watch_->start();

  // The directory may have been made anew, or a reload may have named another.
  const std::string id = report::cache_id(directory());
  if (std::exchange(cache_id_, id) == id) return;
  watch_.reset();
  listener_ = report::listen_for_readers(id);
  if (!listener_) return program::log("larder top and larder doctor will not see this resolver: {}", errno_text());
  watch_.emplace(loop_, listener_.get(), program::Watch::For::reading, [this] { serve(); });
}

void ReportServer::serve() {
  const Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // While descriptors are short the listener stays readable, so it rests until the next tick.
  if (!socket && errno != EAGAIN) watch_->stop();
  if (!socket) return;
  const report::Access access = report::access_of_peer(socket, directory());
  if (access == report::Access::none) return;
  std::ignore = send_packet(socket.get(), text_bytes(make_report(access == report::Access::administrator).to_json()));
}

ReportServer::Reading ReportServer::read_upstreams() const {
  Reading reading{Clock::now()};
  for (const auto& upstream : reloader_.setup().routes.upstreams()) {
    const UpstreamHealth::Totals& totals = upstream->health->totals();
    report::Upstream& row = reading.totals[upstream->text];
    row.is_down = upstream->health->is_down();
    row.queries = static_cast<double>(totals.queries);
    row.failures = static_cast<double>(totals.failures);
    for (const auto& bucket : totals.responses) row.responses += static_cast<double>(bucket);
    row.latency = static_cast<double>(totals.latency_microseconds) / 1e6;
  }
  return reading;
}

std::vector<report::Upstream> ReportServer::upstream_rates() const {
  Reading now = read_upstreams();
  for (const Route& route : reloader_.setup().routes.all()) {
    for (const RouteTarget& target : route.targets) {
      report::Upstream& row = now.totals[target.upstream->text];
      if (row.zone_count++ == 0) row.zone = dns::name_text(text_bytes(route.zone));
    }
  }
  const Reading& before = readings_.front();
  const double seconds = std::max(std::chrono::duration<double>(now.time - before.time).count(), 1.0);
  std::vector<report::Upstream> rows;
  for (auto& [address, row] : now.totals) {
    row.address = address;
    // An upstream that a reload has added, or has added again, counts from zero.
    const auto earlier = before.totals.find(address);
    const bool is_new = earlier == before.totals.end() || earlier->second.queries > row.queries;
    using Row = report::Upstream;
    for (double Row::*total : {&Row::queries, &Row::failures, &Row::responses, &Row::latency})
      row.*total = std::max(row.*total - (is_new ? 0 : earlier->second.*total), 0.0) / seconds;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return std::pair(row.is_down, row.queries); });
  rows.resize(std::min(rows.size(), report::Report::kMaxUpstreams));
  return rows;
}

report::Report ReportServer::make_report(bool shows_clients) {
  const Setup& setup = reloader_.setup();
  if (const Time now = current_time(); std::exchange(summarized_at_, now) != now)
    traffic_ = summarize_traffic(pool_.statuses(), std::max(started_at_, now - report::Report::kSeconds), now);
  report::Report made{.listen = setup.config.startup.listen.front().text(),
                      .tag = setup.config.cache.tag,
                      .workers = pool_.size(),
                      .serving_workers = pool_.serving(),
                      .is_cache_connected = is_cache_connected(pool_),
                      .is_valkey_down = setup.valkey && !is_valkey_up(pool_.statuses(), setup.purge_state[0]),
                      .upstreams = upstream_rates(),
                      .shows_clients = shows_clients,
                      .traffic = traffic_};
  if (!shows_clients) made.traffic.clients.clear();
  // The error may quote the settings, which are not for everyone to read.
  if (const std::string& error = reloader_.reloads().last_error; !error.empty())
    made.reload_error = shows_clients ? error.substr(0, kMaxReloadErrorBytes) : "its log says why";
  for (const WorkerStatus& worker : pool_.statuses()) made.pending_misses += worker.pending_misses.get();
  for (const auto& [kind, count] : unusable_files(setup, query_log_)) made.unusable_files += count;
  const std::vector<Route>& routes = setup.routes.all();
  if (const auto dead = std::ranges::find_if(routes, is_dead); dead != routes.end())
    made.dead_zone = dns::name_text(text_bytes(dead->zone));
  return made;
}

}  // namespace larder::resolver
