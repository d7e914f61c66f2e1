#include "arena/error.hpp"
#include "arena/mapping.hpp"
#include "arena/program/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/server_link.hpp"
#include "client/cli/text/fields.hpp"
#include "client/dns/unbound_entry.hpp"
#include "client/fleet/host_files.hpp"
#include "client/fleet/purge_log.hpp"

namespace larder::cli {
namespace {

constexpr std::chrono::seconds kValkeyPatience{2};

struct Sweep {
  std::uint64_t matches = 0;
  bool saw_unbounds = false;  // Whether they matched or not.
  bool was_resized = false;   // If so, the new arena may hold entries that this did not see.
};

template <typename Visitor>
Sweep sweep(const Context& context, const Filter& filter, const Visitor& on_match) {
  const arena::MappedArena mapped = arena::MappedArena::open(context.directory);
  const arena::Arena& arena = mapped.arena;
  Progress progress("searching");
  arena::Walker walker(arena);
  Sweep result;
  for (std::uint32_t shard = 0; shard < arena.geometry().shard_count(); ++shard) {
    const Time now = current_time();
    for (const arena::Walker::Visit& visit : walker.read(shard)) {
      result.saw_unbounds = result.saw_unbounds || Cached::name_outside_key(visit.blob);
      if (!filter.pick(arena, visit.blob, visit.offset, now)) continue;
      ++result.matches;
      on_match(visit.blob.key());
    }
    progress.show_share(static_cast<double>(shard) / arena.geometry().shard_count());
  }
  result.was_resized = arena.header().retired.load(std::memory_order_acquire) != 0;
  return result;
}

std::uint64_t purge_matches(const Context& context, const Filter& filter) {
  cache::Admin server(context.directory);
  cache::Handle handle(context.directory);
  BulkWriter writer(handle);
  server.fence(filter.range());
  server.fence(dns::unbound_range());

  // The server erases a range of keys by itself. It must be told each key for any other rule, or outside the range.
  const bool is_range = filter.selection().is_by_name_alone();
  const auto erase = [&](Bytes key) {
    if (is_range && filter.range().contains(key)) return;
    writer.wait_for_room();
    if (!handle.erase(key)) throw Error("the purge is not complete: " + handle.trouble());
  };
  Sweep total;
  for (bool again = true; again;) {
    const Sweep last = sweep(context, filter, erase);
    writer.finish();
    if (is_range) server.purge(filter.range());
    total.matches += last.matches;
    total.saw_unbounds |= last.saw_unbounds;
    again = last.was_resized;
  }

  // The server's snapshot may hold matches too, even ones that the arena no longer does. A checkpoint writes all of it
  // anew, while a range costs only a line in its log.
  if (!is_range || (filter.selection().name && total.saw_unbounds)) {
    server.checkpoint();
  } else if (filter.selection().name) {
    server.purge(dns::unbound_range());
  }
  return total.matches;
}

std::uint64_t purge_here(const Context& context, const Filter& filter, bool dry_run) {
  return dry_run ? sweep(context, filter, [](Bytes) {}).matches : purge_matches(context, filter);
}

fleet::Access valkey_access(const Context& context, fleet::Settings settings) {
  if (settings.servers.empty()) settings.servers = fleet::noted_servers(context.directory);
  if (settings.servers.empty()) {
    throw Error(
        fmt::format("no resolver has noted its Valkey in '{}'; give --valkey ADDR:PORT", context.directory.path()));
  }
  return fleet::Access(std::move(settings));
}

void purge_fleet(const Context& context, const Filter& filter, const PurgeOptions& options) {
  if (!options.selection.is_by_name_alone()) {
    throw Error("--fleet purges by name alone; leave out --type, --tag and --denials");
  }
  const fleet::Access access = valkey_access(context, options.valkey);
  const fleet::Target target{filter.name(), options.all || options.selection.subtree};
  fleet::Session session(access, kValkeyPatience);
  const fleet::PurgeSet earlier = fleet::read_purges(session);

  // This host first, for the count. It need not have a cache, and trouble with one must not hold up the other hosts.
  std::uint64_t entries = 0;
  try {
    if (options.dry_run || arena::connect_control(context.directory))
      entries = purge_here(context, filter, options.dry_run);
  } catch (const Error& error) {
    if (!options.dry_run) program::log("leaving this host's cache to its resolver: {}", error.what());
  }
  if (!options.dry_run) fleet::announce_purge(session, earlier, {&target, 1});

  std::uint64_t values = 0;
  try {
    values = fleet::sweep_values(session, {&target, 1}, options.dry_run ? fleet::Sweep::count : fleet::Sweep::remove);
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

}  // namespace

Exit run_purge(const Context& context, const PurgeOptions& options) {
  const Filter filter(options.selection);
  const bool is_narrowed = options.selection.name || !options.selection.is_by_name_alone();
  if (options.all && is_narrowed) throw Error("--all takes no name and no filter; leave out one or the other");
  if (!options.all && !is_narrowed) throw Error("say what to purge: a name, --type, --tag, --denials or --all");

  if (options.in_fleet) {
    purge_fleet(context, filter, options);
    return Exit::yes;
  }
  const std::uint64_t count = purge_here(context, filter, options.dry_run);
  if (const std::vector<fleet::Server> servers = fleet::noted_servers(context.directory); !servers.empty()) {
    program::log("the next miss brings these answers back from Valkey at {}; to prevent that, add --fleet",
                 servers.front().address.text());
  }
  if (context.json) {
    context.out.line(JsonObject().add("entries", count).add("dry_run", options.dry_run));
  } else {
    context.out.line("{} {}", options.dry_run ? "would purge" : "purged", entries_text(count));
  }
  return Exit::yes;
}

}  // namespace larder::cli
