// A new resolver takes over from a running one in three steps, on a Unix socket that both can name:
//
// 1. The new one connects, and the old one sends it each of its sockets in a packet, which holds the socket's name.
// 2. Both serve from those sockets. If the connection ends now, the old one just goes on.
// 3. The new one sends "ready", and the old one finishes the queries that it holds.
//
// Releases must be able to take over from each other, so a name or a packet that is not known is ignored.
#pragma once

#include "arena/support/daemon/event_loop.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/listeners/inherited_sockets.hpp"

namespace larder::resolver {

class Takeover {
 public:
  struct Callbacks {
    std::function<std::vector<NamedSocket>()> sockets;
    std::function<void()> on_replaced;
  };

  Takeover(program::EventLoop& loop, const Config& config, Callbacks callbacks);

  // Adds the sockets of the running resolver, if there is one. `user` is whom this process will run as. Throws if that
  // resolver is neither root's nor that user's, or does not respond.
  void take_sockets(InheritedSockets& inherited, uid_t user);
  // Call it once this resolver serves. It releases the earlier one, and lets a later one take over in turn.
  void finish();
  void stop_offering() noexcept;

 private:
  void accept_successor();
  void hear_from_successor();

  program::EventLoop& loop_;
  std::string name_;
  Callbacks callbacks_;
  Fd predecessor_;
  Fd listener_;
  Fd successor_;
  std::optional<program::Watch> listener_watch_;
  std::optional<program::Watch> successor_watch_;
};

}  // namespace larder::resolver
