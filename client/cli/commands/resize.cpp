#include "arena/mapping.hpp"
#include "arena/scan/usage.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/text/fields.hpp"
#include "client/lib/cache/admin.hpp"

namespace larder::cli {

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
