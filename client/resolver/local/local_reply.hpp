#pragma once

#include <span>
#include <string>

#include "client/lib/dns/reply.hpp"

namespace larder::resolver {

// A record that the resolver serves from its own data, such as a hosts file.
struct LocalRecord {
  dns::Type type;
  std::string data;  // This is the RDATA, in wire form.

  bool operator==(const LocalRecord&) const = default;
};

// Writes a reply with those of `records` that have the query's type, and returns its size. A query for ANY gets the
// type of the first record (RFC 8482 section 4.1). Requires at least one record.
[[nodiscard]] std::size_t write_local_reply(const dns::Query& query, std::span<const LocalRecord> records, Seconds ttl,
                                            const dns::ReplyOptions& options, MutableBytes out) noexcept;

}  // namespace larder::resolver
