// Reads pcap and pcapng files. libpcap splits them into packets, and this file removes the link, IP and UDP headers.
#include <pcap/pcap.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"

namespace larder::cli {
namespace {

constexpr std::string_view kNotDns = "not DNS over UDP";
constexpr std::string_view kFragment = "an IP fragment";
constexpr std::string_view kTruncated = "cut short by the capture's snapshot length";
constexpr std::uint8_t kUdp = 17;

// Holds the bytes that follow a header, or else the reason to skip the packet.
struct PacketPayload {
  Bytes bytes;
  std::string_view skip_reason;
};

PacketPayload after_header(Bytes packet, std::size_t header_bytes) noexcept {
  return packet.size() > header_bytes ? PacketPayload{packet.subspan(header_bytes)}
                                      : PacketPayload{.skip_reason = kTruncated};
}

PacketPayload after_ether_type(Bytes frame, std::size_t type_at, std::size_t header_bytes) noexcept {
  for (; frame.size() > header_bytes; type_at = header_bytes + 2, header_bytes += 4) {
    const std::uint16_t type = dns::read16(frame.data() + type_at);
    if (type == 0x0800 || type == 0x86dd) return {frame.subspan(header_bytes)};
    if (type != 0x8100 && type != 0x88a8 && type != 0x9100) break;  // These three are VLAN tags.
  }
  return {.skip_reason = kNotDns};
}

// Returns nothing if the link type is not supported.
std::optional<PacketPayload> ip_packet(int link_type, Bytes frame) noexcept {
  switch (link_type) {
    case DLT_EN10MB: return after_ether_type(frame, 12, 14);
    case DLT_LINUX_SLL: return after_ether_type(frame, 14, 16);
    case DLT_LINUX_SLL2: return after_ether_type(frame, 0, 20);
    case DLT_NULL:
    case DLT_LOOP: return after_header(frame, 4);
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: return after_header(frame, 0);
    default: return std::nullopt;
  }
}

PacketPayload after_ipv4(Bytes packet) noexcept {
  if (packet.size() < 20) return {.skip_reason = kTruncated};
  if (packet[9] != kUdp) return {.skip_reason = kNotDns};
  if ((dns::read16(packet.data() + 6) & 0x3fff) != 0) return {.skip_reason = kFragment};
  return after_header(packet, std::size_t{packet[0] & 15U} * 4);
}

PacketPayload after_ipv6(Bytes packet) noexcept {
  std::size_t next_at = 6;
  for (std::size_t end = 40; end + 2 <= packet.size();) {
    const std::uint8_t next = packet[next_at];
    if (next == kUdp) return {packet.subspan(end)};
    if (next == 44) return {.skip_reason = kFragment};
    // Only hop-by-hop, routing and destination headers may precede UDP.
    if (next != 0 && next != 43 && next != 60) return {.skip_reason = kNotDns};
    next_at = end;
    end += (packet[end + 1] + std::size_t{1}) * 8;
  }
  return {.skip_reason = kTruncated};
}

void read_packet(PacketPayload ip, const SourcePosition& from, Sink& sink) {
  constexpr std::size_t kUdpHeaderBytes = 8;
  if (!ip.skip_reason.empty()) return sink.skip(from.position, ip.skip_reason);
  const unsigned version = ip.bytes[0] >> 4;
  if (version != 4 && version != 6) return sink.skip(from.position, kNotDns);
  const auto [udp, skip_reason] = version == 4 ? after_ipv4(ip.bytes) : after_ipv6(ip.bytes);
  if (udp.size() < kUdpHeaderBytes) return sink.skip(from.position, skip_reason.empty() ? kTruncated : skip_reason);

  const std::uint16_t source = dns::read16(udp.data());
  const std::uint16_t destination = dns::read16(udp.data() + 2);
  const std::size_t length = dns::read16(udp.data() + 4);
  // Servers listen on any port, but NetBIOS, mDNS and LLMNR use the same messages for names of one link only.
  const bool is_local = source == 137 || source == 5353 || source == 5355;
  if (is_local || length < kUdpHeaderBytes + dns::kHeaderBytes) return sink.skip(from.position, kNotDns);
  if (length > udp.size()) return sink.skip(from.position, kTruncated);

  const Bytes message = udp.subspan(kUdpHeaderBytes, length - kUdpHeaderBytes);
  if ((dns::read16(message.data() + 2) & dns::flag::kResponse) == 0) {
    sink.skip(from.position, destination == 53 || dns::read16(message.data() + 4) == 1 ? "a query" : kNotDns);
  } else if (!sink.add(message, from)) {
    sink.skip(from.position, source == 53 ? "a malformed response" : kNotDns);
  }
}

// Lets libpcap read an Input, which may be gzipped or a pipe. No exception may pass through it.
struct Stream {
  Input& input;
  std::exception_ptr failure;

  static ssize_t read(void* self, char* out, std::size_t size) noexcept {
    auto& stream = *static_cast<Stream*>(self);
    try {
      const Bytes bytes = stream.input.take(size);
      copy_bytes(reinterpret_cast<std::uint8_t*>(out), bytes);
      return static_cast<ssize_t>(bytes.size());
    } catch (...) {
      stream.failure = std::current_exception();
      return -1;
    }
  }
};

}  // namespace

void read_capture(Input& input, Sink& sink) {
  Stream stream{input};
  std::FILE* file = fopencookie(&stream, "r", {.read = Stream::read});
  if (file == nullptr) throw std::bad_alloc();
  std::array<char, PCAP_ERRBUF_SIZE> problem{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> capture(pcap_fopen_offline(file, problem.data()), pcap_close);
  if (!capture) {
    std::fclose(file);
    throw Error(fmt::format("cannot read the capture {}: {}", input.name(), problem.data()));
  }
  const int link_type = pcap_datalink(capture.get());
  if (!ip_packet(link_type, {})) {
    throw Error(fmt::format("{} has link type {}; capture on Ethernet, on loopback or with 'tcpdump -i any'",
                            input.name(), pcap_datalink_val_to_description_or_dlt(link_type)));
  }
  // A capture from before this was made with no clock, or has had its times removed.
  constexpr std::int64_t kYear1990 = 631152000;
  for (std::uint64_t number = 1;; ++number) {
    pcap_pkthdr* header = nullptr;
    const std::uint8_t* frame = nullptr;
    const int status = pcap_next_ex(capture.get(), &header, &frame);
    if (stream.failure) std::rethrow_exception(stream.failure);
    if (status == PCAP_ERROR) sink.fault(number, pcap_geterr(capture.get()));
    if (status != 1) return;
    SourcePosition from{number};
    if (header->ts.tv_sec >= kYear1990) from.unix_seconds = header->ts.tv_sec;
    if (const auto ip = ip_packet(link_type, {frame, header->caplen})) read_packet(*ip, from, sink);
  }
}

}  // namespace larder::cli
