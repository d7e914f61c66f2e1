#include "client/resolver/sources/health_checker.hpp"

#include <algorithm>
#include <list>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

// The responses to this many probes are awaited at once, so that a slow upstream is not taken for down.
constexpr std::size_t kMaxOpenProbes = 4;
constexpr Milliseconds kMinCheckDelay(1);

void log_down(const Upstream& upstream, std::string_view reason) {
  program::log("upstream {} is down: {}; check that it runs at that address{}", upstream.text, reason,
               upstream.endpoint.is_encrypted() ? ", and that its certificate fits the #NAME and tls_ca_file" : "");
}

void log_up(const Upstream& upstream) { program::log("upstream {} answers again", upstream.text); }

}  // namespace

// One worker's probes of one upstream.
class HealthChecker::Check {
 public:
  Check(HealthChecker& checker, const Upstream& upstream)
      : checker_(checker), upstream_(upstream), timer_(checker.scheduler_.make_timer([this] { on_timer(); })) {}

  void watch(const Route& route, Clock::time_point silent_since) {
    if (route_ != nullptr && !health().has_responded_since(silent_since_)) return;
    route_ = &route;
    silent_since_ = silent_since;
    wait_until(silent_since + UpstreamHealth::kProbeInterval);
  }

 private:
  struct Probe final : Exchange {
    Probe(Check& owner, Clock::time_point now)
        : Exchange(dns::Query::about(text_bytes(owner.route_->zone), dns::Type::ns), true),
          check(owner),
          sent_at(now) {}

    void on_response(Bytes) override {
      if (check.health().record_probe_response(sent_at, check.checker_.scheduler_.now())) log_up(check.upstream_);
      cancel();
    }
    void on_lost(const std::string& why, Loss) override { reason = why; }

    Check& check;
    Clock::time_point sent_at;
    std::string reason = "no response";
  };

  [[nodiscard]] UpstreamHealth& health() const noexcept { return upstream_.health[0]; }

  void wait_until(Clock::time_point moment) {
    const auto delay = std::chrono::ceil<Microseconds>(moment - checker_.scheduler_.now());
    timer_->start(std::max<Microseconds>(delay, kMinCheckDelay));
  }

  void on_timer() {
    if (!health().is_down() && health().has_responded_since(silent_since_)) {
      route_ = nullptr;
      return probes_.clear();
    }
    if (const Clock::time_point now = checker_.scheduler_.now(); health().claim_probe(now)) probe(now);
    wait_until(health().next_probe_at());
  }

  void probe(Clock::time_point now) {
    if (health().record_probe(now)) log_down(upstream_, probes_.empty() ? "no response" : probes_.back().reason);
    if (probes_.size() == kMaxOpenProbes) probes_.pop_front();
    Probe& probe = probes_.emplace_back(*this, now);
    try {
      checker_.sender_.ask(upstream_, false, probe, now);
    } catch (const Error& error) {
      probe.reason = error.what();
    }
  }

  HealthChecker& checker_;
  const Upstream& upstream_;
  const Route* route_ = nullptr;  // This is null while the upstream is not watched.
  Clock::time_point silent_since_;
  std::list<Probe> probes_;
  std::unique_ptr<Timer> timer_;
};

HealthChecker::HealthChecker(Scheduler& scheduler, QuerySender& sender) : scheduler_(scheduler), sender_(sender) {}

HealthChecker::~HealthChecker() = default;

void HealthChecker::watch(const Upstream& upstream, const Route& route, Clock::time_point silent_since) {
  if (!upstream.health->is_down() && upstream.health->has_responded_since(silent_since)) return;
  std::unique_ptr<Check>& check = checks_[&upstream];
  if (!check) check = std::make_unique<Check>(*this, upstream);
  check->watch(route, silent_since);
}

void HealthChecker::on_response(const Upstream& upstream, Clock::time_point sent_at, Clock::time_point now) {
  if (upstream.health->record_response(sent_at, now)) log_up(upstream);
}

void HealthChecker::on_unreachable(const Upstream& upstream, const Route& route, std::string_view reason) {
  const Clock::time_point now = scheduler_.now();
  if (upstream.health->record_unreachable(now)) log_down(upstream, reason);
  watch(upstream, route, now);
}

}  // namespace larder::resolver
