#pragma once

#include <forward_list>

#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/sources/lines.hpp"

namespace larder::resolver {

// Gets one question answered by a route's upstreams: chooses among them, retries, fails over and falls back.
class Fetch {
 public:
  // After this long a fetch has failed. Stub resolvers give up after five seconds.
  static constexpr std::chrono::seconds kTimeLimit{4};

  // No call may destroy the fetch. After the one that ends it, there are no more.
  class Owner {
   public:
    // True takes the response and ends the fetch. False means that it is unsound, and the fetch goes on.
    virtual bool on_answer(Bytes response) = 0;
    // `refusal` is the last response with an error in it; empty if there was none.
    virtual void on_failure(const dns::ExtendedError& error, Bytes refusal) = 0;
    // In place of on_failure(), if an upstream rejected the query's subnet and no other one answered.
    virtual void on_subnet_rejected(dns::SubnetFallback reason) = 0;

   protected:
    ~Owner() = default;
  };

  // `query` is what goes upstream, but for its ID. It outlives the fetch.
  Fetch(Lines& lines, const Route& route, const dns::Query& query, Owner& owner);

  // It may fail before it returns.
  void start(Clock::time_point now);
  // Another client has asked the same. If that is our own query come back, nobody will ever answer it.
  void note_repeat() noexcept { repeated_ = true; }

 private:
  // How an upstream is asked.
  struct Manner {
    bool stream = false;
    bool edns = true;
  };

  struct Attempt final : Exchange {
    enum class State : std::uint8_t {
      waiting,
      spoiled,   // What came was unsound. The real response may yet follow.
      replaced,  // Asked again in another manner.
      refused,   // These two rule its upstream out.
      lost,
    };

    Attempt(Fetch& owner, const Path& via, Manner how, Clock::time_point now);
    void on_response(Bytes response) override { fetch.on_response(*this, response); }
    void on_lost(const std::string& reason, bool was_working) override { fetch.on_lost(*this, reason, was_working); }
    [[nodiscard]] Health& health() const noexcept { return path.upstream->health[0]; }

    Fetch& fetch;
    const Path& path;
    Manner manner;
    State state = State::waiting;
    Clock::time_point sent_at;
  };

  void advance(Clock::time_point now);
  [[nodiscard]] const Path* choose(Clock::time_point now) const;
  [[nodiscard]] std::optional<unsigned> tries_if_usable(const Path& path, Clock::time_point now) const;
  [[nodiscard]] bool worth_waiting(Clock::time_point now) const;
  bool ask(const Path& path, Manner manner, Clock::time_point now);
  void ask_again(Attempt& attempt, Manner manner, Clock::time_point now);
  void wait(Clock::duration patience, Clock::time_point now);

  void on_response(Attempt& attempt, Bytes response);
  void on_error_response(Attempt& attempt, dns::Rcode rcode, Bytes response, Clock::time_point now);
  void on_lost(Attempt& attempt, const std::string& reason, bool was_working);
  void on_timeout();
  void give_up_on(Attempt& attempt, const std::string& reason, Clock::time_point now);
  void probe_for_loop(const Path& path, Clock::time_point now);
  void end() noexcept;

  Lines& lines_;
  const Route& route_;
  const dns::Query& query_;
  Owner& owner_;
  std::forward_list<Attempt> attempts_;  // The latest first.
  program::Timer timer_;
  Clock::time_point deadline_;
  bool repeated_ = false;
  dns::SubnetFallback fallback_ = dns::SubnetFallback::none;
  dns::ExtendedError error_{ede::kNoReachableAuthority, "no upstream answered"};
  std::vector<std::uint8_t> refusal_;
};

}  // namespace larder::resolver
