#pragma once

#include <forward_list>

#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/extended_errors.hpp"
#include "client/resolver/sources/health_checker.hpp"

namespace larder::resolver {

// The retry policy. A fetch gets one question answered by a route's upstreams: it chooses among them, retries, fails
// over to the next, and falls back to TCP or to a query without EDNS.
class Fetch {
 public:
  // A fetch fails after this long. Stub resolvers give up after five seconds.
  static constexpr std::chrono::seconds kTimeLimit{4};

  // Receives the result. None of these calls may destroy the fetch, and none follows the one that ends it.
  class Owner {
   public:
    // Returns true to accept the response and end the fetch, or false if the response is invalid.
    virtual bool on_answer(Bytes response) = 0;
    // `error_response` is the last response that had an error code, or empty if there was none.
    virtual void on_failure(const dns::ExtendedError& error, Bytes error_response) = 0;
    // Replaces on_failure() if an upstream rejected the query's subnet and no other upstream answered.
    virtual void on_subnet_rejected(dns::SubnetFallback reason) = 0;
    // Tells of each upstream as it is asked, and as it responds.
    virtual void on_contact(const Upstream&) noexcept {}
    // Returns true if the same question has arrived again meanwhile, as it does in a forwarding loop.
    [[nodiscard]] virtual bool was_repeated() const noexcept = 0;

   protected:
    ~Owner() = default;
  };

  // `query` is sent as it is, apart from its ID. Requires that all the arguments outlive the fetch.
  Fetch(Scheduler& scheduler, QuerySender& sender, HealthChecker& checker, const Route& route, const dns::Query& query,
        Owner& owner);

  // Sends the first query. The owner may be told of a failure before this returns.
  void start();
  // Stops all waits. The owner gets no further call.
  void cancel() noexcept;

 private:
  struct AttemptOptions {
    bool stream = false;
    bool edns = true;
  };

  // One query of this fetch to one upstream.
  struct Attempt final : Exchange {
    enum class State : std::uint8_t {
      waiting,
      invalid,   // An invalid response came. It may be forged, so the real one may yet follow.
      replaced,  // A later attempt repeats this one, with other options or on a new connection.
      refused,   // The upstream gave an error code, and is not asked again.
      lost,      // The upstream could not be reached, and is not asked again.
    };

    Attempt(Fetch& owner, const RouteTarget& to, AttemptOptions how, bool is_retry, Clock::time_point now);
    void on_response(Bytes response) override { fetch.on_response(*this, response); }
    void on_lost(const std::string& reason, Loss how) override { fetch.on_lost(*this, reason, how); }
    void on_blocked() override { fetch.on_blocked(*this); }
    [[nodiscard]] bool is_stream() const noexcept {
      return options.stream || target.upstream->endpoint.protocol != Endpoint::Protocol::udp;
    }
    [[nodiscard]] UpstreamHealth& health() const noexcept { return target.upstream->health[0]; }

    Fetch& fetch;
    const RouteTarget& target;
    AttemptOptions options;
    State state = State::waiting;
    std::optional<Loss> loss;
    Clock::time_point sent_at;
  };

  void advance(Clock::time_point now);
  [[nodiscard]] const RouteTarget* choose(Clock::time_point now) const;
  [[nodiscard]] std::optional<unsigned> tries_if_usable(const RouteTarget& target, Clock::time_point now) const;
  [[nodiscard]] unsigned tries_of(const RouteTarget& target) const;
  [[nodiscard]] bool has_untried_upstream(Clock::time_point now) const;
  [[nodiscard]] Clock::duration timeout_for(const Attempt& attempt, Clock::time_point now) const;
  [[nodiscard]] bool may_reconnect(const Attempt& attempt) const;
  [[nodiscard]] bool worth_waiting(Clock::time_point now) const;
  bool ask(const RouteTarget& target, AttemptOptions options, Clock::time_point now);
  void ask_again(Attempt& attempt, AttemptOptions options, Clock::time_point now);
  void wait(Clock::duration timeout, Clock::time_point now);

  void on_response(Attempt& attempt, Bytes response);
  void on_error_response(Attempt& attempt, dns::Rcode rcode, Bytes response, Clock::time_point now);
  void on_lost(Attempt& attempt, const std::string& reason, Exchange::Loss loss);
  void on_blocked(Attempt& attempt);
  void on_timeout();
  void note_losses(const Attempt& answered, Clock::time_point now) const;
  void give_up_on(Attempt& attempt, const std::string& reason, Exchange::Loss loss);
  void probe_for_loop(const RouteTarget& target, Clock::time_point now);

  Scheduler& scheduler_;
  QuerySender& sender_;
  HealthChecker& checker_;
  const Route& route_;
  const dns::Query& query_;
  Owner& owner_;
  std::forward_list<Attempt> attempts_;  // The latest attempt comes first.
  std::unique_ptr<Timer> timer_;
  Clock::time_point deadline_;
  dns::SubnetFallback fallback_ = dns::SubnetFallback::none;
  dns::ExtendedError error_{ede::kNoReachableAuthority, "no upstream answered"};
  std::vector<std::uint8_t> error_response_;
};

}  // namespace larder::resolver
