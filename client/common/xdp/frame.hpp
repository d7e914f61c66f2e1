// Reads the UDP datagram in an Ethernet frame, and turns the frame into its reply in place.
#pragma once

#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include <algorithm>
#include <optional>

#include "arena/support/base/bytes.hpp"

namespace larder::xdp {

// Returns the ones' complement sum (RFC 1071) of the bytes and of `start`. Like `start`, it is in network order.
[[nodiscard]] inline std::uint16_t internet_sum(Bytes bytes, std::uint64_t start = 0) noexcept {
  std::uint64_t sum = start;
  const auto add = [&](std::uint64_t word) { sum += (word >> 32) + (word & UINT32_MAX); };
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) add(load_unaligned<std::uint64_t>(bytes.data()));
  for (std::size_t i = 0; i < bytes.size(); ++i) sum += std::uint64_t{bytes[i]} << (i % 2 * 8);
  for (const unsigned half : {32, 16, 16, 16}) sum = (sum >> half) + (sum & ((std::uint64_t{1} << half) - 1));
  return static_cast<std::uint16_t>(sum);
}

class Datagram {
 public:
  Datagram() = default;

  // Returns nothing unless the frame holds a whole datagram with no IP options, and its checksums are right.
  [[nodiscard]] static std::optional<Datagram> parse(MutableBytes frame) noexcept {
    if (frame.size() < ETH_HLEN + sizeof(iphdr) + sizeof(udphdr)) return std::nullopt;
    const std::uint16_t type = ntohs(load_unaligned<ethhdr>(frame.data()).h_proto);
    Datagram datagram(frame.data(), type == ETH_P_IPV6);
    if ((type != ETH_P_IP && type != ETH_P_IPV6) || frame.size() < datagram.header_bytes()) return std::nullopt;
    const std::size_t ip_payload_bytes = datagram.is_v6_ ? datagram.read_ipv6() : datagram.read_ipv4();
    const auto udp = load_unaligned<udphdr>(datagram.udp());
    const std::size_t udp_bytes = ntohs(udp.len);
    if (udp_bytes < sizeof udp || udp_bytes > ip_payload_bytes ||
        ip_payload_bytes > frame.size() - (datagram.header_bytes() - sizeof udp)) {
      return std::nullopt;
    }
    datagram.payload_bytes_ = udp_bytes - sizeof udp;
    // A sender on this host, behind veth, leaves its checksum unfinished: it covers only the pseudo-header.
    const std::uint16_t pseudo_header = datagram.pseudo_header_sum(udp_bytes);
    const bool is_right = udp.check == 0 ? !datagram.is_v6_
                                         : udp.check == pseudo_header ||
                                               internet_sum({datagram.udp(), udp_bytes}, pseudo_header) == UINT16_MAX;
    return is_right && udp.source != 0 ? std::optional(datagram) : std::nullopt;
  }

  [[nodiscard]] Bytes source_ip() const noexcept { return {udp() - 2 * ip_bytes(), ip_bytes()}; }
  [[nodiscard]] Bytes destination_ip() const noexcept { return {udp() - ip_bytes(), ip_bytes()}; }
  [[nodiscard]] std::uint16_t source_port() const noexcept { return ntohs(load_unaligned<udphdr>(udp()).source); }
  [[nodiscard]] std::uint16_t destination_port() const noexcept { return ntohs(load_unaligned<udphdr>(udp()).dest); }
  // This counts the Ethernet, IP and UDP headers.
  [[nodiscard]] std::size_t header_bytes() const noexcept {
    return ETH_HLEN + (is_v6_ ? sizeof(ip6_hdr) : sizeof(iphdr)) + sizeof(udphdr);
  }
  [[nodiscard]] MutableBytes payload() const noexcept { return {frame_ + header_bytes(), payload_bytes_}; }

  // Addresses the frame to its sender, and returns its size. Requires that a reply of this size has replaced the
  // payload. `id` is for IPv4, where a router may fragment the reply.
  std::size_t turn_into_reply(std::size_t reply_bytes, std::uint16_t id) const noexcept {
    swap_halves<ETH_ALEN>(frame_);
    const auto udp_bytes = static_cast<std::uint16_t>(sizeof(udphdr) + reply_bytes);
    is_v6_ ? write_ipv6(udp_bytes) : write_ipv4(udp_bytes, id);
    auto header = load_unaligned<udphdr>(udp());
    std::swap(header.source, header.dest);
    header.len = htons(udp_bytes);
    header.check = 0;
    const auto check = static_cast<std::uint16_t>(~internet_sum(
        {udp() + sizeof header, reply_bytes}, internet_sum(object_bytes(header), pseudo_header_sum(udp_bytes))));
    header.check = check != 0 ? check : UINT16_MAX;
    store_unaligned(udp(), header);
    return header_bytes() + reply_bytes;
  }

 private:
  static constexpr std::uint8_t kHopLimit = 64;

  Datagram(std::uint8_t* frame, bool is_v6) noexcept : frame_(frame), is_v6_(is_v6) {}

  template <std::size_t kHalfBytes>
  static void swap_halves(std::uint8_t* both) noexcept {
    using Half = std::array<std::uint8_t, kHalfBytes>;
    const auto first = load_unaligned<Half>(both);
    store_unaligned(both, load_unaligned<Half>(both + kHalfBytes));
    store_unaligned(both + kHalfBytes, first);
  }

  [[nodiscard]] std::uint8_t* ip() const noexcept { return frame_ + ETH_HLEN; }
  [[nodiscard]] std::uint8_t* udp() const noexcept { return frame_ + header_bytes() - sizeof(udphdr); }
  [[nodiscard]] std::size_t ip_bytes() const noexcept { return is_v6_ ? sizeof(in6_addr) : sizeof(in_addr); }
  [[nodiscard]] std::uint16_t pseudo_header_sum(std::size_t udp_bytes) const noexcept {
    return internet_sum({udp() - 2 * ip_bytes(), 2 * ip_bytes()},
                        htons(IPPROTO_UDP) + htons(static_cast<std::uint16_t>(udp_bytes)));
  }

  // These two return the size of what the IP header carries, or 0 if that is not a whole UDP datagram.
  [[nodiscard]] std::size_t read_ipv4() const noexcept {
    const auto header = load_unaligned<iphdr>(ip());
    const bool is_plain = header.version == 4 && header.ihl == sizeof header / 4 && header.protocol == IPPROTO_UDP &&
                          (ntohs(header.frag_off) & (IP_MF | IP_OFFMASK)) == 0;
    if (!is_plain || internet_sum({ip(), sizeof header}) != UINT16_MAX) return 0;
    return std::max<std::size_t>(ntohs(header.tot_len), sizeof header) - sizeof header;
  }
  [[nodiscard]] std::size_t read_ipv6() const noexcept {
    const auto header = load_unaligned<ip6_hdr>(ip());
    return header.ip6_vfc >> 4 == 6 && header.ip6_nxt == IPPROTO_UDP ? ntohs(header.ip6_plen) : 0;
  }

  void write_ipv4(std::uint16_t udp_bytes, std::uint16_t id) const noexcept {
    auto header = load_unaligned<iphdr>(ip());
    std::swap(header.saddr, header.daddr);
    header.tos = 0;
    header.tot_len = htons(static_cast<std::uint16_t>(sizeof header + udp_bytes));
    header.id = id;
    header.frag_off = header.check = 0;
    header.ttl = kHopLimit;
    header.check = static_cast<std::uint16_t>(~internet_sum(object_bytes(header)));
    store_unaligned(ip(), header);
  }
  void write_ipv6(std::uint16_t udp_bytes) const noexcept {
    auto header = load_unaligned<ip6_hdr>(ip());
    std::swap(header.ip6_src, header.ip6_dst);
    header.ip6_flow = htonl(6U << 28);
    header.ip6_plen = htons(udp_bytes);
    header.ip6_hlim = kHopLimit;
    store_unaligned(ip(), header);
  }

  std::uint8_t* frame_ = nullptr;
  bool is_v6_ = false;
  std::size_t payload_bytes_ = 0;
};

}  // namespace larder::xdp
