// Defines how answers are stored in Valkey. Other hosts and later versions read these bytes, so a change to them or to
// the encoding of an answer needs a new version number in the key.
//
//   key     "larder:1:{", 4 hexadecimal digits of a hash of the name, "}", the arena's key
//   value   1 (a byte), expiry in Unix milliseconds (8 bytes), purge version (8 bytes), the answer
//
// The braces put all of a name's variants in one slot of a cluster, so that one MGET fetches them.
#pragma once

#include <string>

#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::fleet {

using UnixMilliseconds = std::int64_t;
[[nodiscard]] UnixMilliseconds unix_now() noexcept;

// A purge version is a hash of the known purges that cover a name. PurgeVersions in purge_set.hpp computes it.
using PurgeVersion = std::uint64_t;

// Returns the name's labels as they appear at the start of the arena's key for this query.
[[nodiscard]] std::string labels_of(const dns::Query& query);

[[nodiscard]] std::string valkey_key(const dns::Query& query, const dns::Variant& variant);
// Returns the arena's key that a Valkey key contains, or no bytes if the key is too short.
[[nodiscard]] Bytes arena_key(std::string_view valkey_key) noexcept;
// Returns a pattern for SCAN that matches every key that starts with these labels, and possibly others.
[[nodiscard]] std::string key_pattern(std::string_view labels);

// The decoded form of a value in Valkey. `answer` points into bytes that the caller owns.
struct Value {
  UnixMilliseconds expires_at = 0;
  PurgeVersion purge_version = 0;
  Bytes answer;

  // Returns nothing if the value has another format version or is too short.
  [[nodiscard]] static std::optional<Value> parse(Bytes bytes) noexcept;
  [[nodiscard]] std::string encode() const;

  // Returns the time until expiry, rounded down to whole seconds.
  [[nodiscard]] Seconds seconds_left(UnixMilliseconds now) const noexcept;

  // Writes the response that an upstream would give to `query` now, given that this value is stored under `variant`. No
  // TTL is longer than the stored one, even if the hosts' clocks differ. Returns the size, or 0 if the answer is
  // malformed or lacks DNSSEC records that the query wants. Requires room for kMaxMessageBytes in `out`.
  [[nodiscard]] std::size_t write_response(const dns::Query& query, const dns::Variant& variant, UnixMilliseconds now,
                                           MutableBytes out) const noexcept;
};

}  // namespace larder::fleet
