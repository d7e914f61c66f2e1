// Packets on a Unix socket, each with at most one file descriptor. No call raises SIGPIPE, and only one blocks.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <string_view>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder {

// Opens a non-blocking socket, and applies connect() or bind() to it with a name in the abstract namespace. The result
// is empty, with errno set, on a failure.
[[nodiscard]] inline Fd open_abstract_socket(std::string_view name, int (*operation)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t name_bytes = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_bytes);
  Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return socket && operation(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ? std::move(socket)
                                                                                                   : Fd();
}

// Returns who is at the other end. If the kernel does not say, the user and the group are ones that nobody has.
[[nodiscard]] inline ucred peer_of(const Fd& socket) noexcept {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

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
