#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/resolver/config/networks.hpp"

namespace larder::resolver {

// A descriptor that a later resolver should get. Releases know each other's names, so a name never changes.
struct NamedSocket {
  std::string name;
  int fd;
};

// Holds the sockets of an earlier resolver, which come from systemd or from a takeover, until they are taken into use.
class InheritedSockets {
 public:
  // Collects what systemd has passed (see sd_listen_fds(3)). Call it before any descriptor is opened.
  [[nodiscard]] static InheritedSockets from_service_manager();

  void add(std::string name, Fd socket) { sockets_.emplace(std::move(name), std::move(socket)); }

  // Returns all that are bound to the address, whatever their names. `type` is SOCK_DGRAM or SOCK_STREAM.
  [[nodiscard]] std::vector<Fd> take_bound(const Address& address, int type);
  // The result is empty if there is none.
  [[nodiscard]] Fd take_named(const std::string& name);
  // Closes those that nobody has taken, and has systemd do so too, so that their ports are free.
  void close_rest();

 private:
  std::multimap<std::string, Fd> sockets_;
};

// Gives systemd the sockets to hold until the next start, if the unit has a store for them.
void store_with_service_manager(const std::vector<NamedSocket>& sockets);

}  // namespace larder::resolver
