#pragma once

#include <sys/socket.h>

#include <array>

#include "client/lib/dns/reply.hpp"
#include "client/resolver/basics.hpp"

namespace larder::resolver {

struct Client;

// Where queries come in, and where the replies that had to wait go out.
class Listener {
 public:
  // Queues a reply until the end of the loop's turn. The client may have gone.
  virtual void deliver(const Client& client, Bytes reply) = 0;

 protected:
  ~Listener() = default;
};

// Who asked, and the way back.
struct Client {
  Address address;
  dns::Transport transport = dns::Transport::udp;
  Listener* listener = nullptr;
  std::uint64_t connection = 0;
  // On a wildcard UDP listener, the control message that names the address that was asked.
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof(in6_pktinfo))> control{};
};

// For a reply that is the same for every subnet.
[[nodiscard]] inline dns::ReplyOptions reply_options(const Client& client, bool subnets,
                                                     std::optional<dns::ExtendedError> error = std::nullopt) noexcept {
  return {
      .transport = client.transport, .scope = subnets ? std::optional<std::uint8_t>(0) : std::nullopt, .error = error};
}

}  // namespace larder::resolver
