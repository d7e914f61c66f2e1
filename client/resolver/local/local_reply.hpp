#pragma once

#include <span>
#include <string>

#include "client/lib/dns/reply.hpp"

namespace larder::resolver {

struct LocalRecord {
  dns::Type type;
  std::string data;  // In wire form.

  bool operator==(const LocalRecord&) const = default;
};

// Writes a reply with those of `records` that have the query's type; for ANY, the first one's (RFC 8482 section 4.1).
// Returns its size.
[[nodiscard]] std::size_t write_local_reply(const dns::Query& query, std::span<const LocalRecord> records, Seconds ttl,
                                            const dns::ReplyOptions& options, MutableBytes out) noexcept;

}  // namespace larder::resolver
