// larder for C++20. It is all inline, over larder.h, which has the full contract of each call.
#pragma once

#include <larder/larder.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace larder {
inline namespace v1 {

enum class Status {
  ok = LARDER_OK,
  miss = LARDER_MISS,
  uncacheable = LARDER_UNCACHEABLE,
  malformed = LARDER_MALFORMED,
  dropped = LARDER_DROPPED,
  timed_out = LARDER_TIMED_OUT,
  bad_argument = LARDER_BAD_ARGUMENT,
  no_memory = LARDER_NO_MEMORY,
};

enum class Transport { udp = LARDER_UDP, tcp = LARDER_TCP };

enum class Option {
  min_ttl = LARDER_MIN_TTL,
  max_ttl = LARDER_MAX_TTL,
  max_negative_ttl = LARDER_MAX_NEGATIVE_TTL,
  max_udp_size = LARDER_MAX_UDP_SIZE,
};

/// Storing with `none` can undo a purge; see LARDER_NO_TICKET.
enum class Ticket : larder_ticket { none = LARDER_NO_TICKET };

[[nodiscard]] inline std::string_view to_text(Status status) noexcept {
  return larder_status_text(static_cast<larder_status>(status));
}

[[nodiscard]] inline std::string_view version() noexcept { return larder_version(); }

/// One query and what came of it. It borrows both buffers, which may be the same one.
class Lookup {
 public:
  Lookup() = default;
  Lookup(std::span<const std::uint8_t> query, Transport transport, std::span<std::uint8_t> room) noexcept {
    raw_.query = query.data();
    raw_.query_size = query.size();
    raw_.reply = room.data();
    raw_.reply_capacity = room.size();
    raw_.transport = static_cast<larder_transport>(transport);
  }

  [[nodiscard]] Status status() const noexcept { return static_cast<Status>(raw_.status); }
  [[nodiscard]] bool hit() const noexcept { return status() == Status::ok; }
  /// Empty unless it was a hit.
  [[nodiscard]] std::span<std::uint8_t> reply() const noexcept { return {raw_.reply, hit() ? raw_.reply_size : 0}; }
  /// For Cache::store(), after a miss.
  [[nodiscard]] Ticket ticket() const noexcept { return Ticket{raw_.ticket}; }

 private:
  friend class Cache;
  larder_lookup raw_{nullptr, 0, nullptr, 0, LARDER_UDP, LARDER_MISS, 0, LARDER_NO_TICKET};
};

/// A thread's handle on the cache. Only setting one up throws: std::invalid_argument or std::bad_alloc.
///
/// Killing or suspending the program at any point harms no other process. If larderd dies, stored answers are still
/// served until their TTLs run out.
class Cache {
 public:
  /// An empty `directory` means $LARDER_DIR, else /dev/shm/larder. It succeeds whether or not larderd runs.
  explicit Cache(const std::string& directory = {}) {
    larder_cache* opened = nullptr;
    require(larder_open(directory.c_str(), &opened), "larder: cannot use this directory");
    handle_.reset(opened);
  }

  void set_tag(const std::string& tag) {
    const bool has_nul = tag.find('\0') != std::string::npos;  // C would cut it there, and two tags would be one.
    require(has_nul ? LARDER_BAD_ARGUMENT : larder_set_tag(handle_.get(), tag.c_str()),
            "larder: a tag has at most 64 bytes, and no NUL");
  }

  void set_option(Option option, std::uint32_t value) {
    require(larder_set_option(handle_.get(), static_cast<larder_option>(option), value),
            "larder: the option's value is out of range; see larder.h");
  }

  /// A hit takes no lock, makes no system call and allocates nothing.
  [[nodiscard]] Lookup answer(std::span<const std::uint8_t> query, Transport transport,
                              std::span<std::uint8_t> room) noexcept {
    Lookup lookup(query, transport, room);
    lookup.raw_.status = larder_answer(handle_.get(), &lookup.raw_);
    return lookup;
  }

  /// The same for many at once. Returns the number of hits.
  std::size_t answer(std::span<Lookup> lookups) noexcept {
    static_assert(std::is_standard_layout_v<Lookup> && sizeof(Lookup) == sizeof(larder_lookup));
    return larder_answer_batch(handle_.get(), reinterpret_cast<larder_lookup*>(lookups.data()), lookups.size());
  }

  /// Queues what may be cached of `response` without waiting. The tag must be the one that the miss had.
  Status store(Ticket ticket, std::span<const std::uint8_t> response) noexcept {
    return static_cast<Status>(
        larder_store(handle_.get(), static_cast<larder_ticket>(ticket), response.data(), response.size()));
  }

  /// Waits until larderd has applied all that this handle has queued.
  [[nodiscard]] Status flush(std::chrono::milliseconds timeout) noexcept {
    const auto timeout_ms = std::clamp<std::chrono::milliseconds::rep>(timeout.count(), 0, UINT32_MAX);
    return static_cast<Status>(larder_flush(handle_.get(), static_cast<std::uint32_t>(timeout_ms)));
  }

  /// A flush of 20 ms at most, for just before a miss's reply goes out.
  void settle() noexcept { larder_settle(handle_.get()); }

  /// Call it about once a second. Returns what is wrong, if anything, good until the next call on this handle.
  std::string_view maintain() noexcept {
    const char* error = larder_maintain(handle_.get());
    return error != nullptr ? error : "";
  }

 private:
  struct Close {
    void operator()(larder_cache* handle) const noexcept { larder_close(handle); }
  };

  static void require(larder_status status, const char* complaint) {
    if (status == LARDER_NO_MEMORY) throw std::bad_alloc();
    if (status != LARDER_OK) throw std::invalid_argument(complaint);
  }

  std::unique_ptr<larder_cache, Close> handle_;
};

}  // namespace v1
}  // namespace larder
