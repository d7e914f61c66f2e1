#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {
namespace {

// A handshake takes as much CPU as hundreds of hits.
constexpr RateLimit kHandshakeLimit{.per_second = 250};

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
    identity = previous->identity;
    cookie_secrets = previous->cookie_secrets;
    valkey = previous->valkey;
  }
  const auto uses_tls = [](const auto& upstream) { return upstream->endpoint.is_encrypted(); };
  if (!tls && (!config.tls_ca_file.empty() || std::ranges::any_of(routes.upstreams(), uses_tls))) {
    tls = std::make_shared<net::TlsContext>(config.tls_ca_file);
  }
  if (std::ranges::any_of(config.startup.listen, &Endpoint::is_encrypted)) {
    if (!identity) identity = std::make_shared<net::TlsIdentity>(config.tls_cert_file, config.tls_key_file);
    handshakes = RateLimiter(kHandshakeLimit);
  }
  if (config.cookies && cookie_secrets.empty()) cookie_secrets = read_cookie_secrets(config.cookie_secret_file);
  if (config.valkey.servers.empty()) return;
  if (!valkey) valkey = std::make_shared<valkey::Config>(config.valkey);
  purge_state = SharedArray<fleet::SharedPurgeState>();
}

}  // namespace larder::resolver
