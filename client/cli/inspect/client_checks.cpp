#include "client/cli/inspect/client_checks.hpp"

#include <fmt/core.h>

#include <map>

#include "client/cli/text/fields.hpp"
#include "client/lib/answers/profile.hpp"

namespace larder::cli {

Diagnosis check_tags(cache::Admin& server) {
  if (!server.server().has(arena::Ability::profiles)) return {Diagnosis::Severity::ok, "this larderd cannot tell"};
  const std::vector<cache::Admin::Profile> clients = server.profiles();
  std::map<std::string_view, std::pair<std::uint32_t, dns::Profile>> first_by_tag;
  for (const auto& [pid, bytes] : clients) {
    const std::optional<dns::Profile> profile = dns::Profile::parse(bytes);
    if (!profile) continue;
    const auto& [first_pid, first] = first_by_tag.try_emplace(profile->tag, pid, *profile).first->second;
    if (first.upstreams_id == profile->upstreams_id) continue;
    return {Diagnosis::Severity::warning,
            fmt::format("process {} asks {} and process {} asks {}, but both have {}", first_pid, first.upstreams, pid,
                        profile->upstreams, first.tag.empty() ? "no tag" : fmt::format("the tag '{}'", first.tag)),
            "if those upstreams can answer differently, give each resolver a tag of its own"};
  }
  return {Diagnosis::Severity::ok, "no two resolvers with different upstreams share a tag"};
}

Diagnosis check_stale_answers(cache::Admin& server, Seconds stale_window) {
  if (!server.server().has(arena::Ability::profiles)) {
    return {Diagnosis::Severity::warning, "under this larderd, any client's store removes another's stale answer",
            "restart larderd in a current version"};
  }
  if (stale_window == 0) return {Diagnosis::Severity::ok, "no client asks for stale answers"};
  for (const auto& [client, announcement] : server.clients()) {
    if (announcement.has(arena::Ability::profiles)) continue;
    return {Diagnosis::Severity::warning,
            fmt::format("process {} is of version 0.1.0, and what it stores cannot be served stale", client.pid),
            "restart it with a current liblarder"};
  }
  return {Diagnosis::Severity::ok, "every client keeps answers for " + duration_text(stale_window) + " past expiry"};
}

}  // namespace larder::cli
