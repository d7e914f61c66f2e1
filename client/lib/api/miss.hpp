#pragma once

#include <optional>

#include "client/lib/api/cache.hpp"

namespace larder::api {

// One miss or refresh of a larder_request, from larder_find() to larder_finish(). Between those calls its state lies in
// the result's ticket, so the handle keeps nothing for it, and another handle may finish it.
class Miss {
 public:
  // `lookup` must outlive the miss. It has the request's query, and before begin() also its subnet.
  Miss(larder_cache& cache, dns::Lookup& lookup, larder_result& result) noexcept
      : cache_(cache), answers_(cache.answers), lookup_(lookup), result_(result) {}

  // Each of these fills in the result. The caller then calls save().
  void begin(bool can_wait);
  void begin_refresh() noexcept;
  void poll();
  void finish(std::optional<Bytes> response);

  [[nodiscard]] dns::Query upstream_query() const noexcept;

  void save() noexcept;
  // Returns false unless the result has a ticket for this question and for the handle's tag.
  [[nodiscard]] bool load() noexcept;

 private:
  // This is what the ticket holds. It has no padding, so that it can be hashed.
  struct State {
    // A miss joins the open miss for its subnet, and then the one for no subnet if the upstream does not take that.
    cache::MissRole with_subnet;
    cache::MissRole without_subnet;
    arena::Epoch epoch = 0;
    dns::Subnet subnet;
    dns::SubnetFallback fallback = dns::SubnetFallback::none;
    bool has_subnet = false;    // The client has one, in `subnet`.
    bool sends_subnet = false;  // It goes upstream.
    bool is_counted = false;    // The query counts against the SubnetQueryLimit.
    bool can_wait = false;
    bool has_waited = false;
    std::array<std::uint8_t, 4> unused{};
  };

  [[nodiscard]] cache::MissRole& role() noexcept {
    return state_.sends_subnet ? state_.with_subnet : state_.without_subnet;
  }
  [[nodiscard]] std::optional<dns::Subnet> sent_subnet() const noexcept {
    return state_.sends_subnet ? std::optional(state_.subnet) : std::nullopt;
  }
  // Returns whether the subnet was left out because too many are open for the question.
  [[nodiscard]] bool is_over_limit() const noexcept {
    return state_.subnet.length != 0 && !state_.sends_subnet && state_.fallback == dns::SubnetFallback::none;
  }
  [[nodiscard]] std::uint64_t checksum(Bytes state) const noexcept;
  void join();
  void finish_bare_error(std::uint16_t header_flags);
  void ask_without_subnet(dns::SubnetFallback reason);
  void release(bool stored) noexcept;
  void fail(Bytes errors) noexcept;

  larder_cache& cache_;
  dns::AnswerCache& answers_;
  dns::Lookup& lookup_;
  larder_result& result_;
  State state_;
};

// Fills in the result from the reply that a lookup has written.
inline void report_reply(const dns::Lookup& lookup, Time now, larder_result& result) noexcept {
  result.status = LARDER_OK;
  result.reply_size = lookup.reply_bytes;
  result.ttl = lookup.expires_at - std::min(now, lookup.expires_at);
}

}  // namespace larder::api
