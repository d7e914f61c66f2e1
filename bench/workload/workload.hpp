// Generates the queries and responses of the benchmark's entries. Everything is a pure function of an
// entry's number, so separate processes agree with no shared state and no file.
#pragma once

#include <optional>

#include "arena/clock.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::bench {

// Each number below 2^40 has a question of its own. Only the realistic shapes stop sooner, when they run out of reverse
// names: 700 million entries after 0, and as many after kFirstOneTimeEntry.
using EntryNumber = std::uint64_t;
// Numbers from here up are for the names that a trace asks for only once.
inline constexpr EntryNumber kFirstOneTimeEntry = EntryNumber{1} << 39;

inline constexpr std::size_t kQueryRoom = 64;
inline constexpr std::size_t kResponseRoom = 1232;
inline constexpr std::size_t kOptBytes = 11;  // Every query and response ends with an OPT record of this size.
inline constexpr std::uint16_t kResponseFlags =
    dns::flag::kResponse | dns::flag::kRecursionDesired | dns::flag::kRecursionAvailable;

// A Shape is a mix of records. In each of them, a made-up name that clients ask for has 24.5 bytes on average.
enum class Shape : std::uint8_t {
  reference,  // Entries are 56% A, 25% AAAA and 19% TXT of 64 to 224 bytes, with 1 to 4 records and a TTL of 1 h.
  small,      // Each entry has one A record.
  churn,      // As in the reference, but half of the TTLs are at most 60 s and three quarters at most 300 s.

  // This has the types, aliases, denials and TTLs of real traffic, as docs/performance.md lists them. Its TTLs are
  // right for a million names, of which the first are the most popular.
  realistic,
  realistic_short,  // The same, with TTLs of 10, 10, 20 and 3,600 s, so that a minute of real time shows expiry.
  realistic_long,   // The same, with an hour added to each TTL, so that nothing expires while it is measured.

  // Each of these has one form of answer to an A query, which lasts an hour.
  two_addresses,
  two_aliases,  // Two aliases lead to two addresses. In 40% of the entries, the aliases last five hours.
  denial,       // The answer is NXDOMAIN with an SOA.
};

// Returns whether the shape's records may hold names. If so, right replies may differ in size by their compression.
[[nodiscard]] constexpr bool is_realistic(Shape shape) noexcept { return shape >= Shape::realistic; }

// These return the size of the entry's query or response.
std::size_t write_query(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;
std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;

[[nodiscard]] std::size_t response_bytes(Shape shape, EntryNumber entry) noexcept;
// Returns the size of the name and the record data, which any cache must keep.
[[nodiscard]] std::size_t payload_bytes(Shape shape, EntryNumber entry) noexcept;

// Returns whether `reply` has this entry's question, rcode and records, however they are ordered and compressed. No TTL
// may be raised, except to at most `stale_ttl`.
[[nodiscard]] bool is_right_reply(Shape shape, EntryNumber entry, Bytes reply, Seconds stale_ttl = 0) noexcept;

// These two require a valid wire name, in any letter case.
[[nodiscard]] std::optional<EntryNumber> entry_named(Shape shape, Bytes name, dns::Type type) noexcept;
// Answers an entry's question, or one about a name that an alias leads to. Returns 0 for other names.
std::size_t write_response_to(Shape shape, Bytes name, dns::Type type, std::uint8_t* out) noexcept;

}  // namespace larder::bench
