// These are the requests to larderd.
#include "arena/mapping.hpp"
#include "client/lib/api/cache.hpp"
#include "client/lib/cache/admin.hpp"
#include "client/lib/dns/name.hpp"

namespace {

using larder::cache::Admin;

// Runs `request(server)` over a connection of its own.
template <typename Request>
larder_status ask_server(larder_cache& cache, std::uint32_t timeout_ms, const Request& request) noexcept {
  bool timed_out = false;
  const auto ask = [&] {
    try {
      const std::chrono::milliseconds timeout(std::min<std::uint32_t>(timeout_ms, INT32_MAX));
      Admin server(cache.directory, timeout, timeout);
      request(server);
      return LARDER_OK;
    } catch (const Admin::Timeout&) {
      timed_out = true;
      throw;
    }
  };
  const larder_status status = cache.without_exceptions(ask, LARDER_REFUSED);
  return timed_out ? LARDER_TIMED_OUT : status;
}

}  // namespace

larder_status larder_get_stats(larder_cache* cache, uint32_t timeout_ms, larder_stats* stats) {
  if (cache == nullptr || stats == nullptr || stats->size < sizeof *stats) return LARDER_BAD_ARGUMENT;
  return ask_server(*cache, timeout_ms, [&](Admin& server) {
    // Listing the clients makes larderd bring the counters in the arena up to date.
    const auto clients = static_cast<std::uint32_t>(server.clients().size());
    larder::cache::Handle& handle = cache->answers.handle();
    handle.maintain();
    const larder::arena::Arena* arena = handle.arena();
    if (arena == nullptr) throw larder::Error(handle.last_error());

    const std::uint32_t size = stats->size;
    std::memset(stats, 0, size);
    using enum larder::arena::Counter;
    const auto count = [&](larder::arena::Counter counter) { return arena->header().count(counter); };
    *stats = {size,
              clients,
              0,
              arena->geometry().arena_bytes,
              count(hits),
              count(misses),
              count(inserts),
              count(dropped_inserts),
              count(evictions),
              count(expirations),
              count(purged)};
    for (auto segment = arena->geometry().first_segment; segment < arena->geometry().segment_count; ++segment) {
      stats->entries += arena->row(segment).entries.load();
    }
  });
}

larder_status larder_purge(larder_cache* cache, const char* name, uint32_t flags, uint32_t timeout_ms,
                           uint64_t* purged) {
  if (purged != nullptr) *purged = 0;
  if (cache == nullptr || name == nullptr || (flags & ~std::uint32_t{LARDER_SUBTREE}) != 0) return LARDER_BAD_ARGUMENT;
  larder::arena::KeyRange range;
  const larder_status parsed = cache->without_exceptions([&] {
    const std::string wire = larder::dns::parse_name(name);
    range = (flags != 0 ? larder::dns::subtree_range : larder::dns::name_range)(larder::text_bytes(wire));
    // The root's subtree would also hold the keys that start with a zero byte, and values are among those.
    if (range.begin.empty()) range.begin = "\1";
    return LARDER_OK;
  });
  if (parsed != LARDER_OK) return parsed;
  return ask_server(*cache, timeout_ms, [&](Admin& server) {
    server.note_purge(std::string("larder_purge() of ") + name + (flags != 0 ? " and its subtree" : ""));
    std::uint64_t count = server.purge(range);
    // The server cannot tell the names of Unbound's entries, so all of those go if there may be any.
    const larder::arena::KeyRange unbound = larder::dns::unbound_range();
    server.begin_purge(unbound);
    const auto endings = server.key_endings();
    if (endings && std::ranges::count(*endings, unbound.begin) == 0) {
      server.log_purge({&unbound, 1});
    } else {
      count += server.purge(unbound);
    }
    if (purged != nullptr) *purged = count;
  });
}
