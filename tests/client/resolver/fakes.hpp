// Stand-ins for the clock and the network, so that the resolver's tests neither wait nor open a socket.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <list>

#include "client/lib/dns/name.hpp"
#include "client/resolver/sources/upstream_connection.hpp"

namespace larder::resolver {

using namespace std::chrono_literals;
using Wire = std::vector<std::uint8_t>;

inline constexpr Clock::time_point kTestStart(1000h);

// A clock that moves only in advance(), which fires each timer at its exact time.
class FakeScheduler final : public Scheduler {
 public:
  [[nodiscard]] Clock::time_point now() const noexcept override { return now_; }
  [[nodiscard]] Time cache_time() const noexcept override { return static_cast<Time>(now_.time_since_epoch() / 1s); }
  [[nodiscard]] std::unique_ptr<Timer> make_timer(std::function<void()> callback) override {
    return std::make_unique<FakeTimer>(*this, std::move(callback));
  }

  void after(Microseconds delay, std::function<void()> callback) {
    delayed_.push_back(make_timer(std::move(callback)));
    delayed_.back()->start(delay);
  }

  void advance(Clock::duration time) {
    const Clock::time_point end = now_ + time;
    for (;;) {
      const auto next = std::ranges::min_element(timers_, {}, &FakeTimer::due);
      if (next == timers_.end() || (*next)->due > end) break;
      now_ = std::exchange((*next)->due, Clock::time_point::max());
      (*next)->callback();
    }
    now_ = end;
    std::erase_if(delayed_,
                  [](auto& timer) { return static_cast<FakeTimer&>(*timer).due == Clock::time_point::max(); });
  }

 private:
  struct FakeTimer final : Timer {
    FakeTimer(FakeScheduler& owner, std::function<void()> call) : scheduler(owner), callback(std::move(call)) {
      scheduler.timers_.push_back(this);
    }
    ~FakeTimer() override { std::erase(scheduler.timers_, this); }
    void start(Microseconds delay) noexcept override { due = scheduler.now_ + delay; }
    void stop() noexcept override { due = Clock::time_point::max(); }

    FakeScheduler& scheduler;
    std::function<void()> callback;
    Clock::time_point due = Clock::time_point::max();
  };

  Clock::time_point now_ = kTestStart;
  std::vector<FakeTimer*> timers_;
  std::vector<std::unique_ptr<Timer>> delayed_;
};

inline dns::Query query_for(const std::string& name, dns::Type type = dns::Type::a) {
  return dns::Query::about(text_bytes(dns::parse_name(name)), type);
}

inline Wire wire_of(const dns::Query& query) {
  Wire wire(dns::kMaxQueryBytes);
  wire.resize(dns::write_query(query, wire.data()));
  return wire;
}

// Returns a response that echoes the query, and has no records.
inline Wire response_to(const dns::Query& query, dns::Rcode rcode = dns::Rcode::noerror, unsigned flags = 0) {
  Wire wire = wire_of(query);
  dns::write16(&wire[2], dns::flag::kResponse | dns::flag::kRecursionAvailable | flags | static_cast<unsigned>(rcode));
  return wire;
}

// Takes pairs of a zone and its upstreams.
inline Config config_with(const std::map<std::string, std::vector<std::string>>& zones) {
  Config config;
  for (const auto& [zone, upstreams] : zones) {
    UpstreamList& list = config.forward[dns::parse_name(zone)];
    for (const std::string& upstream : upstreams) list.endpoints.push_back(Endpoint::parse(upstream));
  }
  return config;
}

// Records each query in place of sending it. A test answers through the connection that it was given.
class FakeSender final : public QuerySender {
 public:
  struct Connection final : UpstreamConnection {
    using UpstreamConnection::deliver;
    void lose(const std::string& reason, Exchange::Loss loss = Exchange::Loss::unreachable) { fail(reason, loss); }
    void block() { oldest()->on_blocked(); }
    void queue(const dns::Query& queued) override { query = queued; }
    void respond(dns::Rcode rcode = dns::Rcode::noerror, unsigned flags = 0) {
      deliver(response_to(query, rcode, flags));
    }

    const Upstream* upstream = nullptr;
    bool stream = false;
    bool is_retry = false;
    Clock::time_point sent_at;
    dns::Query query;
  };

  void ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now) override {
    const auto connection = std::make_shared<Connection>();
    connection->upstream = &upstream;
    connection->stream = needs_stream;
    connection->is_retry = exchange.is_retry();
    connection->sent_at = now;
    connection->ask(exchange);
    const bool is_probe = connection->query.type == dns::Type::ns && !connection->query.has_edns;
    (is_probe ? probes : sent).push_back(connection);
    if (on_sent) on_sent(connection);
  }

  std::vector<std::shared_ptr<Connection>> sent;
  std::vector<std::shared_ptr<Connection>> probes;  // These are the health probes, which `sent` leaves out.
  std::function<void(std::shared_ptr<Connection>)> on_sent;
};

}  // namespace larder::resolver
