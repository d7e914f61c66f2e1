#pragma once

#include <array>
#include <optional>

#include "client/lib/dns/subnet.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::dns {

// All that a reply depends on. It holds its own copy of the question, so it outlives the packet.
struct Query {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;
  Type type{};
  std::uint16_t udp_bytes = kClassicUdpBytes;
  bool has_edns = false;
  bool dnssec_ok = false;
  bool has_bad_subnet = false;  // FORMERR, for a server that supports subnets.
  std::optional<Subnet> subnet;
  std::uint8_t name_bytes = 0;  // 0 if the question could not be read.
  std::uint8_t label_count = 0;
  std::array<std::uint8_t, kMaxLabels + 1> label_starts;  // Within the name; after the last label's comes the root's.
  std::array<std::uint8_t, kMaxNameBytes + 4 + 64> question;  // Name as spelled, type, class; slack for wide copies.

  // With RD, and without EDNS. `name` is valid.
  [[nodiscard]] static Query about(Bytes name, Type type) noexcept;

  [[nodiscard]] Bytes name() const noexcept { return {question.data(), name_bytes}; }
  [[nodiscard]] std::size_t question_bytes() const noexcept { return name_bytes == 0 ? 0 : name_bytes + 4U; }
  [[nodiscard]] bool checking_disabled() const noexcept { return (flags & flag::kCheckingDisabled) != 0; }
  // RFC 6840 section 5.8.
  [[nodiscard]] bool understands_ad() const noexcept { return dnssec_ok || (flags & flag::kAuthenticData) != 0; }
};

// Reads the header's ID and flags and the one question, of any class. Returns where that ends; 0 if it is malformed.
[[nodiscard]] std::size_t parse_question(Bytes message, Query& query) noexcept;

// Whether a cache can hold an answer to such a question: noerror if so, else the rcode for a client.
[[nodiscard]] Rcode check_question(const Query& query) noexcept;

// The two halves of parse_query(). The first is true only for a cacheable question with at most a bare OPT record;
// otherwise the second goes on from the question that it has read.
[[nodiscard]] bool parse_usual_query(Bytes message, Query& query) noexcept;
[[nodiscard]] std::optional<Rcode> finish_unusual_query(Bytes message, Query& query) noexcept;

// Reads a client's message. Returns noerror for a question that a cache may answer; another rcode for write_error():
// formerr, badvers, notimp (another opcode, or a type that is no data) or refused (another class, a zone transfer, a
// signed query); or nothing for what must get no reply (a response, or less than a header).
// Inline, because GCC returns an optional by way of the stack, in stores that the CPU cannot forward.
[[nodiscard]] inline std::optional<Rcode> parse_query(Bytes message, Query& query) noexcept {
  if (parse_usual_query(message, query)) [[likely]]
    return Rcode::noerror;
  return finish_unusual_query(message, query);
}

inline constexpr std::size_t kMaxQueryBytes = kHeaderBytes + kMaxNameBytes + 4 + kOptBytes + SubnetOption::kMaxBytes;

// Writes `query` as a message, into kMaxQueryBytes of room. Returns its size. Any OPT record comes last.
std::size_t write_query(const Query& query, std::uint8_t* out) noexcept;

// Whether `message` is a response to this question, in any letter case. The ID is the caller's to check.
[[nodiscard]] bool responds_to(Bytes message, const Query& query) noexcept;

}  // namespace larder::dns
