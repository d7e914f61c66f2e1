// The one place where the arena's items are read as DNS answers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arena/scan/walk.hpp"
#include "client/cli/formats/decoded_answer.hpp"

namespace larder::cli {

// A view of one answer in a copy of its entry.
struct Cached {
  arena::Entry entry;
  arena::SegmentId segment = 0;
  dns::KeyParts key;
  dns::Answer answer;
  bool is_unbounds = false;

  // Empty for what is no answer: an item past its time, a list of scopes, or damage.
  [[nodiscard]] static std::optional<Cached> decode(const arena::Arena& arena, const arena::Entry& entry,
                                                    arena::Offset offset, Time now);

  // As the response that would store it again, good until this thread's next call. Empty if its records are malformed.
  [[nodiscard]] Bytes response(Time now) const;
  [[nodiscard]] std::optional<DecodedAnswer> decoded(Time now) const;
  // NXDOMAIN, or no record of the type that was asked for.
  [[nodiscard]] bool is_denial(Time now) const;
};

// An answer, and how it stood in the cache at one moment.
struct Listing {
  DecodedAnswer answer;
  std::int64_t unix_seconds = 0;  // When its TTLs were what they say.
  bool stale = false;
  Seconds ttl_left = 0;
  Seconds age = 0;
  std::uint64_t hits = 0;
  arena::SegmentId segment = 0;
  std::size_t bytes = 0;

  [[nodiscard]] static std::optional<Listing> of(const Cached& cached, Instant now);
};

// The question alone: "www.example.com. A".
[[nodiscard]] std::string question_text(std::string_view name, dns::Type type);

}  // namespace larder::cli
