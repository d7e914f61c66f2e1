// These are the constants and the integer encodings of the DNS wire format.
#pragma once

#include "arena/support/base/bytes.hpp"

namespace larder::dns {

inline constexpr std::size_t kHeaderBytes = 12;
inline constexpr std::size_t kMaxMessageBytes = 65535;
inline constexpr std::size_t kMaxNameBytes = 255;
inline constexpr std::size_t kMaxLabelBytes = 63;
inline constexpr std::size_t kMaxLabels = 127;
// This covers a record's type, class, TTL and data length.
inline constexpr std::size_t kRecordFixedBytes = 10;
inline constexpr std::uint16_t kClassicUdpBytes = 512;
// A datagram of this size crosses any IPv6 path unfragmented.
inline constexpr std::uint16_t kDefaultUdpBytes = 1232;
inline constexpr std::uint16_t kClassIn = 1;
inline constexpr std::uint16_t kPointerBits = 0xc000;
inline constexpr std::size_t kPointerReach = 0x4000;

enum class Transport : std::uint8_t { udp, tcp };
enum class Section : std::uint8_t { answer, authority, additional };

// Any 16-bit value is a type; these are the ones that the code names.
enum class Type : std::uint16_t {
  a = 1,
  ns = 2,
  md = 3,
  mf = 4,
  cname = 5,
  soa = 6,
  mb = 7,
  mg = 8,
  mr = 9,
  ptr = 12,
  hinfo = 13,
  minfo = 14,
  mx = 15,
  txt = 16,
  rp = 17,
  afsdb = 18,
  rt = 21,
  sig = 24,
  px = 26,
  aaaa = 28,
  nxt = 30,
  srv = 33,
  naptr = 35,
  kx = 36,
  dname = 39,
  opt = 41,
  ds = 43,
  rrsig = 46,
  nsec = 47,
  dnskey = 48,
  nsec3 = 50,
  svcb = 64,
  https = 65,
  tkey = 249,
  tsig = 250,
  ixfr = 251,
  axfr = 252,
  mailb = 253,
  maila = 254,
  any = 255,
};

// An rcode has twelve bits, of which the upper eight travel in the OPT record.
enum class Rcode : std::uint16_t {
  noerror = 0,
  formerr = 1,
  servfail = 2,
  nxdomain = 3,
  notimp = 4,
  refused = 5,
  yxdomain = 6,
  badvers = 16,
  badcookie = 23,
};

// These are the bits of the header's second 16-bit word.
namespace flag {
inline constexpr std::uint16_t kResponse = 0x8000;
inline constexpr std::uint16_t kOpcode = 0x7800;
inline constexpr std::uint16_t kAuthoritative = 0x0400;
inline constexpr std::uint16_t kTruncated = 0x0200;
inline constexpr std::uint16_t kRecursionDesired = 0x0100;
inline constexpr std::uint16_t kRecursionAvailable = 0x0080;
inline constexpr std::uint16_t kAuthenticData = 0x0020;
inline constexpr std::uint16_t kCheckingDisabled = 0x0010;
inline constexpr std::uint16_t kRcode = 0x000f;
}  // namespace flag

inline constexpr std::uint32_t kDnssecOk = 0x8000;  // This bit lies in the OPT record's TTL field.
inline constexpr std::uint16_t kSubnetOption = 8;
inline constexpr std::uint16_t kExtendedErrorOption = 15;

[[nodiscard]] inline std::uint16_t read16(const std::uint8_t* from) noexcept {
  return __builtin_bswap16(load_unaligned<std::uint16_t>(from));
}
[[nodiscard]] inline std::uint32_t read32(const std::uint8_t* from) noexcept {
  return __builtin_bswap32(load_unaligned<std::uint32_t>(from));
}
// These return the end of what they wrote.
inline std::uint8_t* write16(std::uint8_t* to, std::size_t value) noexcept {
  store_unaligned(to, __builtin_bswap16(static_cast<std::uint16_t>(value)));
  return to + 2;
}
inline std::uint8_t* write32(std::uint8_t* to, std::uint32_t value) noexcept {
  store_unaligned(to, __builtin_bswap32(value));
  return to + 4;
}

inline constexpr std::size_t kOptBytes = 1 + kRecordFixedBytes;

// Writes an OPT record of version 0, up to its options.
inline std::uint8_t* write_opt(std::uint8_t* to, std::uint16_t udp_bytes, Rcode rcode, bool dnssec_ok,
                               std::size_t options_bytes) noexcept {
  *to++ = 0;
  to = write16(write16(to, static_cast<std::size_t>(Type::opt)), udp_bytes);
  return write16(write32(to, static_cast<std::uint32_t>(rcode) >> 4 << 24 | (dnssec_ok ? kDnssecOk : 0)),
                 options_bytes);
}

// Calls `visitor(code, data)` for each option of an OPT record. Returns false if the options do not fill it exactly.
template <typename Visitor>
bool for_each_option(Bytes options, const Visitor& visitor) {
  while (options.size() >= 4) {
    const std::size_t size = read16(options.data() + 2);
    if (size > options.size() - 4) return false;
    visitor(read16(options.data()), options.subspan(4, size));
    options = options.subspan(4 + size);
  }
  return options.empty();
}

}  // namespace larder::dns
