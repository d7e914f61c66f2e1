#include "client/resolver/listeners/handover.hpp"

#include <sys/socket.h>

#include <array>

#include "arena/support/base/error.hpp"

namespace larder::resolver {
namespace {

// A datagram with one descriptor.
struct Envelope {
  explicit Envelope(Bytes bytes) : vector{const_cast<std::uint8_t*>(bytes.data()), bytes.size()} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec vector;
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &vector, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Handover::Handover() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw os_error("cannot open a socket pair");
  }
  sending_.reset(ends[0]);
  receiving_.reset(ends[1]);
}

bool Handover::send(int connection, Bytes unread) const noexcept {
  Envelope envelope(unread);
  const cmsghdr rights{.cmsg_len = CMSG_LEN(sizeof connection), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store_unaligned(envelope.control.data(), rights);
  store_unaligned(envelope.control.data() + CMSG_LEN(0), connection);
  return ::sendmsg(sending_.get(), &envelope.header, 0) >= 0;
}

std::optional<Handover::Parcel> Handover::receive() const {
  const ssize_t size = ::recv(receiving_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  if (size < 0) return std::nullopt;
  Parcel parcel{.unread = std::vector<std::uint8_t>(size)};
  Envelope envelope(parcel.unread);
  const ssize_t received = ::recvmsg(receiving_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (received < 0 || CMSG_FIRSTHDR(&envelope.header) == nullptr) return std::nullopt;
  parcel.connection.reset(load_unaligned<int>(envelope.control.data() + CMSG_LEN(0)));
  return received == size ? std::optional(std::move(parcel)) : std::nullopt;
}

}  // namespace larder::resolver
