#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "bench/workload/workload.hpp"

namespace larder::bench {

// `attach` is bind or connect.
[[nodiscard]] inline Fd loopback_socket(std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int buffer_bytes = 4 * kMiB;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw os_error("cannot use UDP port " + std::to_string(port));
  }
  return socket;
}

// Datagrams that come or go in one system call. Each goes back to where the last in its place came from.
class Datagrams {
 public:
  static constexpr std::size_t kCapacity = 64;

  enum class Peers : bool { connected, many };

  explicit Datagrams(Peers peers) noexcept {
    for (std::size_t i = 0; i < kCapacity; ++i) {
      parts_[i] = {buffers_[i].data(), kResponseRoom};
      headers_[i].msg_hdr = {.msg_name = peers == Peers::many ? &peers_[i] : nullptr,
                             .msg_namelen = peers == Peers::many ? socklen_t{sizeof(sockaddr_in)} : 0,
                             .msg_iov = &parts_[i],
                             .msg_iovlen = 1};
    }
  }
  Datagrams(const Datagrams&) = delete;
  Datagrams& operator=(const Datagrams&) = delete;

  // Waits for the first, and returns how many came; 0 after the socket's timeout.
  std::size_t receive(const Fd& socket) noexcept {
    for (iovec& part : parts_) part.iov_len = kResponseRoom;
    const int count = ::recvmmsg(socket.get(), headers_.data(), kCapacity, MSG_WAITFORONE, nullptr);
    for (int i = 0; i < count; ++i) resize(i, headers_[i].msg_len);
    return count < 0 ? 0 : count;
  }
  // What cannot be sent is lost, as on a network.
  void send(const Fd& socket, std::size_t count) noexcept {
    if (count > 0) ::sendmmsg(socket.get(), headers_.data(), static_cast<unsigned>(count), 0);
  }

  [[nodiscard]] Bytes operator[](std::size_t i) const noexcept { return {buffers_[i].data(), parts_[i].iov_len}; }
  [[nodiscard]] std::uint8_t* buffer(std::size_t i) noexcept { return buffers_[i].data(); }
  void resize(std::size_t i, std::size_t bytes) noexcept { parts_[i].iov_len = bytes; }

 private:
  std::array<mmsghdr, kCapacity> headers_{};
  std::array<iovec, kCapacity> parts_{};
  std::array<sockaddr_in, kCapacity> peers_{};
  std::array<std::array<std::uint8_t, kResponseRoom>, kCapacity> buffers_{};
};

}  // namespace larder::bench
