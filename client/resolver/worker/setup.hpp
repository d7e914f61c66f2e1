#pragma once

#include "client/common/fleet/shared_state.hpp"
#include "client/common/net/stream.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/local/block_list.hpp"
#include "client/resolver/local/hosts.hpp"
#include "client/resolver/sources/failure_cache.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

// The settings, and everything that is built from them. The supervisor makes one at start and on each reload. Workers
// inherit it through fork(), so they never open the operator's files, and a bad file cannot stop one.
struct Setup {
  // Reads every file that the settings name, and throws if one is invalid. `previous` is null except on a reload.
  Setup(Config settings, const Setup* previous);

  Config config;
  Hosts hosts;
  BlockList block_list;
  Routes routes;
  std::optional<net::TlsContext> tls;
  FailureCache failures;
  std::optional<valkey::Config> valkey;
  SharedArray<fleet::SharedPurgeState> purge_state{0};  // This has one element with Valkey, and none without.
};

}  // namespace larder::resolver
