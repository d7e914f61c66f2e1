#include "client/common/purge/purge.hpp"
#include "arena/control.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/mistaken_names.hpp"
#include "client/cli/commands/purge_report.hpp"
#include "client/cli/commands/unbound_control.hpp"
#include "client/cli/commands/values.hpp"
#include "client/cli/formats/name_list.hpp"
#include "client/common/fleet/host_files.hpp"
#include "client/common/fleet/purge_log.hpp"
#include "client/lib/cache/admin.hpp"

namespace larder::cli {
namespace {

constexpr std::chrono::seconds kValkeyTimeout{2};

// Describes a purge. It removes the entries that lie under one of the targets and also pass the filter.
struct PurgeRequest {
  Filter filter;
  std::vector<purge::Target> targets;
};

PurgeRequest read_request(const Context& context, const PurgeOptions& options) {
  Selection selection = options.selection;
  const bool is_narrowed = selection.name || options.list_path || !selection.is_by_name_alone();
  if (options.all && is_narrowed) throw Error("--all takes no name and no filter; leave out one or the other");
  if (!options.all && !is_narrowed)
    throw Error("say what to purge: a name, --mentions, --from, --type, --tag, --denials, --space or --all");
  if (options.list_path && selection.name) throw Error("--from takes no name; put that in the list too");
  if (options.in_fleet && !selection.mentions.empty()) {
    throw Error("--fleet cannot select by --mentions; give --from the names that `larder dump --mentions` finds");
  }
  if (options.in_fleet && !selection.is_by_name_alone())
    throw Error("--fleet purges by name alone; leave out --type, --tag and --denials");
  refuse_mistaken_names(context, options);

  // With a list, the targets choose the names, and the filter must let every name pass.
  if (options.list_path && selection.subtree) selection.name = ".";
  PurgeRequest request{Filter(std::move(selection))};
  if (!options.list_path) {
    request.targets.push_back(request.filter.target());
    return request;
  }
  for (std::string& name : read_name_list(*options.list_path)) {
    request.targets.push_back({std::move(name), options.selection.subtree});
  }
  refuse_mistaken_list(context, request.targets);
  return request;
}

// larderd sees only root behind sudo.
std::string description_for_log(const Context& context) {
  const char* const user = std::getenv("SUDO_USER");
  return context.command.text() + (user != nullptr ? fmt::format(" (through sudo, by {})", user) : "");
}

// Unbound goes first, or a miss in between would bring its old answer back.
void flush_upstream(const PurgeRequest& request, const PurgeOptions& options) {
  if (!options.unbound_socket || options.dry_run) return;
  // Unbound cannot select by records, and may hold them under names that larder has dropped.
  const std::vector<purge::Target> everything(1);
  flush_unbound(*options.unbound_socket, options.selection.mentions.empty() ? request.targets : everything);
}

std::uint64_t purge_here(const Context& context, const PurgeRequest& request, bool dry_run, PurgeReport& report) {
  const purge::NameSet names(request.targets);
  Progress progress("searching", !dry_run || context.json || Output::is_file());
  purge::Search search{names, nullptr, [&](double share) { progress.show_share(share); }};
  if (!request.filter.selection().is_by_name_alone()) {
    search.filter = [&](const arena::Arena& arena, const arena::Entry& entry, arena::Offset offset) {
      return request.filter.match(arena, entry, offset, current_time()).has_value();
    };
  }
  return dry_run ? purge::count_answers(context.directory, search, std::bind_front(&PurgeReport::list, &report))
                 : purge::purge_entries(context.directory, search, description_for_log(context));
}

valkey::Config valkey_access(const Context& context, valkey::Settings settings) {
  if (settings.servers.empty()) settings.servers = fleet::saved_servers(context.directory);
  if (settings.servers.empty()) {
    throw Error(
        fmt::format("no resolver has noted its Valkey in '{}'; give --valkey ADDR:PORT", context.directory.path()));
  }
  return valkey::Config(std::move(settings));
}

void purge_fleet(const Context& context, const PurgeRequest& request, const PurgeOptions& options) {
  const std::vector<purge::Target>& targets = request.targets;
  fleet::check_fits_in_log(targets.size());
  const valkey::Config access = valkey_access(context, options.valkey);
  valkey::BlockingClient session(access, kValkeyTimeout);
  const fleet::PurgeSet earlier = fleet::read_purges(session);
  flush_upstream(request, options);

  // This host is purged first, to get its count. It may have no cache, and a failure here must not keep the purge from
  // the other hosts.
  PurgeReport report(context, options.dry_run);
  std::uint64_t entries = 0;
  try {
    if (options.dry_run || arena::connect_control(context.directory))
      entries = purge_here(context, request, options.dry_run, report);
  } catch (const Error& error) {
    if (!options.dry_run) program::log("leaving this host's cache to its resolver: {}", error.what());
  }
  if (!options.dry_run) fleet::announce_purge(session, earlier, targets);

  std::uint64_t values = 0;
  try {
    values = fleet::sweep_values(session, targets, options.dry_run ? fleet::Sweep::count : fleet::Sweep::remove);
  } catch (const Error& error) {
    if (options.dry_run) throw;
    program::log("the purge is in force, but some of its answers take up room until they expire: {}", error.what());
  }
  report.finish(entries, values);
}

void purge_host(const Context& context, const PurgeRequest& request, const PurgeOptions& options) {
  flush_upstream(request, options);
  PurgeReport report(context, options.dry_run);
  report.finish(purge_here(context, request, options.dry_run, report));
  context.out.flush();
  if (const std::vector<net::Endpoint> servers = fleet::saved_servers(context.directory); !servers.empty()) {
    program::log("the next miss brings these answers back from Valkey at {}; to prevent that, add --fleet",
                 servers.front().address.text());
  }
}

void purge_space(const Context& context, const std::string& space, bool dry_run) {
  const arena::KeyRange range = range_of_space(space);
  PurgeReport report(context, dry_run);
  if (dry_run) {
    const purge::Target everything;
    const auto is_in_space = [&](const arena::Arena&, const arena::Entry& entry, arena::Offset) {
      return range.contains(entry.key());
    };
    return report.finish(purge::count_answers(context.directory, {purge::NameSet({&everything, 1}), is_in_space},
                                              std::bind_front(&PurgeReport::list, &report)));
  }
  cache::Admin server(context.directory);
  server.note_purge(description_for_log(context));
  report.finish(server.purge(range));
}

}  // namespace

Exit run_purge(const Context& context, const PurgeOptions& options) {
  const Selection& selection = options.selection;
  if (options.space) {
    if (!selection.is_empty() || options.list_path || options.all || options.in_fleet || options.unbound_socket) {
      throw Error("--space takes no name, no filter, no --all, no --fleet and no --unbound");
    }
    purge_space(context, *options.space, options.dry_run);
    return Exit::yes;
  }
  (options.in_fleet ? purge_fleet : purge_host)(context, read_request(context, options), options);
  context.out.flush();
  if ((selection.name || options.list_path) && selection.mentions.empty() && !context.json) {
    program::log("aliases keep their own copies of a name's records; --mentions NAME selects those too");
  }
  return Exit::yes;
}

}  // namespace larder::cli
