// The C API is a thin layer over dns::AnswerCache that lets no exception out. Each of this folder's source files has
// the calls of one section of larder.h, and this is what they share.
#pragma once

#include <larder/larder.h>

#include "arena/support/base/error.hpp"
#include "client/lib/answers/answer_cache.hpp"
#include "client/lib/answers/upstream_query.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): this is the C API's name.
struct larder_cache {
  static constexpr std::size_t kBatchSize = 64;

  explicit larder_cache(const char* path) : directory(path), answers(directory, {}) {}

  // Runs `body`. If that throws an Error, this keeps its text for larder_last_error() and returns `on_error`.
  template <typename Body>
  larder_status without_exceptions(const Body& body, larder_status on_error = LARDER_BAD_ARGUMENT) noexcept {
    try {
      return body();
    } catch (const larder::Error& error) {
      last_error[std::string_view(error.what()).copy(last_error.data(), last_error.size() - 1)] = '\0';
      return on_error;
    } catch (const std::exception&) {
      return LARDER_NO_MEMORY;
    }
  }

  larder::arena::CacheDir directory;
  larder::dns::AnswerCache answers;
  larder::dns::SubnetQueryLimit subnet_queries;
  std::array<larder::dns::Lookup, kBatchSize> lookups;
  std::array<char, 512> last_error{};
};

namespace larder::api {

// A C caller can put any number in an enum, and C++ may not read one that is out of range as that enum.
template <typename Enum>
[[nodiscard]] std::underlying_type_t<Enum> number_in(const Enum& value) noexcept {
  return load_unaligned<std::underlying_type_t<Enum>>(object_bytes(value).data());
}

// Parses a client's message into `lookup`, and points it at the room for the reply. Returns LARDER_MISS if it is a
// query to look up.
[[gnu::always_inline]] inline larder_status read_query(Bytes query, MutableBytes room, dns::Lookup& lookup) noexcept {
  if (!dns::parse_usual_query(query, lookup.query)) [[unlikely]] {
    const dns::Rcode rcode = dns::finish_unusual_query(query, lookup.query).value_or(dns::Rcode::formerr);
    if (rcode != dns::Rcode::noerror) return rcode == dns::Rcode::formerr ? LARDER_MALFORMED : LARDER_UNCACHEABLE;
  }
  lookup.out = room.first(std::min(room.size(), dns::kMaxMessageBytes));
  lookup.out_holds_query = std::less<>()(query.data(), room.data() + lookup.out.size()) &&
                           std::less<>()(room.data(), query.data() + query.size());
  return LARDER_MISS;
}

}  // namespace larder::api
