#pragma once

#include <array>
#include <optional>

#include "client/lib/dns/subnet.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::dns {

// A client's query, parsed into all that its reply depends on. It has its own copy of the question, so it outlives the
// packet.
struct Query {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;
  Type type{};
  std::uint16_t udp_bytes = kClassicUdpBytes;
  bool has_edns = false;
  bool dnssec_ok = false;
  // The subnet option is malformed, so a server that supports subnets must reply with FORMERR.
  bool has_bad_subnet = false;
  std::optional<Subnet> subnet;
  std::uint8_t name_bytes = 0;  // This is 0 if the question could not be read.
  std::uint8_t label_count = 0;
  // These are the offsets of the labels within the name, followed by the offset of its final zero.
  std::array<std::uint8_t, kMaxLabels + 1> label_starts;
  // This holds the name as the client spelled it, the type and the class. The 64 spare bytes allow copies in whole
  // vectors.
  std::array<std::uint8_t, kMaxNameBytes + 4 + 64> question;

  // Makes a query with RD and without EDNS. Requires a valid name in wire form.
  [[nodiscard]] static Query about(Bytes name, Type type) noexcept;

  [[nodiscard]] Bytes name() const noexcept { return {question.data(), name_bytes}; }
  [[nodiscard]] std::size_t question_bytes() const noexcept { return name_bytes == 0 ? 0 : name_bytes + 4U; }
  [[nodiscard]] bool checking_disabled() const noexcept { return (flags & flag::kCheckingDisabled) != 0; }
  // A client gets the AD bit only if its query had AD or DO (RFC 6840 section 5.8).
  [[nodiscard]] bool understands_ad() const noexcept { return dnssec_ok || (flags & flag::kAuthenticData) != 0; }
};

// Reads the header's ID and flags and the one question, of any class. Returns where that ends, or 0 if it is malformed.
[[nodiscard]] std::size_t parse_question(Bytes message, Query& query) noexcept;

// Returns noerror if a cache can hold an answer to the question, and otherwise the rcode that a client should get.
[[nodiscard]] Rcode check_question(const Query& query) noexcept;

// These are the two halves of parse_query(). The first returns true only for a cacheable question with at most an OPT
// record that has no options. Otherwise the second goes on from the question that the first has read.
[[nodiscard]] bool parse_usual_query(Bytes message, Query& query) noexcept;
[[nodiscard]] std::optional<Rcode> finish_unusual_query(Bytes message, Query& query) noexcept;

// Reads a client's message, and returns noerror if a cache may answer it. Any other rcode is for write_error():
// formerr, badvers, notimp (another opcode, or a type that is not data) or refused (another class, a zone transfer, a
// signed query). It returns nothing for a message that must get no reply: a response, or less than a header.
//
// It is inline because GCC returns an optional through the stack, in stores that the CPU cannot forward.
[[nodiscard]] inline std::optional<Rcode> parse_query(Bytes message, Query& query) noexcept {
  if (parse_usual_query(message, query)) [[likely]]
    return Rcode::noerror;
  return finish_unusual_query(message, query);
}

inline constexpr std::size_t kMaxQueryBytes = kHeaderBytes + kMaxNameBytes + 4 + kOptBytes + SubnetOption::kMaxBytes;

// Writes `query` as a message, with any OPT record last, and returns its size. Requires kMaxQueryBytes of room.
std::size_t write_query(const Query& query, std::uint8_t* out) noexcept;

// Returns whether `message` is a response to this question, in any letter case. The caller must check the ID.
[[nodiscard]] bool responds_to(Bytes message, const Query& query) noexcept;
// Returns whether `message` is an error or a truncation with no question. A server that cannot read a query, or refuses
// it, often leaves the question out. Such a response is never cached.
[[nodiscard]] bool is_bare_error(Bytes message) noexcept;

}  // namespace larder::dns
