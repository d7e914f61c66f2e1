// The `snapshot` and `restore` commands.
#include "arena/scan/snapshot.hpp"
#include "arena/mapping.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {

Exit run_snapshot(const Context& context, const std::string& path) {
  const arena::MappedArena mapped = arena::MappedArena::open(context.directory);
  std::optional<Progress> progress(std::in_place, "writing");
  const std::uint64_t entries =
      arena::write_snapshot(mapped.arena, path, Instant::now(), [&](double share) { progress->show_share(share); });
  progress.reset();
  if (context.json) {
    context.out.line(JsonObject().add("entries", entries));
  } else {
    context.out.line("wrote {} to {}", entries_text(entries), program::printable(path));
  }
  return Exit::yes;
}

Exit run_restore(const Context& context, const std::string& path) {
  const cache::Admin server(context.directory);
  cache::Handle handle(context.directory);
  BulkWriter writer(handle);
  // What is cached already is at least as new as the snapshot.
  const auto insert = [&](const arena::EntryFields& entry) {
    writer.wait_for_room();
    if (!handle.insert_if_absent(entry, handle.epoch()))
      throw Error("the restore is not complete: " + handle.last_error());
  };
  std::optional<Progress> progress(std::in_place, "restoring");
  const arena::SnapshotReport report =
      arena::read_snapshot(path, Instant::now(), insert, [&](double share) { progress->show_share(share); });
  writer.finish();
  progress.reset();

  for (const std::string& warning : report.warnings) program::log_line(warning);
  warn_of_evictions(writer.evictions());
  if (context.json) {
    context.out.line(JsonObject()
                         .add("entries", report.entries)
                         .add("expired", report.expired)
                         .add("evictions", writer.evictions())
                         .add("warnings", report.warnings));
  } else {
    context.out.line("restored {}; {} had expired", entries_text(report.entries), count_text(report.expired));
  }
  return report.warnings.empty() ? Exit::yes : Exit::no;
}

}  // namespace larder::cli
