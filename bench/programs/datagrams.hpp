#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "bench/workload/workload.hpp"

namespace larder::bench {

// Returns a UDP socket for a port. `attach` is ::bind for a server, or ::connect for a client.
[[nodiscard]] inline Fd udp_socket(std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t),
                                   const std::string& ipv4 = "127.0.0.1") {
  Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int buffer_bytes = 4 * kMiB;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
  const sockaddr_in address{AF_INET, htons(port), {::inet_addr(ipv4.c_str())}};
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw os_error("cannot use UDP port " + std::to_string(port));
  }
  return socket;
}

// Receives or sends many datagrams in one system call. A server's datagram i goes to whoever sent it datagram i.
class DatagramBatch {
 public:
  static constexpr std::size_t kCapacity = 64;

  enum class Peers : bool { connected, many };

  explicit DatagramBatch(Peers peers) noexcept {
    for (std::size_t i = 0; i < kCapacity; ++i) {
      parts_[i] = {buffers_[i].data(), kResponseRoom};
      headers_[i].msg_hdr = {.msg_name = peers == Peers::many ? &peers_[i] : nullptr,
                             .msg_namelen = peers == Peers::many ? socklen_t{sizeof(sockaddr_in)} : 0,
                             .msg_iov = &parts_[i],
                             .msg_iovlen = 1};
    }
  }
  DatagramBatch(const DatagramBatch&) = delete;
  DatagramBatch& operator=(const DatagramBatch&) = delete;

  // Waits for at least one datagram. Returns how many came, which is 0 if the socket timed out.
  std::size_t receive(const Fd& socket) noexcept {
    for (iovec& part : parts_) part.iov_len = kResponseRoom;
    const int count = ::recvmmsg(socket.get(), headers_.data(), kCapacity, MSG_WAITFORONE, nullptr);
    for (int i = 0; i < count; ++i) resize(i, headers_[i].msg_len);
    return count < 0 ? 0 : count;
  }
  // Sends the first `count` datagrams. Any that cannot be sent are dropped, as on a network.
  void send(const Fd& socket, std::size_t count) noexcept {
    if (count > 0) ::sendmmsg(socket.get(), headers_.data(), static_cast<unsigned>(count), 0);
  }

  [[nodiscard]] Bytes operator[](std::size_t i) const noexcept { return {buffers_[i].data(), parts_[i].iov_len}; }
  [[nodiscard]] std::uint8_t* buffer(std::size_t i) noexcept { return buffers_[i].data(); }
  [[nodiscard]] const sockaddr_in& peer(std::size_t i) const noexcept { return peers_[i]; }
  void resize(std::size_t i, std::size_t bytes) noexcept { parts_[i].iov_len = bytes; }

 private:
  std::array<mmsghdr, kCapacity> headers_{};
  std::array<iovec, kCapacity> parts_{};
  std::array<sockaddr_in, kCapacity> peers_{};
  std::array<std::array<std::uint8_t, kResponseRoom>, kCapacity> buffers_{};
};

}  // namespace larder::bench
