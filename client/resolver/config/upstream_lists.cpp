#include "client/resolver/config/upstream_lists.hpp"

#include <algorithm>

#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

void add_endpoint(UpstreamList& list, const Endpoint& endpoint) {
  if (std::ranges::count(list.endpoints, endpoint.text(), &Endpoint::text) == 0) list.endpoints.push_back(endpoint);
}

void fill_upstream_list(UpstreamList& list, const Config& config) {
  list.endpoints.clear();
  list.in_order = config.upstreams_in_order;
  for (const UpstreamEntry& entry : list.entries) {
    if (const auto* path = std::get_if<std::string>(&entry)) {
      const ResolvConf& file = config.resolv_confs.at(*path);
      for (const Endpoint& server : file.servers) add_endpoint(list, server);
      list.in_order = list.in_order || !file.rotates;
    } else {
      add_endpoint(list, std::get<Endpoint>(entry));
    }
  }
}

}  // namespace

void fill_upstream_lists(Config& config, const Config* previous) {
  for (auto& [path, file] : config.resolv_confs) {
    const bool is_known = previous != nullptr && previous->resolv_confs.contains(path);
    const ResolvConf before = is_known ? previous->resolv_confs.at(path) : ResolvConf{};
    file = ResolvConf::read(path, config.startup.listen, before);
    for (const std::string& warning : file.warnings) {
      if (std::ranges::count(before.warnings, warning) == 0) program::log_line(warning);
    }
  }
  for (auto& [zone, list] : config.forward) fill_upstream_list(list, config);
}

bool have_same_upstreams(const Config& a, const Config& b) {
  return std::ranges::equal(a.forward, b.forward, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.in_order == other.second.in_order &&
           std::ranges::equal(one.second.endpoints, other.second.endpoints, {}, &Endpoint::text, &Endpoint::text);
  });
}

}  // namespace larder::resolver
