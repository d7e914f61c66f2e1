#include "client/common/purge/purge.hpp"
#include "arena/control.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/values.hpp"
#include "client/cli/formats/name_list.hpp"
#include "client/cli/text/fields.hpp"
#include "client/common/fleet/host_files.hpp"
#include "client/common/fleet/purge_log.hpp"

namespace larder::cli {
namespace {

constexpr std::chrono::seconds kValkeyTimeout{2};

// Describes a purge. It removes the entries that lie under one of the targets and also pass the filter.
struct PurgeRequest {
  Filter filter;
  std::vector<purge::Target> targets;
};

PurgeRequest read_request(const PurgeOptions& options) {
  Selection selection = options.selection;
  const bool is_narrowed = selection.name || options.list_path || !selection.is_by_name_alone();
  if (options.all && is_narrowed) throw Error("--all takes no name and no filter; leave out one or the other");
  if (!options.all && !is_narrowed)
    throw Error("say what to purge: a name, --from, --type, --tag, --denials, --space or --all");
  if (options.list_path && selection.name) throw Error("--from takes no name; put that in the list too");

  const bool with_subtrees = options.list_path && std::exchange(selection.subtree, false);
  PurgeRequest request{Filter(std::move(selection))};
  if (!options.list_path) {
    request.targets.push_back(request.filter.target());
    return request;
  }
  for (std::string& name : read_name_list(*options.list_path)) {
    request.targets.push_back({std::move(name), with_subtrees});
  }
  return request;
}

std::uint64_t purge_here(const Context& context, const PurgeRequest& request, bool dry_run) {
  const purge::NameSet names(request.targets);
  Progress progress("searching");
  purge::Search search{names, nullptr, [&](double share) { progress.show_share(share); }};
  if (!request.filter.selection().is_by_name_alone()) {
    search.filter = [&](const arena::Arena& arena, const arena::Entry& entry, arena::Offset offset) {
      return request.filter.match(arena, entry, offset, current_time()).has_value();
    };
  }
  return dry_run ? purge::count_answers(context.directory, search) : purge::purge_entries(context.directory, search);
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
  if (!options.selection.is_by_name_alone()) {
    throw Error("--fleet purges by name alone; leave out --type, --tag and --denials");
  }
  const std::vector<purge::Target>& targets = request.targets;
  fleet::check_fits_in_log(targets.size());
  const valkey::Config access = valkey_access(context, options.valkey);
  valkey::BlockingClient session(access, kValkeyTimeout);
  const fleet::PurgeSet earlier = fleet::read_purges(session);

  // This host is purged first, to get its count. It may have no cache, and a failure here must not keep the purge from
  // the other hosts.
  std::uint64_t entries = 0;
  try {
    if (options.dry_run || arena::connect_control(context.directory))
      entries = purge_here(context, request, options.dry_run);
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
  if (context.json) {
    context.out.line(
        JsonObject().add("entries", entries).add("valkey_entries", values).add("dry_run", options.dry_run));
  } else {
    context.out.line("{} {} here and {} in Valkey{}", options.dry_run ? "would purge" : "purged", entries_text(entries),
                     values, options.dry_run ? "" : "; the other hosts follow");
  }
}

Exit print_count(const Context& context, std::uint64_t count, bool dry_run) {
  if (context.json) {
    context.out.line(JsonObject().add("entries", count).add("dry_run", dry_run));
  } else {
    context.out.line("{} {}", dry_run ? "would purge" : "purged", entries_text(count));
  }
  return Exit::yes;
}

}  // namespace

Exit run_purge(const Context& context, const PurgeOptions& options) {
  if (options.space) {
    if (!options.selection.is_empty() || options.list_path || options.all || options.in_fleet) {
      throw Error("--space takes no name, no filter, no --all and no --fleet");
    }
    return print_count(context, purge_space(context.directory, *options.space, options.dry_run), options.dry_run);
  }
  const PurgeRequest request = read_request(options);
  if (options.in_fleet) {
    purge_fleet(context, request, options);
    return Exit::yes;
  }
  const std::uint64_t count = purge_here(context, request, options.dry_run);
  if (const std::vector<net::Endpoint> servers = fleet::saved_servers(context.directory); !servers.empty()) {
    program::log("the next miss brings these answers back from Valkey at {}; to prevent that, add --fleet",
                 servers.front().address.text());
  }
  return print_count(context, count, options.dry_run);
}

}  // namespace larder::cli
