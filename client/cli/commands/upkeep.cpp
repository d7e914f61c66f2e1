// The commands that treat entries as keys and values, and know nothing of DNS.
#include "arena/mapping.hpp"
#include "arena/scan/snapshot.hpp"
#include "arena/scan/usage.hpp"
#include "arena/scan/verify.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {

Exit run_verify(const Context& context) {
  arena::Findings findings;
  show_time_during("verifying", [&] { findings = arena::verify(arena::MappedArena::open(context.directory).arena); });
  Output& out = context.out;
  if (context.json) {
    out.line(JsonObject()
                 .add("entries", findings.entries)
                 .add("faults", findings.faults)
                 .add("examples", findings.examples));
  } else if (findings.faults == 0) {
    out.line("the arena is {}: {}", out.paint(Style::green, "sound"), entries_text(findings.entries));
  } else {
    for (const std::string& example : findings.examples) out.line("{}", program::printable(example));
    out.line("the arena is {}: {} fault{}, {} sound; restart larderd, which drops what is damaged",
             out.paint(Style::red, "damaged"), count_text(findings.faults), findings.faults == 1 ? "" : "s",
             entries_text(findings.entries));
  }
  return findings.faults == 0 ? Exit::yes : Exit::no;
}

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
  const auto insert = [&](const arena::EntryFields& item) {
    writer.wait_for_room();
    if (!handle.insert_if_absent(item, handle.epoch()))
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

Exit run_resize(const Context& context, const std::string& size) {
  const std::size_t bytes = arena::Geometry::for_size(program::parse_size(size)).arena_bytes;
  cache::Admin server(context.directory);
  const std::uint64_t before = arena::measure_usage(arena::MappedArena::open(context.directory).arena).entries;
  std::uint64_t kept = 0;
  show_time_during("resizing", [&] { kept = server.resize(bytes); });
  if (context.json) {
    context.out.line(JsonObject().add("arena_bytes", bytes).add("entries", kept));
  } else {
    context.out.line("resized to {}: it held {} and holds {}", program::format_size(bytes), entries_text(before),
                     count_text(kept));
  }
  return Exit::yes;
}

}  // namespace larder::cli
