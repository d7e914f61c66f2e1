#pragma once

#include <string>
#include <vector>

#include "client/common/net/endpoint.hpp"

namespace larder::resolver {

// What a file in the form of resolv.conf says about upstreams.
struct ResolvConf {
  // Reads the file, and skips the lines that cannot be used, as glibc does. Those include a server that is this
  // resolver, which serves on `listen`. If no server is left, the result has those of `previous`.
  [[nodiscard]] static ResolvConf read(const std::string& path, const std::vector<net::Endpoint>& listen,
                                       const ResolvConf& previous);

  std::vector<net::Endpoint> servers;
  bool rotates = false;  // The file says `options rotate`, so the order of its servers means nothing.
  bool is_usable = true;
  std::vector<std::string> warnings;
};

}  // namespace larder::resolver
