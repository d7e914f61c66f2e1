#include "client/resolver/listeners/tcp_handover.hpp"

#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::resolver {
namespace {

// This holds a PROXY header and all but the last byte of a frame.
constexpr std::size_t kMaxUnreadBytes = 68 * kKiB;
constexpr int kQueueBytes = 4 * kMiB;

}  // namespace

TcpHandover::TcpHandover(Fd sending, Fd receiving) : sending_(std::move(sending)), receiving_(std::move(receiving)) {
  if (sending_ && receiving_) return;
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw os_error("cannot open a socket pair");
  }
  sending_.reset(ends[0]);
  receiving_.reset(ends[1]);
  // During a restart nobody reads the queue, and each connection in it takes up most of a kilobyte.
  if (::setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &kQueueBytes, sizeof kQueueBytes) != 0)
    ::setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &kQueueBytes, sizeof kQueueBytes);
}

bool TcpHandover::send(int connection, Bytes unread) const noexcept {
  return send_packet(sending_.get(), unread, connection);
}

std::optional<TcpHandover::Passed> TcpHandover::receive() const {
  Passed passed{.unread = std::vector<std::uint8_t>(kMaxUnreadBytes)};
  const ssize_t size = receive_packet(receiving_.get(), passed.unread, passed.connection);
  if (size < 0 || !passed.connection) return std::nullopt;
  passed.unread.resize(size);
  passed.unread.shrink_to_fit();
  return passed;
}

}  // namespace larder::resolver
