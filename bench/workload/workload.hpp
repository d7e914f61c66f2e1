// Generates the queries and responses of the benchmark's entries. Everything is a pure function of an
// entry's number, so separate processes agree with no shared state and no file.
#pragma once

#include <optional>

#include "arena/clock.hpp"
#include "arena/support/base/bytes.hpp"

namespace larder::bench {

// Each number below 2^40 has a name of its own.
using EntryNumber = std::uint64_t;
// Numbers from here up are for the names that a trace asks for only once.
inline constexpr EntryNumber kFirstOneTimeEntry = EntryNumber{1} << 39;

inline constexpr std::size_t kQueryRoom = 64;
inline constexpr std::size_t kResponseRoom = 1232;
inline constexpr std::size_t kOptBytes = 11;  // Every query and response ends with an OPT record of this size.

// A Shape is a mix of records. In each of them, a name has 24.5 bytes on average.
enum class Shape : std::uint8_t {
  reference,  // Entries are 56% A, 25% AAAA and 19% TXT of 64 to 224 bytes, with 1 to 4 records and a TTL of 1 h.
  small,      // Each entry has one A record.
  churn,      // As in the reference, but half of the TTLs are at most 60 s and three quarters at most 300 s.
};

// These return the size of the entry's query or response.
std::size_t write_query(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;
std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;

[[nodiscard]] std::size_t response_bytes(Shape shape, EntryNumber entry) noexcept;
// Returns the size of the name and the record data, which any cache must keep.
[[nodiscard]] std::size_t payload_bytes(Shape shape, EntryNumber entry) noexcept;

// Returns whether `reply` has this entry's question and exactly its records, in any order, with no TTL raised.
[[nodiscard]] bool is_right_reply(Shape shape, EntryNumber entry, Bytes reply) noexcept;

// Returns the entry that has this wire name, in any letter case.
[[nodiscard]] std::optional<EntryNumber> entry_named(Bytes name) noexcept;

}  // namespace larder::bench
