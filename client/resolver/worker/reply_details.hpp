#pragma once

#include "client/lib/dns/reply.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// What explains a reply that is not a plain hit.
struct ReplyDetails {
  // This is given here because the reply to a query without EDNS does not carry it.
  std::optional<dns::ExtendedError> error;
  Bytes blocked_name;  // A list blocks this name, which is the query's or the target of one of its aliases.
  Microseconds wait{};
  const Upstream* upstream = nullptr;
};

inline constexpr ReplyDetails kNoDetails;

}  // namespace larder::resolver
