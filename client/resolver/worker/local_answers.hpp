#pragma once

#include "client/resolver/extended_errors.hpp"
#include "client/resolver/worker/reply_details.hpp"
#include "client/resolver/worker/setup.hpp"
#include "client/resolver/worker/special_names.hpp"

namespace larder::resolver {

inline constexpr LocalAnswer kBlockedAnswer{.rcode = dns::Rcode::nxdomain, .error = dns::ExtendedError{ede::kBlocked}};

[[nodiscard]] inline ReplySource source_of(const LocalAnswer& answer) noexcept {
  return answer.error ? ReplySource::blocked : ReplySource::local;
}

// `name` is the one that the answer is for.
[[nodiscard]] inline ReplyDetails details_of(const LocalAnswer& answer, Bytes name) noexcept {
  return {.error = answer.error, .blocked_name = source_of(answer) == ReplySource::blocked ? name : Bytes()};
}

// Answers the queries that go neither to the cache nor upstream: for names in hosts files, blocked names, special-use
// names, and the type ANY. These answers are never stored, since other programs on the cache have other files.
class LocalAnswers {
 public:
  explicit LocalAnswers(const Setup& setup) noexcept
      : setup_(setup), has_files_(!setup.hosts.empty() || setup.block_list.size() != 0) {}

  // If this returns false, find() has nothing. It takes a few instructions.
  [[nodiscard]] bool may_have(const dns::Query& query) const noexcept {
    return has_files_ || may_be_special(query) || query.type == dns::Type::any;
  }

  // `is_allowed` says that an exception covers an alias of the name, so that no list blocks it.
  [[nodiscard]] std::optional<LocalAnswer> find(const dns::Query& query, bool is_allowed = false) const noexcept {
    if (has_files_) {
      // A name in a hosts file is answered even if a list blocks it, which lets the operator make exceptions.
      const LowerName name(query.name());
      if (const std::vector<LocalRecord>* records = setup_.hosts.find(name)) return LocalAnswer{.records = *records};
      if (!is_allowed && setup_.block_list.find(name) == Listing::blocked) return kBlockedAnswer;
    }
    if (may_be_special(query)) {
      if (const std::optional<LocalAnswer> special = find_special(query, setup_.routes)) return special;
    }
    if (query.type != dns::Type::any) return std::nullopt;
    // A query for ANY gets one synthetic HINFO record (RFC 8482 section 4.2).
    static const LocalRecord minimal{dns::Type::hinfo, std::string("\7RFC8482\0", 9)};
    return LocalAnswer{.records = {&minimal, 1}, .ttl = 3600};
  }

 private:
  const Setup& setup_;
  bool has_files_;
};

}  // namespace larder::resolver
