// larder for C++20. It is all inline, over larder.h, which has the full contract of each call.
#pragma once

#include <larder/larder.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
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
  wait = LARDER_WAIT,
  malformed = LARDER_MALFORMED,
  dropped = LARDER_DROPPED,
  timed_out = LARDER_TIMED_OUT,
  bad_argument = LARDER_BAD_ARGUMENT,
  no_memory = LARDER_NO_MEMORY,
  refused = LARDER_REFUSED,
};

enum class Transport { udp = LARDER_UDP, tcp = LARDER_TCP };

enum class Option {
  min_ttl = LARDER_MIN_TTL,
  max_ttl = LARDER_MAX_TTL,
  max_negative_ttl = LARDER_MAX_NEGATIVE_TTL,
  max_udp_size = LARDER_MAX_UDP_SIZE,
  serve_stale = LARDER_SERVE_STALE,
  client_subnets = LARDER_CLIENT_SUBNETS,
  ipv4_prefix = LARDER_IPV4_PREFIX,
  ipv6_prefix = LARDER_IPV6_PREFIX,
  upstream_dnssec = LARDER_UPSTREAM_DNSSEC,
  prefetch_budget = LARDER_PREFETCH_BUDGET,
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

/// How a Request is looked up. Each switch is one of larder_request_flag.
struct RequestOptions {
  Transport transport = Transport::udp;
  bool accept_stale = false;
  bool can_refresh = false;
  bool can_wait = false;
  bool dnssec_ok = false;
  bool checking_disabled = false;
  const sockaddr* client = nullptr;
};

/// One request and what has come of it, from Cache::find() to Cache::finish(). It borrows all that it is given.
class Request {
 public:
  Request(std::span<const std::uint8_t> query, std::span<std::uint8_t> room,
          const RequestOptions& options = {}) noexcept
      : Request(room, options) {
    request_.query = query.data();
    request_.query_size = query.size();
  }
  Request(const char* name, std::uint16_t type, std::span<std::uint8_t> room,
          const RequestOptions& options = {}) noexcept
      : Request(room, options) {
    request_.name = name;
    request_.type = type;
  }

  [[nodiscard]] Status status() const noexcept { return static_cast<Status>(result_.status); }
  /// Empty unless the status is ok.
  [[nodiscard]] std::span<std::uint8_t> reply() const noexcept { return {request_.reply, result_.reply_size}; }
  [[nodiscard]] std::chrono::seconds ttl() const noexcept { return std::chrono::seconds(result_.ttl); }
  /// Each of these is one of larder_result_flag.
  [[nodiscard]] bool is_stale() const noexcept { return (result_.flags & LARDER_STALE) != 0; }
  [[nodiscard]] bool has_stale() const noexcept { return (result_.flags & LARDER_HAS_STALE) != 0; }
  [[nodiscard]] bool should_refresh() const noexcept { return (result_.flags & LARDER_REFRESH) != 0; }
  [[nodiscard]] bool stored() const noexcept { return (result_.flags & LARDER_STORED) != 0; }
  [[nodiscard]] bool failed() const noexcept { return (result_.flags & LARDER_FAILED) != 0; }

 private:
  friend class Cache;

  Request(std::span<std::uint8_t> room, const RequestOptions& options) noexcept {
    const auto flag = [](bool is_set, std::uint32_t bit) { return is_set ? bit : 0; };
    request_.size = sizeof request_;
    request_.flags = flag(options.transport == Transport::tcp, LARDER_OVER_TCP) |
                     flag(options.accept_stale, LARDER_ACCEPT_STALE) | flag(options.can_refresh, LARDER_CAN_REFRESH) |
                     flag(options.can_wait, LARDER_CAN_WAIT) | flag(options.dnssec_ok, LARDER_DNSSEC_OK) |
                     flag(options.checking_disabled, LARDER_CHECKING_DISABLED);
    request_.client = options.client;
    request_.reply = room.data();
    request_.reply_capacity = room.size();
    result_.size = sizeof result_;
    result_.status = LARDER_MISS;
  }

  larder_request request_{};
  larder_result result_{};
};

/// What Cache::get() found. The bytes are valid until the next call on the handle.
struct Value {
  Status status;
  std::span<const std::uint8_t> bytes;
  std::chrono::seconds ttl;
  Ticket ticket;  ///< This is for Cache::put(), after a miss too.

  [[nodiscard]] bool hit() const noexcept { return status == Status::ok; }
};

using Stats = larder_stats;

/// A thread's handle on the cache. Setting one up throws std::invalid_argument, and a request to larderd throws
/// std::runtime_error. Both may throw std::bad_alloc. Nothing else throws.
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
    require(has_nul(tag) ? LARDER_BAD_ARGUMENT : larder_set_tag(handle_.get(), tag.c_str()),
            "larder: a tag has at most 64 bytes, and no NUL");
  }

  void set_upstreams(const std::string& upstreams) {
    require(has_nul(upstreams) ? LARDER_BAD_ARGUMENT : larder_set_upstreams(handle_.get(), upstreams.c_str()),
            "larder: the upstreams have no NUL");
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

  /// A hit has all that answer() promises.
  Status find(Request& request) noexcept {
    return static_cast<Status>(larder_find(handle_.get(), &request.request_, &request.result_));
  }

  /// The same for many at once. Returns the number of hits.
  std::size_t find(std::span<Request> requests) noexcept {
    std::array<larder_request, 64> batch;
    std::array<larder_result, 64> results;
    std::size_t hits = 0;
    while (!requests.empty()) {
      const std::size_t size = std::min(requests.size(), batch.size());
      for (std::size_t i = 0; i < size; ++i) {
        batch[i] = requests[i].request_;
        results[i] = requests[i].result_;
      }
      hits += larder_find_batch(handle_.get(), batch.data(), results.data(), size);
      for (std::size_t i = 0; i < size; ++i) requests[i].result_ = results[i];
      requests = requests.subspan(size);
    }
    return hits;
  }

  /// Goes on after Status::wait, and never blocks.
  Status poll(Request& request) noexcept {
    return static_cast<Status>(larder_poll(handle_.get(), &request.request_, &request.result_));
  }

  /// Returns a request for a popular answer that is expiring, if there is one. Go on as after a miss with no client.
  [[nodiscard]] std::optional<Request> renew(std::span<std::uint8_t, LARDER_MIN_REPLY_SIZE> query) noexcept {
    Request request(std::span<std::uint8_t>(), RequestOptions{});
    const larder_status status = larder_renew(handle_.get(), query.data(), &request.request_, &request.result_);
    return status == LARDER_MISS ? std::optional(request) : std::nullopt;
  }

  /// Writes the query that should go upstream, with ID 0. It is empty unless the request is a miss or a refresh.
  [[nodiscard]] std::span<std::uint8_t> write_query(const Request& request,
                                                    std::span<std::uint8_t, LARDER_MIN_REPLY_SIZE> room) noexcept {
    return room.first(larder_write_query(handle_.get(), &request.request_, &request.result_, room.data()));
  }

  /// Ends a miss or a refresh. Give an empty response if the upstream failed.
  Status finish(Request& request, std::span<const std::uint8_t> response) noexcept {
    return static_cast<Status>(larder_finish(handle_.get(), &request.request_, &request.result_,
                                             response.empty() ? nullptr : response.data(), response.size()));
  }

  [[nodiscard]] Value get(const char* space, std::string_view key) noexcept {
    larder_value value{};
    const auto status = static_cast<Status>(larder_get(handle_.get(), space, key.data(), key.size(), &value));
    return {status, {value.data, value.size}, std::chrono::seconds(value.ttl), Ticket{value.ticket}};
  }

  Status put(Ticket ticket, const char* space, std::string_view key, std::span<const std::uint8_t> bytes,
             std::chrono::seconds ttl) noexcept {
    return static_cast<Status>(larder_put(handle_.get(), static_cast<larder_ticket>(ticket), space, key.data(),
                                          key.size(), bytes.data(), bytes.size(), count_of(ttl)));
  }

  Status erase(const char* space, std::string_view key) noexcept {
    return static_cast<Status>(larder_erase(handle_.get(), space, key.data(), key.size()));
  }

  [[nodiscard]] Stats stats(std::chrono::milliseconds timeout) {
    Stats stats{};
    stats.size = sizeof stats;
    require_done(larder_get_stats(handle_.get(), count_of(timeout), &stats));
    return stats;
  }

  /// These two return the number of entries that went.
  std::uint64_t purge(const std::string& name, std::chrono::milliseconds timeout) { return purge(name, 0, timeout); }
  std::uint64_t purge_subtree(const std::string& name, std::chrono::milliseconds timeout) {
    return purge(name, LARDER_SUBTREE, timeout);
  }

  /// Waits until larderd has applied all that this handle has queued.
  [[nodiscard]] Status flush(std::chrono::milliseconds timeout) noexcept {
    return static_cast<Status>(larder_flush(handle_.get(), count_of(timeout)));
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

  void require_done(larder_status status) {
    if (status == LARDER_OK) return;
    const std::string cause = std::string("larder: ") + larder_last_error(handle_.get());
    if (status == LARDER_REFUSED || status == LARDER_TIMED_OUT) throw std::runtime_error(cause);
    require(status, cause.c_str());
  }

  // C would cut the text there, and two different texts would be one.
  static bool has_nul(const std::string& text) noexcept { return text.find('\0') != std::string::npos; }

  template <typename Duration>
  static std::uint32_t count_of(Duration time) noexcept {
    return static_cast<std::uint32_t>(std::clamp<typename Duration::rep>(time.count(), 0, UINT32_MAX));
  }

  std::uint64_t purge(const std::string& name, std::uint32_t flags, std::chrono::milliseconds timeout) {
    if (has_nul(name)) throw std::invalid_argument("larder: write a name's NUL as \\000");
    std::uint64_t purged = 0;
    require_done(larder_purge(handle_.get(), name.c_str(), flags, count_of(timeout), &purged));
    return purged;
  }

  std::unique_ptr<larder_cache, Close> handle_;
};

}  // namespace v1
}  // namespace larder
