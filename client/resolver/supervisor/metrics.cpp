#include "client/resolver/supervisor/metrics.hpp"

#include <fmt/core.h>

#include "arena/support/daemon/metrics_text.hpp"
#include "client/common/text/mnemonics.hpp"
#include "client/resolver/supervisor/health.hpp"

namespace larder::resolver {
namespace {

double in_seconds(Microseconds time) { return std::chrono::duration<double>(time).count(); }

// A histogram has one more bucket than it has bounds.
std::string bound_text(std::span<const Microseconds> bounds, std::size_t bucket) {
  return bucket == bounds.size() ? "+Inf" : fmt::format("{}", in_seconds(bounds[bucket]));
}

class MetricsPage {
 public:
  explicit MetricsPage(std::span<const WorkerStatus> workers) : workers_(workers) {}

  void add_replies() {
    family("queries_total", "counter", "Queries answered, by type.");
    double others = 0;
    for (std::size_t type = 0; type < ReplyCounters::kTypes; ++type) {
      const double count = sum(&ReplyCounters::by_type, type);
      const std::string name = text::type_name(static_cast<dns::Type>(type));
      if (name.starts_with("TYPE")) {
        others += count;
      } else {
        text_.sample(count, {{"type", name}});
      }
    }
    text_.sample(others, {{"type", "other"}});

    family("responses_total", "counter", "Replies, by rcode.");
    for (std::size_t rcode = 0; rcode < ReplyCounters::kRcodes; ++rcode) {
      const std::string name = text::rcode_name(static_cast<dns::Rcode>(rcode));
      if (!name.starts_with("RCODE")) text_.sample(sum(&ReplyCounters::by_rcode, rcode), {{"rcode", name}});
    }
    counter("hits_total", "Queries answered from the cache.", sum(ReplySource::cache));
    counter("misses_total", "Queries that the cache had no fresh answer for.", sum(&WorkerStatus::misses));
    counter("miss_waits_total", "Questions that waited for another process.", sum(&WorkerStatus::miss_waits));
    counter("stale_answers_total", "Misses answered with expired data.", sum(ReplySource::stale));
    counter("local_answers_total", "Queries for hosts files, special-use names or ANY.", sum(ReplySource::local));
    counter("blocked_total", "Queries for blocked names and their aliases.", sum(ReplySource::blocked));
    counter("prefetches_total", "Entries refreshed before they expired.", sum(&WorkerStatus::prefetches));
  }

  void add_reply_times() {
    family("reply_duration_seconds", "histogram", "Time that a query waited for its reply, which is 0 for a hit.");
    double count = 0;
    for (std::size_t i = 0; i <= ReplyCounters::kWaitBounds.size(); ++i) {
      count += sum(&ReplyCounters::by_wait, i);
      text_.sample(count, {{"le", bound_text(ReplyCounters::kWaitBounds, i)}}, "_bucket");
    }
    const double waited =
        sum([](const WorkerStatus& each) -> const Counter& { return each.replies.wait_microseconds; });
    text_.sample(waited / 1e6, {}, "_sum");
    text_.sample(count, {}, "_count");
  }

  void add_limits() {
    gauge("pending_misses", "Questions being asked upstream.", sum(&WorkerStatus::pending_misses));
    counter("overloads_total", "Misses given up, as too many were waiting.", sum(&WorkerStatus::overloads));
    gauge("tcp_connections", "Open connections from clients.", sum(&WorkerStatus::tcp_connections));
    counter("tcp_evictions_total", "Connections closed to make room.", sum(&WorkerStatus::tcp_evictions));
    family("rejections_total", "counter", "Queries and connections that were turned away, by reason.");
    for (std::size_t i = 0; i < kRejectionNames.size(); ++i) {
      text_.sample(sum([i](const WorkerStatus& worker) -> const Counter& { return worker.rejections[i]; }),
                   {{"reason", kRejectionNames[i]}});
    }
  }

  void add_datagrams() {
    family("datagrams_total", "counter", "UDP datagrams from clients, by the way that they came.");
    text_.sample(sum(&WorkerStatus::socket_datagrams), {{"path", "socket"}});
    text_.sample(sum(&WorkerStatus::xdp_datagrams), {{"path", "xdp"}});
  }

  void add_xdp(const std::optional<xdp::Attachment>& attachment) {
    family("xdp_mode", "gauge", "1 for the mode that XDP is in, if it is in use.");
    for (std::size_t mode = 0; mode < xdp::kModeNames.size(); ++mode) {
      const bool is_used = attachment && attachment->mode() == static_cast<xdp::Mode>(mode);
      text_.sample(is_used ? 1 : 0, {{"mode", xdp::kModeNames[mode]}});
    }
    if (!attachment) return;
    double outside = 0;
    for (const xdp::Attachment::Queue& queue : attachment->queues())
      outside += static_cast<double>(queue.rings.frame_count()) - queue.rings.frames_in_rings();
    gauge("xdp_frames_in_flight", "Frames that are in none of the rings, as the kernel has them.", outside);
  }

  void add_files(const Setup& setup, const QueryLogWriter& query_log) {
    family("unusable_files", "gauge", "Files that the settings name and that cannot be used, by kind.");
    for (const auto& [kind, count] : unusable_files(setup, query_log))
      text_.sample(static_cast<double>(count), {{"kind", kind}});
    counter("query_log_drops_total", "Lines that the query log could not take.",
            sum(&WorkerStatus::query_log_drops) + static_cast<double>(query_log.drops()));
  }

  void add_upstreams(const Routes& routes) {
    const auto each = [&](const auto& value_of) {
      for (const auto& upstream : routes.upstreams()) {
        text_.sample(static_cast<double>(value_of(upstream->health[0])), {{"upstream", upstream->text}});
      }
    };
    family("upstream_up", "gauge", "0 while the upstream is taken to be down.");
    each([](const UpstreamHealth& health) { return health.is_down() ? 0 : 1; });
    family("upstream_queries_total", "counter", "Queries sent upstream, retries included.");
    each([](const UpstreamHealth& health) { return health.totals().queries.load(); });
    family("upstream_failures_total", "counter", "Timeouts and network errors.");
    each([](const UpstreamHealth& health) { return health.totals().failures.load(); });
    family("upstream_latency_seconds", "histogram", "Time from a query to its response.");
    for (const auto& upstream : routes.upstreams()) add_latency(*upstream);
  }

  void add_fleet(const fleet::SharedPurgeState& purge_state) {
    using fleet::Counters;
    const auto total = [&](const auto& pick) {
      std::uint64_t count = 0;
      for (const WorkerStatus& worker : workers_) count += std::invoke(pick, worker.fleet);
      return static_cast<double>(count);
    };
    gauge("valkey_up", "1 if no breaker is open and the fleet's purges are being followed.",
          is_valkey_up(workers_, purge_state) ? 1 : 0);
    counter("valkey_breaker_trips_total", "Times that a breaker opened.", total(&Counters::breaker_trips));
    family("valkey_lookups_total", "counter", "Local misses and prefetches, by what came of them in Valkey.");
    for (std::size_t i = 0; i < fleet::kOutcomeNames.size(); ++i) {
      text_.sample(total([i](const Counters& counters) { return counters.lookups[i].load(); }),
                   {{"result", fleet::kOutcomeNames[i]}});
    }
    family("valkey_writes_total", "counter", "Answers sent to Valkey, by result.");
    text_.sample(total(&Counters::writes), {{"result", "stored"}});
    text_.sample(total(&Counters::failed_writes), {{"result", "failed"}});
    counter("fleet_purges_total", "The fleet's purges that were applied to this cache.", total(&Counters::purges));
    gauge("fleet_pending_purges", "Those that larderd has yet to apply.",
          static_cast<double>(purge_state.pending_purges));
    counter("fleet_log_repairs_total", "Times that Valkey had lost purges.", total(&Counters::log_repairs));
  }

  void add_process(const WorkerPool& pool, const Setup& setup, const Reloads& reloads) {
    gauge("workers", "Workers that are serving.", static_cast<double>(pool.serving()));
    counter("worker_restarts_total", "Workers that died or hung.", static_cast<double>(pool.restarts()));
    gauge("cache_connected", "1 if every worker can store answers.", is_cache_connected(pool) ? 1 : 0);
    gauge("block_list_names", "Names on the block lists.", static_cast<double>(setup.block_list.size()));
    family("reloads_total", "counter", "Reloads of the settings, by result.");
    text_.sample(static_cast<double>(reloads.applied), {{"result", "applied"}});
    text_.sample(static_cast<double>(reloads.failed), {{"result", "failed"}});
  }

  [[nodiscard]] const std::string& text() const noexcept { return text_.text(); }

 private:
  void add_latency(const Upstream& upstream) {
    const UpstreamHealth::Totals& totals = upstream.health->totals();
    double count = 0;
    for (std::size_t i = 0; i < totals.responses.size(); ++i) {
      count += static_cast<double>(totals.responses[i].load());
      const std::string bound = bound_text(UpstreamHealth::kLatencyBounds, i);
      text_.sample(count, {{"upstream", upstream.text}, {"le", bound}}, "_bucket");
    }
    text_.sample(in_seconds(Microseconds(totals.latency_microseconds.load())), {{"upstream", upstream.text}}, "_sum");
    text_.sample(count, {{"upstream", upstream.text}}, "_count");
  }

  program::MetricsText& family(std::string_view name, std::string_view type, std::string_view help) {
    return text_.family(fmt::format("larder_resolver_{}", name), type, help);
  }
  void counter(std::string_view name, std::string_view help, double value) {
    family(name, "counter", help).sample(value);
  }
  void gauge(std::string_view name, std::string_view help, double value) { family(name, "gauge", help).sample(value); }

  template <typename Pick>
  [[nodiscard]] double sum(const Pick& pick) const {
    std::uint64_t total = 0;
    for (const WorkerStatus& worker : workers_) total += std::invoke(pick, worker).get();
    return static_cast<double>(total);
  }
  template <typename Member>
  [[nodiscard]] double sum(Member counters, std::size_t index) const {
    return sum([&](const WorkerStatus& worker) -> const Counter& { return (worker.replies.*counters)[index]; });
  }
  [[nodiscard]] double sum(ReplySource source) const {
    return sum(&ReplyCounters::by_source, static_cast<std::size_t>(source));
  }

  std::span<const WorkerStatus> workers_;
  program::MetricsText text_;
};

}  // namespace

std::string metrics_page(const WorkerPool& pool, const Reloader& reloader, const QueryLogWriter& query_log,
                         const ListeningSockets& sockets) {
  const Setup& setup = reloader.setup();
  MetricsPage page(pool.statuses());
  page.add_replies();
  page.add_reply_times();
  page.add_limits();
  page.add_datagrams();
  if (!setup.config.startup.xdp.empty()) page.add_xdp(sockets.xdp());
  page.add_upstreams(setup.routes);
  if (setup.valkey) page.add_fleet(setup.purge_state[0]);
  page.add_files(setup, query_log);
  page.add_process(pool, setup, reloader.reloads());
  return page.text();
}

}  // namespace larder::resolver
