#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {
namespace {

// Returns one part of a Setup: the previous one's if its files are not to be read, and otherwise a new one.
template <typename Part>
Part read_or_share(bool reads, const Config& config, const Setup* previous, Part Setup::*part) {
  if (previous == nullptr) return Part(config, nullptr);
  return reads ? Part(config, &(previous->*part)) : previous->*part;
}

}  // namespace

Setup::Setup(Config settings, const Setup* previous, Files changed)
    : config(std::move(settings)),
      hosts(read_or_share(changed == Files::all || changed == Files::hosts, config, previous, &Setup::hosts)),
      block_list(read_or_share(changed == Files::all || changed == Files::lists, config, previous, &Setup::block_list)),
      routes(config, previous != nullptr ? &previous->routes : nullptr) {
  config.cache.upstreams = routes.text();
  if (previous != nullptr && changed != Files::all) {
    tls = previous->tls;
    valkey = previous->valkey;
  }
  const auto uses_tls = [](const auto& upstream) { return upstream->endpoint.protocol == Endpoint::Protocol::tls; };
  if (!tls && (!config.tls_ca_file.empty() || std::ranges::any_of(routes.upstreams(), uses_tls))) {
    tls = std::make_shared<net::TlsContext>(config.tls_ca_file);
  }
  if (config.valkey.servers.empty()) return;
  if (!valkey) valkey = std::make_shared<valkey::Config>(config.valkey);
  purge_state = SharedArray<fleet::SharedPurgeState>();
}

}  // namespace larder::resolver
