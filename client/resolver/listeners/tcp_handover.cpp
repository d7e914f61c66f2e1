#include "client/resolver/listeners/tcp_handover.hpp"

#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::resolver {

TcpHandover::TcpHandover() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw os_error("cannot open a socket pair");
  }
  sending_.reset(ends[0]);
  receiving_.reset(ends[1]);
}

bool TcpHandover::send(int connection, Bytes unread) const noexcept {
  return send_packet(sending_.get(), unread, connection);
}

std::optional<TcpHandover::Passed> TcpHandover::receive() const {
  const ssize_t size = ::recv(receiving_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  if (size < 0) return std::nullopt;
  Passed passed{.unread = std::vector<std::uint8_t>(size)};
  if (receive_packet(receiving_.get(), passed.unread, passed.connection) != size || !passed.connection)
    return std::nullopt;
  return passed;
}

}  // namespace larder::resolver
