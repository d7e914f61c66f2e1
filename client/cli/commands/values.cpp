#include "client/cli/commands/values.hpp"

#include "arena/mapping.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/cache/value_key.hpp"

namespace larder::cli {

arena::KeyRange range_of_space(const std::string& space) {
  const std::optional<cache::ValueKey> key = cache::ValueKey::of(space, {});
  if (!key) {
    throw Error(fmt::format("{} is not a space, whose name has 1 to {} bytes", excerpt(space),
                            cache::ValueKey::kMaxSpaceBytes));
  }
  return key->space_range();
}

void dump_space(const Context& context, const std::string& space, bool as_json) {
  const arena::KeyRange range = range_of_space(space);
  const arena::MappedArena mapped = arena::MappedArena::open(context.directory);
  arena::Walker(mapped.arena).for_each([&](const arena::Walker::Visit& visit) {
    const arena::Entry& entry = visit.entry;
    if (!range.contains(entry.key())) return;
    const Time now = current_time();
    if (entry.discard_at() <= now) return;
    const std::string_view key = as_text(entry.key().subspan(range.begin.size()));
    const Seconds ttl = entry.discard_at() - now;
    if (as_json) {
      context.out.line(JsonObject()
                           .add_bytes("space", space)
                           .add_bytes("key", key)
                           .add("ttl", ttl)
                           .add("value", hex_text(entry.value())));
    } else {
      context.out.line("{} {} {}", quote(key), ttl, quote(as_text(entry.value())));
    }
  });
}

}  // namespace larder::cli
