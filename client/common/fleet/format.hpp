// Answers as they lie in Valkey. Other hosts and later versions read these bytes, so changing them, or the entry's,
// means a new number in the key.
//
//   key     "larder:1:{", 4 hexadecimal digits of a hash of the name, "}", the arena's key
//   value   1 (a byte), expiry in Unix milliseconds (8 bytes), stamp (8 bytes), the arena's entry
//
// The braces put all of a name's variants in one slot of a cluster, so that one MGET fetches them.
#pragma once

#include <string>

#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::fleet {

using UnixMilliseconds = std::int64_t;
[[nodiscard]] UnixMilliseconds unix_now() noexcept;

// Stands for the purges of a name that a host has heard of.
using PurgeVersion = std::uint64_t;

// The labels that an arena's key for this question starts with.
[[nodiscard]] std::string labels_of(const dns::Query& query);

[[nodiscard]] std::string valkey_key(const dns::Query& query, const dns::Variant& variant);
// The arena's key within it. Empty if it is too short to have one.
[[nodiscard]] Bytes arena_key(std::string_view valkey_key) noexcept;
// A pattern for SCAN that matches at least the keys that start with these labels.
[[nodiscard]] std::string key_pattern(std::string_view labels);

struct Value {
  UnixMilliseconds expires_at = 0;
  PurgeVersion purge_version = 0;
  Bytes answer;

  // Empty if it is of another version, or too short.
  [[nodiscard]] static std::optional<Value> parse(Bytes bytes) noexcept;
  [[nodiscard]] std::string encode() const;

  // Whole seconds, rounded down.
  [[nodiscard]] Seconds seconds_left(UnixMilliseconds now) const noexcept;

  // Writes the response that an upstream would give to `query` now, if this is the value of `variant`. No TTL in it
  // is longer than the one stored, whatever the clocks say. `out` has room for kMaxMessageBytes. Returns the size; 0 if
  // the entry is malformed, or holds less than the query asks for.
  [[nodiscard]] std::size_t write_response(const dns::Query& query, const dns::Variant& variant, UnixMilliseconds now,
                                           MutableBytes out) const noexcept;
};

}  // namespace larder::fleet
