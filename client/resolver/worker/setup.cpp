#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {

Setup::Setup(Config settings, const Setup* previous)
    : config(std::move(settings)),
      hosts(config, previous != nullptr ? &previous->hosts : nullptr),
      block_list(config, previous != nullptr ? &previous->block_list : nullptr),
      routes(config, previous != nullptr ? &previous->routes : nullptr) {
  config.cache.upstreams = routes.text();
  const auto uses_tls = [](const auto& upstream) { return upstream->endpoint.protocol == Endpoint::Protocol::tls; };
  if (!config.tls_ca_file.empty() || std::ranges::any_of(routes.upstreams(), uses_tls)) tls.emplace(config.tls_ca_file);
  if (!config.valkey.servers.empty()) {
    valkey.emplace(config.valkey);
    purge_state = SharedArray<fleet::SharedPurgeState>();
  }
}

}  // namespace larder::resolver
