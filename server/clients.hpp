#pragma once

#include <functional>
#include <memory>

#include "arena/control.hpp"
#include "arena/support/base/file_id.hpp"
#include "arena/support/daemon/event_loop.hpp"
#include "server/ring_reader.hpp"
#include "server/stale_window.hpp"

namespace larder::server {

using ClientId = std::uint64_t;

// Owns the control socket, the connections on it, and their rings. Nothing that a client does or fails to do blocks it.
class Clients {
 public:
  // The handler gets the requests about the cache itself, once their senders' rights are checked. Each request must
  // lead to one reply().
  using Handler = std::function<void(ClientId, const arena::Request&)>;

  struct DrainResult {
    bool expects_more = false;  // More messages are likely to come soon.
    bool has_backlog = false;   // More messages are already queued.
  };

  Clients(program::EventLoop& loop, arena::CacheDir directory, Cache& cache, std::size_t max_rings, Handler handler);
  Clients(const Clients&) = delete;
  Clients& operator=(const Clients&) = delete;
  ~Clients();

  // Returns whether DIR/control still leads to this server.
  [[nodiscard]] bool is_reachable() const noexcept;
  // Creates DIR/control, in place of any file of that name. Throws if it cannot.
  void listen();

  // Applies one batch of messages from each ring.
  DrainResult drain(Time now);
  // Hands the keys that are due for renewal to the clients that have had lookups lately, in turn.
  void offer_renewals();
  void set_attention(arena::Attention attention) const noexcept;
  [[nodiscard]] bool any_queued() const noexcept;
  // Adds what the clients have counted to the arena's counters.
  void collect_tallies() noexcept;
  // Does nothing if the client has gone.
  void reply(ClientId id, const arena::Reply& reply, int attached_fd = -1);

  [[nodiscard]] std::size_t ring_count() const noexcept { return ring_count_; }
  [[nodiscard]] std::size_t max_rings() const noexcept { return max_rings_; }

 private:
  struct Client;

  void accept_some();
  void receive(Client& client);
  void handle(Client& client, const arena::Request& request, const Fd& attached);
  void attach(Client& client, const Fd& ring, arena::Announcement announcement);
  std::size_t apply_batch(Client& client, Time now);
  void collect_tallies(Client& client) noexcept;
  void refuse(Client& client, const std::string& reason);
  void remove_finished(Time now);
  [[nodiscard]] arena::Reply status_reply(bool with_announcements);
  [[nodiscard]] arena::Reply profiles_reply() const;
  void publish_stale_window(Time now) noexcept;

  program::EventLoop& loop_;
  arena::CacheDir directory_;
  Cache& cache_;
  std::size_t max_rings_;
  Handler handler_;
  Fd miss_table_;
  StaleWindow stale_window_;
  Fd listener_;
  std::optional<FileId> listener_file_;
  std::optional<program::Watch> listener_watch_;
  program::Timer listener_pause_;
  std::vector<std::unique_ptr<Client>> clients_;
  ClientId next_id_ = 1;
  std::size_t ring_count_ = 0;
  std::size_t next_to_renew_ = 0;
  Time last_refusal_logged_at_ = 0;
  Batch batch_;
};

}  // namespace larder::server
