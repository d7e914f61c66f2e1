#pragma once

#include <deque>

#include "client/common/report/report.hpp"
#include "client/resolver/supervisor/reloader.hpp"
#include "client/resolver/supervisor/worker_pool.hpp"

namespace larder::resolver {

// Tells `larder top` and `larder doctor` how this resolver fares. It never waits for them.
class ReportServer {
 public:
  // Readers see the user that this process has now, so construct it after root is dropped.
  ReportServer(program::EventLoop& loop, const Reloader& reloader, const WorkerPool& pool,
               const QueryLogWriter& query_log);

 private:
  // The upstreams' totals at one time, by address.
  struct Reading {
    Clock::time_point time;
    std::map<std::string, report::Upstream> totals;
  };

  void tick();
  void serve();
  [[nodiscard]] arena::CacheDir directory() const { return arena::CacheDir(reloader_.setup().config.directory); }
  [[nodiscard]] Reading read_upstreams() const;
  [[nodiscard]] std::vector<report::Upstream> upstream_rates() const;
  [[nodiscard]] report::Report make_report(bool shows_clients);

  program::EventLoop& loop_;
  const Reloader& reloader_;
  const WorkerPool& pool_;
  const QueryLogWriter& query_log_;
  std::string cache_id_;
  Fd listener_;
  std::optional<program::Watch> watch_;
  program::Timer ticker_;
  std::deque<Reading> readings_;  // There is one for each of the last seconds, the oldest first.
  const Time started_at_ = current_time();
  // The summary is of whole seconds, so it is made at most once in each, however many ask.
  Time summarized_at_ = 0;
  report::Traffic traffic_;
};

}  // namespace larder::resolver
