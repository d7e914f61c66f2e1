// Reads the arena's entries as DNS answers. No other part of the CLI decodes keys and values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arena/scan/walk.hpp"
#include "client/cli/inspect/decoded_answer.hpp"

namespace larder::cli {

// Holds one entry with its key and value parsed. It points into the copy of the entry that it was decoded from.
struct CachedAnswer {
  arena::Entry entry;
  arena::SegmentId segment = 0;
  dns::KeyParts key;
  dns::Answer answer;
  bool is_unbound_entry = false;

  // Returns nothing if the entry is past its discard time, is damaged, or is a list of subnet scopes and not an answer.
  [[nodiscard]] static std::optional<CachedAnswer> decode(const arena::Arena& arena, const arena::Entry& entry,
                                                          arena::Offset offset, Time now);

  // Returns a response that would store this answer again, or no bytes if its records are malformed. The bytes are
  // valid until this thread's next call.
  [[nodiscard]] Bytes response(Time now) const;
  [[nodiscard]] std::optional<DecodedAnswer> decoded(Time now) const;
  // Returns whether the answer is NXDOMAIN, or has no record of the type that was asked for.
  [[nodiscard]] bool is_denial(Time now) const;
};

// Holds what `get` and `dump` print for one entry: the answer, and its state in the cache at one moment.
struct Listing {
  DecodedAnswer answer;
  std::int64_t unix_seconds = 0;  // The answer's TTLs are as of this time.
  bool stale = false;
  Seconds ttl_left = 0;
  Seconds age = 0;
  std::uint64_t hits = 0;
  arena::SegmentId segment = 0;
  std::size_t bytes = 0;

  [[nodiscard]] static std::optional<Listing> of(const CachedAnswer& cached, Instant now);
  [[nodiscard]] std::int64_t stored_at() const noexcept { return unix_seconds - age; }
};

// Returns a question as text, such as "www.example.com. A". `name` is in wire form.
[[nodiscard]] std::string question_text(std::string_view name, dns::Type type);

}  // namespace larder::cli
