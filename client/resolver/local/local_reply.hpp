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

// What the resolver's own data says of a name.
struct LocalAnswer {
  // The TTL is short, so that clients soon see a change to a file or to the settings.
  static constexpr Seconds kTtl = 60;

  dns::Rcode rcode = dns::Rcode::noerror;
  std::span<const LocalRecord> records;  // These are the name's records of every type.
  Seconds ttl = kTtl;
  // A denial's SOA belongs to the zone whose name is this many of the name's last bytes. With 0, that is the name.
  std::size_t zone_bytes = 0;
  std::optional<dns::ExtendedError> error;
};

// Returns the SOA record of every local zone (RFC 6303 section 3).
[[nodiscard]] const LocalRecord& local_soa() noexcept;

// Writes a reply with the records that have the query's type, and returns its size. A query for ANY gets the type of
// the first record (RFC 8482 section 4.1). With no such record the reply has an SOA, so that the client can cache it
// (RFC 2308 section 5).
[[nodiscard]] std::size_t write_local_reply(const dns::Query& query, const LocalAnswer& answer,
                                            dns::ReplyOptions options, MutableBytes out) noexcept;

}  // namespace larder::resolver
