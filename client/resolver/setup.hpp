#pragma once

#include "client/common/fleet/shared_state.hpp"
#include "client/common/net/stream.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/local/block_list.hpp"
#include "client/resolver/local/hosts.hpp"
#include "client/resolver/sources/failure_cache.hpp"
#include "client/resolver/sources/routes.hpp"
#include "client/resolver/worker/prefetch.hpp"

namespace larder::resolver {

// The settings, and all that is built from them. The supervisor makes one at start and on each reload, and workers
// inherit it by fork, so a worker opens no file of the operator's and has nothing left to go wrong with one.
struct Setup {
  // Reads every file that the settings name. Throws if one will not do. `previous` may be null.
  Setup(Config settings, const Setup* previous);

  Config config;
  Networks allowed;
  Hosts hosts;
  BlockList block_list;
  Routes routes;
  std::optional<net::TlsContext> tls;
  FailureCache failures;
  Prefetch prefetch;
  std::optional<fleet::ValkeyConfig> valkey;
  Shared<fleet::SharedPurgeState> purge_state{0};  // One, if there is a Valkey.
};

}  // namespace larder::resolver
