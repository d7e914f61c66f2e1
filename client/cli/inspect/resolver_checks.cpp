#include "client/cli/inspect/resolver_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/inspect/resolver_activity.hpp"

namespace larder::cli {
namespace {

using report::Report;

// The alert LarderManyFailures has the same limits.
constexpr double kFailedShareToWarn = 0.05;
constexpr double kFailuresToWarn = 1;

Diagnosis check_process(const report::Resolver& resolver) {
  using enum Diagnosis::Severity;
  using State = report::Resolver::State;
  const std::string process = resolver.pid != 0 ? fmt::format("process {}", resolver.pid) : "a resolver";
  const Report& report = resolver.report;
  if (resolver.state == State::silent)
    return {problem, process + " does not answer", "check that it is not stopped, or restart it"};
  // Any user could pose as this, and must not be able to make the check fail.
  if (resolver.state == State::full)
    return {warning, "a process listens as a resolver, and accepts nothing", "check that no resolver is stopped"};
  if (resolver.state == State::refused)
    return {warning, process + " does not report to this user", "run as root, or join the cache's group"};
  if (resolver.state == State::stranger) {
    return {warning, fmt::format("{} runs as user {}, who may not use this cache", process, resolver.user),
            "if it is your resolver, start larderd, and put that user in its group"};
  }
  const std::string finding = fmt::format("{} serves {} with {} of {} worker{}", process, report.listen,
                                          report.serving_workers, report.workers, report.workers == 1 ? "" : "s");
  if (report.serving_workers < report.workers)
    return {report.serving_workers == 0 ? problem : warning, finding, "see in its log why the workers end"};
  if (!report.is_cache_connected)
    return {problem, finding + ", but cannot store answers", "start larderd; if it runs, see the resolver's log"};
  if (report.is_valkey_down) return {warning, finding + ", but does without Valkey", "see the cause in its log"};
  return {ok, finding};
}

Diagnosis check_settings(const Report& report) {
  using enum Diagnosis::Severity;
  if (!report.reload_error.empty()) {
    return {warning, "the last reload failed, so the old settings apply: " + report.reload_error,
            "mend that, and send SIGHUP again"};
  }
  if (report.unusable_files == 0) return {ok, "every file that they name is in use"};
  return {warning, fmt::format("{} of the files that they name cannot be used", report.unusable_files),
          "mend each file that the resolver's log names"};
}

Diagnosis check_upstreams(const Report& report) {
  using enum Diagnosis::Severity;
  std::string down;
  for (const report::Upstream& upstream : report.upstreams) {
    if (upstream.is_down) down += (down.empty() ? "down: " : ", ") + upstream.address;
  }
  const char* const remedy = "see the cause in the resolver's log";
  if (!report.dead_zone.empty()) {
    return {problem, fmt::format("no upstream works for '{}'{}{}", report.dead_zone, down.empty() ? "" : "; ", down),
            remedy};
  }
  return down.empty() ? Diagnosis{ok, "none is known to be down"} : Diagnosis{warning, down, remedy};
}

Diagnosis check_failures(const report::Traffic& traffic) {
  using enum Diagnosis::Severity;
  if (traffic.queries == 0) return {ok, "there were no queries lately"};
  // The two rates come from different samples.
  const double share = std::min(traffic.failures / traffic.queries, 1.0);
  std::string finding =
      fmt::format("{:.1f}% of the last {:.0f} s of queries got SERVFAIL", 100 * share, traffic.seconds);
  if (share <= kFailedShareToWarn || traffic.failures <= kFailuresToWarn) return {ok, finding};
  if (!traffic.failing_zones.empty()) {
    const report::FailingZone& worst = traffic.failing_zones.front();
    finding += fmt::format(", most often in '{}' ({})", worst.name, cause_text(worst));
  }
  return {warning, finding, "'larder top' shows the zones and the clients"};
}

}  // namespace

std::vector<std::pair<std::string_view, Diagnosis>> check_resolver(const report::Resolver& resolver) {
  if (resolver.state != report::Resolver::State::answered) return {{"resolver", check_process(resolver)}};
  return {{"resolver", check_process(resolver)},
          {"settings", check_settings(resolver.report)},
          {"upstreams", check_upstreams(resolver.report)},
          {"failures", check_failures(resolver.report.traffic)}};
}

}  // namespace larder::cli
