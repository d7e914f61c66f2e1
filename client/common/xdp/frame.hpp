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

// Adds up 16-bit words for the Internet checksum (RFC 1071). All words are in network order.
class InternetSum {
 public:
  InternetSum& add(std::uint64_t words) noexcept {
    sum_ += words;
    return *this;
  }
  // Requires at least eight bytes.
  InternetSum& add(Bytes bytes) noexcept {
    const std::uint8_t* at = bytes.data();
    for (std::size_t left = bytes.size() / 8; left != 0; --left, at += 8) add(load_unaligned<std::uint64_t>(at));
    // The last few bytes come from one load that overlaps the others, since a loop's end would be mispredicted.
    return add(load_unaligned<std::uint64_t>(bytes.last(8).data()) >> 8 >> (56 - bytes.size() % 8 * 8));
  }

  [[nodiscard]] std::uint16_t value() const noexcept {
    const auto low = static_cast<std::uint64_t>(sum_);
    std::uint64_t sum = (low >> 32) + (low & UINT32_MAX) + static_cast<std::uint64_t>(sum_ >> 64);
    for (int fold = 0; fold < 3; ++fold) sum = (sum >> 16) + (sum & UINT16_MAX);
    return static_cast<std::uint16_t>(sum);
  }
  [[nodiscard]] std::uint16_t checksum() const noexcept { return static_cast<std::uint16_t>(~value()); }

 private:
  __uint128_t sum_ = 0;
};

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
    InternetSum sum = datagram.pseudo_header(udp.len);
    const bool is_right = udp.check == 0
                              ? !datagram.is_v6_
                              : udp.check == sum.value() || sum.add({datagram.udp(), udp_bytes}).checksum() == 0;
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
    // The sums come first, since a load from bytes that several recent stores have written would stall. Swapping two
    // fields does not change a sum.
    const std::size_t udp_bytes = sizeof(udphdr) + reply_bytes;
    const std::uint16_t length = htons(static_cast<std::uint16_t>(udp_bytes));
    const auto old = load_unaligned<udphdr>(udp());
    const std::uint64_t change = length + (UINT16_MAX - old.len) + (UINT16_MAX - old.check);
    const std::uint16_t check = pseudo_header(length).add({udp(), udp_bytes}).add(change).checksum();

    is_v6_ ? write_ipv6(length) : write_ipv4(udp_bytes, id);
    swap_halves<ETH_ALEN>(frame_);
    swap_halves<sizeof(in_port_t)>(udp());
    store_unaligned(udp() + offsetof(udphdr, len), length);
    store_unaligned(udp() + offsetof(udphdr, check), check != 0 ? check : std::uint16_t{UINT16_MAX});
    return header_bytes() + reply_bytes;
  }

 private:
  static constexpr std::uint8_t kHopLimit = 64;

  Datagram(std::uint8_t* frame, bool is_v6) noexcept : frame_(frame), is_v6_(is_v6) {}

  template <std::size_t kHalfBytes>
  static void swap_halves(std::uint8_t* both) noexcept {
    using Half = std::array<std::uint8_t, kHalfBytes>;
    const auto first = load_unaligned<Half>(both);
    std::memcpy(both, both + kHalfBytes, kHalfBytes);
    store_unaligned(both + kHalfBytes, first);
  }

  [[nodiscard]] std::uint8_t* ip() const noexcept { return frame_ + ETH_HLEN; }
  [[nodiscard]] std::uint8_t* udp() const noexcept { return frame_ + header_bytes() - sizeof(udphdr); }
  [[nodiscard]] std::size_t ip_bytes() const noexcept { return is_v6_ ? sizeof(in6_addr) : sizeof(in_addr); }
  [[nodiscard]] InternetSum pseudo_header(std::uint16_t udp_length) const noexcept {
    InternetSum sum;
    is_v6_ ? sum.add({udp() - 2 * sizeof(in6_addr), 2 * sizeof(in6_addr)}) : sum.add(ipv4_addresses());
    return sum.add(htons(IPPROTO_UDP) + udp_length);
  }
  [[nodiscard]] std::uint64_t ipv4_addresses() const noexcept {
    return load_unaligned<std::uint64_t>(ip() + offsetof(iphdr, saddr));
  }

  // These two return the size of what the IP header carries, or 0 if that is not a whole UDP datagram.
  [[nodiscard]] std::size_t read_ipv4() const noexcept {
    const auto header = load_unaligned<iphdr>(ip());
    const bool is_plain = header.version == 4 && header.ihl == sizeof header / 4 && header.protocol == IPPROTO_UDP &&
                          (ntohs(header.frag_off) & (IP_MF | IP_OFFMASK)) == 0;
    if (!is_plain || InternetSum().add({ip(), sizeof header}).checksum() != 0) return 0;
    return std::max<std::size_t>(ntohs(header.tot_len), sizeof header) - sizeof header;
  }
  [[nodiscard]] std::size_t read_ipv6() const noexcept {
    const auto header = load_unaligned<ip6_hdr>(ip());
    return header.ip6_vfc >> 4 == 6 && header.ip6_nxt == IPPROTO_UDP ? ntohs(header.ip6_plen) : 0;
  }

  void write_ipv4(std::size_t udp_bytes, std::uint16_t id) const noexcept {
    // These are the version and the two lengths, the ID with no flags, and the hop limit and the protocol.
    const std::uint32_t lengths = htonl(static_cast<std::uint32_t>(0x45000000 + sizeof(iphdr) + udp_bytes));
    const std::uint16_t protocol = htons(kHopLimit << 8 | IPPROTO_UDP);
    const std::uint16_t check = InternetSum().add(ipv4_addresses()).add(lengths).add(id + protocol).checksum();
    store_unaligned(ip(), lengths);
    store_unaligned(ip() + offsetof(iphdr, id), std::uint32_t{id});
    store_unaligned(ip() + offsetof(iphdr, ttl), protocol);
    store_unaligned(ip() + offsetof(iphdr, check), check);
    swap_halves<sizeof(in_addr)>(ip() + offsetof(iphdr, saddr));
  }
  void write_ipv6(std::uint16_t udp_length) const noexcept {
    store_unaligned(ip(), htonl(6U << 28));
    store_unaligned(ip() + offsetof(ip6_hdr, ip6_plen), udp_length);
    store_unaligned(ip() + offsetof(ip6_hdr, ip6_hlim), kHopLimit);
    swap_halves<sizeof(in6_addr)>(ip() + offsetof(ip6_hdr, ip6_src));
  }

  std::uint8_t* frame_ = nullptr;
  bool is_v6_ = false;
  std::size_t payload_bytes_ = 0;
};

}  // namespace larder::xdp
