// The verdicts that the metrics and the reports share.
#pragma once

#include <algorithm>

#include "client/resolver/supervisor/query_log_writer.hpp"
#include "client/resolver/supervisor/worker_pool.hpp"
#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {

// Returns true if every worker can store answers.
[[nodiscard]] inline bool is_cache_connected(const WorkerPool& pool) {
  const auto is_cut_off = [](const WorkerStatus& worker) { return worker.serving && !worker.cache_connected; };
  return pool.serving() != 0 && std::ranges::none_of(pool.statuses(), is_cut_off);
}

// Returns true if no breaker is open, and the fleet's purges are being followed.
[[nodiscard]] inline bool is_valkey_up(std::span<const WorkerStatus> workers, const fleet::SharedPurgeState& purges) {
  const auto is_cut_off = [](const WorkerStatus& worker) { return worker.serving && !worker.fleet.connected; };
  return purges.is_current() && std::ranges::none_of(workers, is_cut_off);
}

// Returns each kind of file that the settings can name, with how many of that kind cannot be used.
[[nodiscard]] inline auto unusable_files(const Setup& setup, const QueryLogWriter& query_log) {
  const auto is_unusable = [](const auto& path_and_file) { return !path_and_file.second.is_usable; };
  return std::to_array<std::pair<std::string_view, std::size_t>>(
      {{"resolv_conf", std::ranges::count_if(setup.config.resolv_confs, is_unusable)},
       {"hosts", setup.hosts.unusable_files()},
       {"list", setup.block_list.unusable_files()},
       {"query_log", query_log.is_unusable() ? 1 : 0}});
}

}  // namespace larder::resolver
