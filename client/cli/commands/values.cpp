#include "client/cli/commands/values.hpp"

#include "arena/mapping.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/cache/admin.hpp"
#include "client/lib/cache/value_key.hpp"

namespace larder::cli {
namespace {

using cache::ValueKey;

arena::KeyRange range_of_space(const std::string& space) {
  const std::optional<ValueKey> key = ValueKey::of(space, {});
  if (!key)
    throw Error(
        fmt::format("{} is not a space, whose name has 1 to {} bytes", excerpt(space), ValueKey::kMaxSpaceBytes));
  return key->space_range();
}

// Calls `visitor(key, value, ttl)` for each value of the space that has not expired.
template <typename Visitor>
void for_each_value(const arena::CacheDir& directory, const std::string& space, const Visitor& visitor) {
  const arena::KeyRange range = range_of_space(space);
  const arena::MappedArena mapped = arena::MappedArena::open(directory);
  arena::Walker(mapped.arena).for_each([&](const arena::Walker::Visit& visit) {
    const arena::Entry& entry = visit.entry;
    if (!range.contains(entry.key())) return;
    const Time now = current_time();
    if (entry.discard_at() > now)
      visitor(entry.key().subspan(range.begin.size()), entry.value(), entry.discard_at() - now);
  });
}

}  // namespace

void dump_space(const Context& context, const std::string& space, bool as_json) {
  for_each_value(context.directory, space, [&](Bytes key, Bytes value, Seconds ttl) {
    if (as_json) {
      context.out.line(JsonObject()
                           .add_bytes("space", space)
                           .add_bytes("key", as_text(key))
                           .add("ttl", ttl)
                           .add("value", hex_text(value)));
    } else {
      context.out.line("{} {} {}", quote(as_text(key)), ttl, quote(as_text(value)));
    }
  });
}

std::uint64_t purge_space(const arena::CacheDir& directory, const std::string& space, bool dry_run) {
  const arena::KeyRange range = range_of_space(space);
  if (!dry_run) return cache::Admin(directory).purge(range);
  std::uint64_t count = 0;
  for_each_value(directory, space, [&](Bytes, Bytes, Seconds) { ++count; });
  return count;
}

}  // namespace larder::cli
