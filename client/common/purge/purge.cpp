// The one purge routine, for the command line and the fleet. Its steps, and the reasons for their order:
//
//  1. Tell larderd which keys are being purged. From then on it refuses every insert of those whose miss came earlier,
//     so an answer that is in flight cannot arrive behind the search.
//  2. Find the entries and erase them. The key endings are asked for after step 1, so they cover every entry that
//     could have to go.
//  3. Wait for any resize, and repeat step 2 if there was one. The new arena may hold an entry that the old one evicted
//     before the search saw it.
//  4. Keep the snapshot from restoring them. This comes last, because a snapshot that starts after it is taken to be
//     free of the purged entries.
//
// A range that holds much of the cache is left to larderd, which takes the same steps in one walk of its index.
#include "client/common/purge/purge.hpp"

#include "arena/mapping.hpp"
#include "arena/scan/walk.hpp"
#include "arena/string_list.hpp"
#include "arena/support/base/error.hpp"
#include "client/cachedb/format/unbound_entry.hpp"
#include "client/lib/cache/admin.hpp"
#include "client/lib/cache/handle.hpp"
#include "client/lib/cache/value_key.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::purge {
namespace {

// A purge of more ranges than this has larderd write a new snapshot, instead of listing them in the file beside it.
constexpr std::size_t kMaxLoggedRanges = 64;
// A server without Ability::purge_by_key walks its arena once for each range that it logs.
constexpr std::size_t kMaxWalkedRanges = 4;
constexpr std::chrono::seconds kRingStallLimit{30};
constexpr std::chrono::milliseconds kEndingsTimeout{300};

bool is_answer_key(Bytes key) {
  const std::optional<dns::KeyParts> parts = dns::parse_key(key);
  return parts && parts->variant.subnet_scope != dns::SubnetScope::scope_list;
}

// Erasing one key from here costs about as much as the server spends on walking past this many entries.
constexpr std::size_t kWalkedEntriesPerErase = 16;

bool is_better_left_to_server(const arena::Arena& arena, cache::Admin& server, const Search& search) {
  if (search.filter || search.names.ranges().size() != 1 || !search.names.has_subtrees()) return false;
  // The server can neither find Unbound's entries by name, nor leave scope lists out of its count, so the cache must
  // hold only answers. An ending by itself is a valid key, for the root's name.
  const auto endings = server.key_endings();
  if (!endings || !std::ranges::all_of(*endings, is_answer_key, text_bytes)) return false;
  arena::Walker walker(arena);
  const std::span<const arena::Walker::Visit> sample = walker.read(0);
  const auto matches =
      std::ranges::count_if(sample, [&](const auto& visit) { return search.names.covers(visit.entry); });
  return matches * kWalkedEntriesPerErase > sample.size();
}

// Counts each answer or value once, however often the search visits it.
class AnswerCounter {
 public:
  // Returns whether the entry is one that counts.
  bool add(const arena::Entry& entry) {
    const bool counts =
        is_answer_key(entry.key()) || dns::UnboundEntry::parse(entry.fields()) || cache::ValueKey::parse(entry.key());
    if (!counts || entry.discard_at() <= now_) return false;
    key_hashes_.push_back(hash_bytes(entry.key()));
    return true;
  }
  [[nodiscard]] std::uint64_t total() {
    std::ranges::sort(key_hashes_);
    return std::unique(key_hashes_.begin(), key_hashes_.end()) - key_hashes_.begin();
  }

 private:
  Time now_ = current_time();
  std::vector<std::uint64_t> key_hashes_;
};

// Sends keys to be erased over the control socket, which works even when larderd has no room for another ring. An older
// server takes them only through a ring.
class Eraser {
 public:
  Eraser(const arena::CacheDir& directory, cache::Admin& server) : server_(server) {
    if (!server.server().has(arena::Ability::purge_by_key)) handle_.emplace(directory);
  }

  void erase(Bytes key) {
    if (handle_) return require(handle_->wait_for_room(kRingStallLimit) && handle_->erase(key));
    arena::append_to_list(keys_, as_text(key));
    if (keys_.size() > arena::kMaxRequestBytes / 2) flush();
  }
  void flush() {
    if (handle_) require(handle_->flush(kRingStallLimit));
    if (!keys_.empty()) server_.erase(std::exchange(keys_, {}));
  }

 private:
  void require(bool done) const {
    if (done) return;
    const std::string& cause = handle_->last_error();
    throw Error("the purge is not complete: " + (cause.empty() ? "larderd takes nothing; is it stopped?" : cause));
  }

  cache::Admin& server_;
  std::optional<cache::Handle> handle_;
  std::string keys_;
};

// The snapshot may hold matches that the arena no longer does. A line in the purge log drops a whole range from it,
// which is cheap. Any finer choice needs a new snapshot.
void purge_snapshot(cache::Admin& server, const Search& search, bool saw_unbound_entries) {
  std::vector<arena::KeyRange> ranges = search.names.ranges();
  const bool covers_unbound_keys = ranges.front().contains(text_bytes(dns::unbound_range().begin));
  const bool by_key = server.server().has(arena::Ability::purge_by_key);
  if (search.filter || (saw_unbound_entries && !covers_unbound_keys) ||
      ranges.size() > (by_key ? kMaxLoggedRanges : kMaxWalkedRanges)) {
    return server.checkpoint();
  }
  if (!covers_unbound_keys) ranges.push_back(dns::unbound_range());
  if (by_key) return server.log_purge(ranges);
  for (const arena::KeyRange& range : ranges) server.purge(range);
}

}  // namespace

std::uint64_t purge_entries(const arena::CacheDir& directory, const Search& search, std::string_view description,
                            std::chrono::milliseconds connect_timeout) {
  cache::Admin server(directory, connect_timeout);
  // This comes first even with no names, so that a caller that may not purge always finds out.
  server.begin_purge(dns::unbound_range());
  const std::vector<arena::KeyRange>& ranges = search.names.ranges();
  if (ranges.empty()) return 0;
  server.note_purge(description);
  // One range around them all makes larderd refuse a few more inserts in flight, and each of those costs only a miss.
  server.begin_purge({ranges.front().begin, ranges.back().end});

  if (is_better_left_to_server(arena::MappedArena::open(directory).arena, server, search)) {
    // The arena has no entries of Unbound's, but the snapshot may.
    server.log_purge({{dns::unbound_range()}});
    return server.purge(ranges.front());
  }

  Eraser eraser(directory, server);
  AnswerCounter answers;
  const auto erase = [&](const arena::Entry& entry, arena::Offset) {
    answers.add(entry);
    eraser.erase(entry.key());
  };
  bool saw_unbound_entries = false;
  for (bool was_resized = true; was_resized;) {
    const arena::MappedArena mapped = arena::MappedArena::open(directory);
    saw_unbound_entries |= find_entries(mapped.arena, server.key_endings(), search, erase).saw_unbound_entries;
    eraser.flush();
    server.wait_for_resize();
    was_resized = mapped.arena.header().retired.load(std::memory_order_acquire) != 0;
  }

  purge_snapshot(server, search, saw_unbound_entries);
  return answers.total();
}

std::uint64_t count_answers(const arena::CacheDir& directory, const Search& search, const AnswerVisitor& visitor) {
  const arena::MappedArena mapped = arena::MappedArena::open(directory);
  AnswerCounter answers;
  find_entries(mapped.arena, key_endings_if_known(directory), search,
               [&](const arena::Entry& entry, arena::Offset offset) {
                 if (answers.add(entry) && visitor) visitor(mapped.arena, entry, offset);
               });
  return answers.total();
}

std::optional<std::vector<std::string>> key_endings_if_known(const arena::CacheDir& directory) {
  // Admin would wait for a server that may be starting.
  if (!arena::connect_control(directory)) return std::nullopt;
  try {
    return cache::Admin(directory, kEndingsTimeout).key_endings();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace larder::purge
