#pragma once

#include "client/common/fleet/shared_state.hpp"
#include "client/common/net/stream.hpp"
#include "client/common/net/tls_server.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/local/block_list.hpp"
#include "client/resolver/local/hosts.hpp"
#include "client/resolver/sources/failure_cache.hpp"
#include "client/resolver/sources/routes.hpp"
#include "client/resolver/worker/cookies.hpp"
#include "client/resolver/worker/rate_limiter.hpp"

namespace larder::resolver {

// The kinds of file that can be read again on their own. `all` includes the settings, certificates and passwords.
enum class Files { resolv_confs, hosts, lists, all };

// The settings, and everything that is built from them. The supervisor makes one at start and on each reload. Workers
// inherit it through fork(), so they never open the operator's files, and a bad file cannot stop one.
struct Setup {
  // Reads the hosts files, lists, certificates and passwords that the settings name, and throws if one of the last two
  // kinds is invalid. `previous` is null at start. Otherwise what has not `changed` is shared with it, and not read.
  Setup(Config settings, const Setup* previous, Files changed = Files::all);

  Config config;
  Hosts hosts;
  BlockList block_list;
  Routes routes;
  std::shared_ptr<const net::TlsContext> tls;
  std::shared_ptr<const net::TlsIdentity> identity;  // This is null unless a listener is encrypted.
  std::vector<CookieSecret> cookie_secrets;
  // A query is proven if it cannot have a forged address: it came over a connection, or with a valid cookie.
  RateLimiter unproven_queries{config.rate_limit};
  RateLimiter proven_queries{config.rate_limit};
  RateLimiter handshakes{RateLimit{}};
  FailureCache failures;
  std::shared_ptr<const valkey::Config> valkey;
  SharedArray<fleet::SharedPurgeState> purge_state{0};  // This has one element with Valkey, and none without.
};

}  // namespace larder::resolver
