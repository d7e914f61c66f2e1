// The entries that the benchmark stores and the order in which it asks for them. Everything is a pure function of an
// entry's number, so separate processes agree with no shared state and no file.
#pragma once

#include <optional>

#include "arena/clock.hpp"
#include "arena/support/base/bytes.hpp"

namespace larder::bench {

// Each number below 2^40 has a name of its own.
using EntryNumber = std::uint64_t;
// From here up lie the names that a trace asks for only once.
inline constexpr EntryNumber kFirstOneTimeEntry = EntryNumber{1} << 39;

inline constexpr std::size_t kQueryRoom = 64;
inline constexpr std::size_t kResponseRoom = 1232;
inline constexpr std::size_t kOptBytes = 11;  // Every query and response ends with an OPT record of this size.

// Names have 24.5 bytes on average in all three.
enum class Shape : std::uint8_t {
  reference,  // 56% A, 25% AAAA, 19% TXT of 64 to 224 bytes; one to four records; a TTL of an hour.
  small,      // One A record.
  churn,      // The reference, with half of the TTLs at most 60 s and three quarters at most 300 s.
};

// These return the message's size.
std::size_t write_query(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;
std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;

[[nodiscard]] std::size_t response_bytes(Shape shape, EntryNumber entry) noexcept;
// The name and the record data: what any cache must keep.
[[nodiscard]] std::size_t payload_bytes(Shape shape, EntryNumber entry) noexcept;

// Whether `reply` has this entry's question and exactly its records, in any order, with no TTL raised.
[[nodiscard]] bool is_right_reply(Shape shape, EntryNumber entry, Bytes reply) noexcept;

// The entry with this wire name, in any letter case.
[[nodiscard]] std::optional<EntryNumber> entry_named(Bytes name) noexcept;

}  // namespace larder::bench
