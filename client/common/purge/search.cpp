#include "client/common/purge/search.hpp"

#include <mutex>

#include "client/cachedb/format/unbound_entry.hpp"

namespace larder::purge {
namespace {

// One lookup takes about as long as scanning this many bytes of the arena.
constexpr std::size_t kScannedBytesPerLookup = 2 * kKiB;

bool can_look_up(const arena::Arena& arena, const std::vector<std::string>& endings, const NameSet& names) {
  const bool is_quicker =
      names.labels().size() * endings.size() * kScannedBytesPerLookup < arena.geometry().arena_bytes;
  return is_quicker && !names.has_subtrees() && std::ranges::count(endings, dns::unbound_range().begin) == 0;
}

}  // namespace

SearchReport find_entries(const arena::Arena& arena, const std::optional<std::vector<std::string>>& endings,
                          const Search& search, const arena::EntryVisitor& visitor) {
  const auto matches = [&](const arena::Entry& entry, arena::Offset offset) {
    return search.names.covers(entry) && (!search.filter || search.filter(arena, entry, offset));
  };
  const auto buffer = std::make_unique_for_overwrite<arena::EntryBuffer>();
  const auto look_up = [&](Bytes key) {
    if (arena::find(arena, key, arena.hash(key), *buffer) && matches(buffer->entry(), buffer->offset())) {
      visitor(buffer->entry(), buffer->offset());
    }
  };

  if (endings && can_look_up(arena, *endings, search.names)) {
    for (const std::string& labels : search.names.labels()) {
      for (const std::string& ending : *endings) look_up(text_bytes(labels + ending));
    }
    return {};
  }

  std::mutex one_at_a_time;
  std::atomic<bool> saw_unbound_entries = false;
  const arena::KeyRange unbound_keys = dns::unbound_range();
  const auto consider = [&](const arena::Entry& entry, arena::Offset offset) {
    if (entry.key()[0] == 0 && !saw_unbound_entries && unbound_keys.contains(entry.key())) saw_unbound_entries = true;
    if (!matches(entry, offset)) return;
    // The scan sees dead entries too, so what counts is the entry that the key has now.
    const std::lock_guard lock(one_at_a_time);
    look_up(entry.key());
  };
  arena::scan_segments(arena, consider, search.progress);
  return {saw_unbound_entries};
}

}  // namespace larder::purge
