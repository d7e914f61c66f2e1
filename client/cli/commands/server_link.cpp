#include "client/cli/commands/server_link.hpp"

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

constexpr std::chrono::milliseconds kPollTimeout{300};
constexpr std::chrono::seconds kStallLimit{30};

}  // namespace

std::optional<ServerStatus> poll_server(const arena::CacheDir& directory) {
  if (!arena::connect_control(directory)) return std::nullopt;
  try {
    cache::Admin admin(directory, kPollTimeout);
    return ServerStatus{admin.server(), admin.clients()};
  } catch (const Error&) {
    return std::nullopt;
  }
}

BulkWriter::BulkWriter(cache::Handle& handle) : handle_(handle) {
  handle_.maintain();
  if (handle_.arena() == nullptr) throw Error(handle_.last_error());
  evictions_before_ = evictions();
}

void BulkWriter::wait_for_room() {
  if (!handle_.wait_for_room(kStallLimit)) give_up();
}

void BulkWriter::finish() {
  if (!handle_.flush(kStallLimit)) give_up();
}

std::uint64_t BulkWriter::evictions() {
  const arena::Arena* arena = handle_.arena();
  const std::uint64_t total = arena != nullptr ? arena->header().count(arena::Counter::evictions) : 0;
  return total - std::min(total, evictions_before_);
}

void BulkWriter::give_up() const {
  throw Error(fmt::format("larderd has taken nothing for {} s, so the work is not finished; {}", kStallLimit.count(),
                          handle_.last_error().empty() ? "check that it is not stopped" : handle_.last_error()));
}

void warn_of_evictions(std::uint64_t evictions) {
  if (evictions == 0) return;
  program::log("the cache is full, and evicted {} meanwhile; 'larder resize' makes more room", entries_text(evictions));
}

}  // namespace larder::cli
