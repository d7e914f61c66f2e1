// Packets on a Unix socket, each with at most one file descriptor. No call raises SIGPIPE, and only one blocks.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder {

// Sends no descriptor if `attached_fd` is negative. Returns false, with errno set, on a failure.
[[nodiscard]] inline bool send_packet(int socket, Bytes packet, int attached_fd = -1) noexcept {
  iovec part{const_cast<std::uint8_t*>(packet.data()), packet.size()};
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof attached_fd)> control{};
  store_unaligned(control.data(), cmsghdr{CMSG_LEN(sizeof attached_fd), SOL_SOCKET, SCM_RIGHTS});
  store_unaligned(control.data() + CMSG_LEN(0), attached_fd);
  const msghdr message{nullptr, 0, &part, 1, control.data(), attached_fd >= 0 ? control.size() : 0, 0};
  return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

// Does the same, but waits for up to `limit` if the receiver's queue is full.
[[nodiscard]] inline bool send_packet_within(std::chrono::milliseconds limit, int socket, Bytes packet,
                                             int attached_fd = -1) noexcept {
  for (pollfd writable{socket, POLLOUT, 0}; !send_packet(socket, packet, attached_fd);) {
    if (errno != EAGAIN || poll(&writable, 1, static_cast<int>(limit.count())) != 1) return false;
  }
  return true;
}

// Returns what recv() would. If descriptors came with the packet, `attached` gets the first and the rest are closed.
[[nodiscard]] inline ssize_t receive_packet(int socket, MutableBytes packet, Fd& attached) noexcept {
  iovec part{packet.data(), packet.size()};
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &part, 1, control.data(), control.size(), 0};
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS) return size;
  for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
    Fd fd(load_unaligned<int>(CMSG_DATA(rights) + at));
    if (!attached) attached = std::move(fd);
  }
  return size;
}

}  // namespace larder
