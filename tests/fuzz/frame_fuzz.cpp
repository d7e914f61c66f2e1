// Fuzzes the Ethernet frames that XDP gives to a worker.
#include <string>
#include <vector>

#include "client/common/xdp/frame.hpp"
#include "fuzz/fuzz.hpp"

namespace larder::xdp {
namespace {

using fuzz::insist;

// This is the definition in RFC 1071, as a check on the fast one.
std::uint16_t plain_sum(Bytes bytes) {
  std::uint32_t sum = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    sum += bytes[i] << (i % 2 == 0 ? 8 : 0);
    sum = (sum >> 16) + (sum & UINT16_MAX);
  }
  return htons(static_cast<std::uint16_t>(sum));
}

// The parser checks sums, which few variations would get past.
void forge_checksums(std::vector<std::uint8_t>& frame) {
  constexpr std::size_t kIpv4UdpAt = ETH_HLEN + sizeof(iphdr);
  constexpr std::size_t kIpv6UdpAt = ETH_HLEN + sizeof(ip6_hdr);
  const auto set = [&](std::size_t at, unsigned sum) { store_unaligned(&frame[at], static_cast<std::uint16_t>(sum)); };
  if (frame.size() >= kIpv6UdpAt + sizeof(udphdr) && frame[ETH_HLEN] >> 4 == 6) {
    const auto length = load_unaligned<std::uint16_t>(&frame[kIpv6UdpAt + offsetof(udphdr, len)]);
    set(kIpv6UdpAt + offsetof(udphdr, check),
        InternetSum().add({&frame[kIpv6UdpAt - 32], 32}).add(htons(IPPROTO_UDP) + length).value());
  } else if (frame.size() >= kIpv4UdpAt + sizeof(udphdr)) {
    set(ETH_HLEN + offsetof(iphdr, check), 0);
    set(ETH_HLEN + offsetof(iphdr, check), ~unsigned{plain_sum({&frame[ETH_HLEN], sizeof(iphdr)})});
    set(kIpv4UdpAt + offsetof(udphdr, check), 0);
  }
}

void check_reply(std::vector<std::uint8_t> frame) {
  const std::optional<Datagram> query = Datagram::parse(frame);
  if (!query) return;
  insist(query->header_bytes() + query->payload().size() <= frame.size(), "a payload lies within its frame");
  const std::string client(as_text(query->source_ip()));
  const std::uint16_t client_port = query->source_port();
  const bool can_parse_reply = query->destination_port() != 0;

  const std::size_t reply_bytes = query->payload().size() - query->payload().size() / 3;
  const std::size_t size = query->turn_into_reply(reply_bytes, 1);
  const std::optional<Datagram> reply = Datagram::parse({frame.data(), size});
  insist(reply.has_value() == can_parse_reply, "a reply has the right lengths and checksums");
  if (!reply) return;
  insist(reply->payload().size() == reply_bytes, "a reply has its whole payload");
  insist(as_text(reply->destination_ip()) == client && reply->destination_port() == client_port, "it goes back");
}

void check_frame(Bytes input) {
  if (input.size() < 8 || input.size() > ETH_FRAME_LEN) return;
  insist(InternetSum().add(input).value() == plain_sum(input), "the fast sum is right");
  std::vector<std::uint8_t> frame(input.begin(), input.end());
  check_reply(frame);
  forge_checksums(frame);
  check_reply(frame);
}

}  // namespace
}  // namespace larder::xdp

LARDER_FUZZ_TARGET(larder::xdp::check_frame)
