#include "client/lib/cache/handle.hpp"

#include <ctime>

namespace larder::cache {
namespace {

using namespace std::chrono_literals;

constexpr auto kMaintainInterval = 50ms;
constexpr auto kBriefFlushTimeout = 20ms;

// This clock takes only a few nanoseconds to read, so it can be checked on every miss.
std::chrono::nanoseconds coarse_now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Handle::Handle(const arena::CacheDir& directory)
    : attachment_(directory), channel_(directory), buffer_(std::make_unique_for_overwrite<arena::EntryBuffer>()) {
  // The first call of current_time() reads a file, which a hit must not do.
  [[maybe_unused]] const Time now = current_time();
  maintain();
}

void Handle::maintain() noexcept {
  maintain_at_ = coarse_now() + kMaintainInterval;
  if (channel_.maintain()) {
    stalled_at_.reset();
    expects_announcement_until_ = maintain_at_;
  }
  attachment_.refresh();
  if (const arena::Arena* arena = attachment_.current()) sample_bound_ = arena->geometry().sample_bound;
}

void Handle::maintain_if_due() noexcept {
  const bool forked = !channel_.has_ring() && channel_.last_error().empty();
  const std::chrono::nanoseconds now = coarse_now();
  if (forked || now >= maintain_at_) {
    maintain();
  } else if (now < expects_announcement_until_ && channel_.awaits_announcement()) {
    // The table of open misses comes with the announcement, and a new process's first misses need it most.
    channel_.read_announcement();
  }
}

const std::string& Handle::last_error() const noexcept {
  return attachment_.last_error().empty() ? channel_.last_error() : attachment_.last_error();
}

const arena::Entry* Handle::find(Bytes key, arena::KeyHash hash, Time now) noexcept {
  const arena::Arena* arena = attachment_.current();
  return arena != nullptr && arena::find(*arena, key, hash, *buffer_) ? found_unless_discarded(now) : nullptr;
}

void Handle::count_miss(arena::KeyHash hash) noexcept {
  // With no arena, the hash means nothing.
  if (attachment_.current() != nullptr) channel_.report_hit(hash, arena::kNoOffset, arena::level_from(random_.next()));
  maintain_if_due();
  channel_.count(arena::Tally::misses);
}

arena::Epoch Handle::epoch() noexcept {
  if (attachment_.current() == nullptr) maintain_if_due();
  const arena::Arena* arena = attachment_.current();
  return arena != nullptr ? arena->header().purge_epoch.load(std::memory_order_acquire) : 0;
}

Seconds Handle::stale_window() noexcept {
  const arena::Arena* arena = attachment_.current();
  return arena != nullptr ? arena->header().stale_window.load(std::memory_order_relaxed) : 0;
}

Bytes Handle::next_to_renew(arena::RenewalQueue::KeyBuffer& buffer) const noexcept {
  arena::RenewalQueue* const queue = channel_.renewals();
  return queue != nullptr ? queue->pop(buffer) : Bytes();
}

void Handle::count_repeated_renewal() const noexcept {
  if (arena::RenewalQueue* const queue = channel_.renewals()) queue->repeats.fetch_add(1, std::memory_order_relaxed);
}

MissRole Handle::join_miss(Bytes key, bool may_wait) noexcept {
  arena::MissTable* const table = channel_.miss_table();
  // With no server, a holder's answer would never reach the arena.
  if (table == nullptr || !channel_.connected() || attachment_.current() == nullptr) return {};
  return OpenMisses(*table).join(key, may_wait, current_milliseconds());
}

ClaimState Handle::claim_state(const MissRole& waiter) const noexcept {
  arena::MissTable* const table = channel_.miss_table();
  return table != nullptr ? OpenMisses(*table).claim_state(waiter, current_milliseconds()) : ClaimState::ended;
}

void Handle::end_miss(const MissRole& role, bool stored) const noexcept {
  arena::MissTable* const table = channel_.miss_table();
  if (table != nullptr && role.kind == MissRole::Kind::holder)
    OpenMisses(*table).end(role, stored, current_milliseconds());
}

// Two refreshes whose marks share a place may cost an extra query.
bool Handle::is_first_to_refresh(std::uint64_t hash) noexcept {
  arena::MissTable* const table = channel_.miss_table();
  std::atomic<std::uint32_t>& place = table != nullptr ? table->refresh_marks[hash % table->refresh_marks.size()]
                                                       : own_refresh_marks_[hash % own_refresh_marks_.size()];
  const auto mark = static_cast<std::uint32_t>(hash >> 32);
  return place.load(std::memory_order_relaxed) != mark && place.exchange(mark, std::memory_order_relaxed) != mark;
}

bool Handle::insert(const arena::EntryFields& fields, arena::Epoch epoch, bool renewable) noexcept {
  return send(arena::MessageKind::insert, fields, epoch, renewable);
}

bool Handle::insert_if_absent(const arena::EntryFields& fields, arena::Epoch epoch) noexcept {
  return send(arena::MessageKind::insert_if_absent, fields, epoch);
}

bool Handle::erase(Bytes key) noexcept { return send(arena::MessageKind::erase, {key}, 0); }

bool Handle::send(arena::MessageKind kind, const arena::EntryFields& fields, arena::Epoch epoch,
                  bool renewable) noexcept {
  maintain_if_due();
  if (attachment_.current() == nullptr || !fields.within_limits()) return false;
  const bool queued = channel_.send(kind, fields, epoch, renewable);
  if (kind != arena::MessageKind::erase) channel_.count(queued ? arena::Tally::inserts : arena::Tally::dropped_inserts);
  return queued;
}

bool Handle::wait_for_room(std::chrono::milliseconds timeout) noexcept {
  // This leaves room for the largest message, even after the largest gap that a message can skip at the ring's end.
  return wait_until_queued_at_most(arena::kRingDataBytes - 2 * arena::kMaxMessageSize, timeout);
}

bool Handle::flush(std::chrono::milliseconds timeout) noexcept { return wait_until_queued_at_most(0, timeout); }

bool Handle::wait_until_queued_at_most(std::uint32_t bytes, std::chrono::milliseconds timeout) noexcept {
  std::optional<Clock::time_point> deadline;
  for (;;) {
    maintain_if_due();
    if (!channel_.has_ring()) return false;
    const std::uint32_t tail = channel_.tail();
    if (channel_.head() - tail <= bytes) return true;
    const Clock::time_point now = Clock::now();
    if (!deadline) deadline = now + timeout;
    if (now >= *deadline) return false;
    const auto left = std::chrono::ceil<std::chrono::microseconds>(*deadline - now);
    channel_.wait_for_progress(tail, std::min<std::chrono::microseconds>(left, kMaintainInterval));
  }
}

void Handle::flush_briefly() noexcept {
  if (!channel_.has_queued() || !channel_.connected() || stalled_at_ == channel_.tail()) return;
  const Clock::time_point start = Clock::now();
  if (!flush_budget_.allows_wait(start)) return;
  if (!flush(kBriefFlushTimeout) && channel_.has_ring()) stalled_at_ = channel_.tail();
  flush_budget_.record_wait(start, Clock::now());
}

}  // namespace larder::cache
