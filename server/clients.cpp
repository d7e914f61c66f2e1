#include "server/clients.hpp"

#include <sys/socket.h>

#include <fstream>
#include <set>

#include "arena/miss_table.hpp"
#include "arena/string_list.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"
#include "arena/support/daemon/log.hpp"
#include "server/host/cache_lock.hpp"

namespace larder::server {
namespace {

using arena::Command;

// This limit keeps one process that leaks handles from locking out the others.
constexpr std::ptrdiff_t kMaxConnectionsPerProcess = 256;
// This many connections are allowed beyond --max-clients, for commands. Root and the server's user get twice as many.
constexpr std::size_t kSpareConnections = 32;

Fd listen_for_clients(const arena::CacheDir& directory) {
  unlink(directory.socket().c_str());
  Fd socket = arena::bind_control(directory);
  if (!socket) throw os_error("cannot create '" + directory.socket() + "'");
  share_with_group(directory, directory.socket(), 0660);
  if (::listen(socket.get(), SOMAXCONN) != 0) throw os_error("cannot listen on '" + directory.socket() + "'");
  return socket;
}

}  // namespace

struct Clients::Client {
  Client(Clients& owner, Fd connection, const ucred& credentials)
      : id(owner.next_id_++),
        peer(credentials),
        socket(std::move(connection)),
        watch(owner.loop_, socket.get(), program::Watch::For::reading, [&owner, this] { owner.receive(*this); }) {}

  [[nodiscard]] bool is_admin() const noexcept { return peer.uid == 0 || peer.uid == geteuid(); }
  // The line is written before the purge, so that one that is cut short is logged too. Version 0.1.0 sends no note, and
  // each of its purges has a `purge` or a `checkpoint`.
  void log_if_purge(const arena::Request& request) {
    const bool is_note = request.command == Command::note_purge;
    const bool is_step = request.command == Command::purge || request.command == Command::checkpoint;
    if (!is_note && (!is_step || has_logged_purge)) return;
    has_logged_purge = true;
    program::log("purge by user {}, process {}: {}", peer.uid, peer.pid,
                 is_note ? request.list : "an older client, which does not say what it purges");
  }
  void finish() noexcept {
    finished = true;
    watch.stop();
  }

  ClientId id;
  ucred peer;
  std::string name;
  arena::Announcement announcement;
  Fd socket;
  program::Watch watch;
  std::optional<RingReader> ring;
  Time looked_up_at = 0;
  bool awaits_reply = false;
  bool has_logged_purge = false;
  bool finished = false;
};

Clients::Clients(program::EventLoop& loop, arena::CacheDir directory, Cache& cache, std::size_t max_rings,
                 Handler handler)
    : loop_(loop),
      directory_(std::move(directory)),
      cache_(cache),
      max_rings_(max_rings),
      handler_(std::move(handler)),
      miss_table_(arena::SealedMemory::create("larder-misses", sizeof(arena::MissTable), "the table of open misses")),
      stale_window_(cache.store().arena().header().stale_window.load(), current_time()),
      listener_pause_(loop, [this] { listener_watch_->start(); }) {
  listen();
}

bool Clients::is_reachable() const noexcept {
  return listener_file_ && FileId::of(directory_.socket()) == listener_file_;
}

void Clients::listen() {
  Fd listener = listen_for_clients(directory_);
  listener_watch_.emplace(loop_, listener.get(), program::Watch::For::reading, [this] { accept_some(); });
  listener_ = std::move(listener);
  listener_file_ = FileId::of(directory_.socket());
}

Clients::~Clients() {
  if (is_reachable()) unlink(directory_.socket().c_str());
  for (const auto& client : clients_) client->finish();
  remove_finished(current_time());
}

void Clients::accept_some() {
  for (std::size_t accepted = 0; accepted < kSpareConnections; ++accepted) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && errno != EAGAIN) {
      listener_watch_->stop();
      listener_pause_.start(std::chrono::milliseconds(100));
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;

    Client& client = *clients_.emplace_back(std::make_unique<Client>(*this, std::move(socket), peer));
    const auto is_same_process = [&](const auto& other) { return other->peer.pid == peer.pid; };
    if (clients_.size() > max_rings_ + kSpareConnections * (client.is_admin() ? 2 : 1)) {
      refuse(client, "it has too many connections; raise --max-clients");
    } else if (peer.pid != 0 && std::ranges::count_if(clients_, is_same_process) > kMaxConnectionsPerProcess) {
      refuse(client, fmt::format("one process may have {} handles", kMaxConnectionsPerProcess));
    }
  }
}

void Clients::receive(Client& client) {
  std::array<std::uint8_t, arena::kMaxRequestBytes + 1> packet;
  Fd attached;
  const ssize_t size = receive_packet(client.socket.get(), packet, attached);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0) {
    client.finish();
  } else if (const std::optional<arena::Request> request = arena::decode_request(Bytes(packet).first(size))) {
    handle(client, *request, attached);
  } else {
    refuse(client, "it cannot read this request; the client may be of a later version");
  }
}

void Clients::handle(Client& client, const arena::Request& request, const Fd& attached) {
  if (request.command == Command::wake) return;
  if (request.command == Command::attach) {
    attach(client, attached, arena::Announcement::from(request.number));
  } else if (std::exchange(client.awaits_reply, true)) {
    refuse(client, "it takes one request at a time");
  } else if (request.command == Command::status) {
    reply(client.id, status_reply(request.number != 0));
  } else if (request.command == Command::profiles) {
    reply(client.id, profiles_reply());
  } else if (!arena::is_open_to_all(request.command) && !client.is_admin()) {
    reply(client.id, {false, 0, fmt::format("permission denied: only root and user {} may do that", geteuid())});
  } else {
    client.log_if_purge(request);
    handler_(client.id, request);
  }
}

void Clients::attach(Client& client, const Fd& ring, arena::Announcement announcement) {
  try {
    if (client.ring || !ring) throw Error("a connection has one ring");
    if (ring_count_ >= max_rings_)
      throw Error(fmt::format("it has {} clients already; raise --max-clients", ring_count_));
    client.ring.emplace(ring.get());
    ++ring_count_;
    std::getline(std::ifstream(fmt::format("/proc/{}/comm", client.peer.pid)), client.name);
    client.announcement = announcement;
    // A client that did not announce itself would take any packet for a hang-up.
    if (announcement.number() == 0) return;
    const int table = announcement.has(arena::Ability::miss_table) ? miss_table_.get() : -1;
    reply(client.id, {.number = arena::Announcement::ours().number()}, table);
  } catch (const Error& error) {
    refuse(client, error.what());
  }
}

void Clients::reply(ClientId id, const arena::Reply& reply, int attached_fd) {
  const auto found = std::ranges::find_if(clients_, [&](const auto& client) { return client->id == id; });
  if (found == clients_.end()) return;
  (*found)->awaits_reply = false;
  if (!send_packet((*found)->socket.get(), text_bytes(encode(reply)), attached_fd)) (*found)->finish();
}

void Clients::refuse(Client& client, const std::string& reason) {
  cache_.store().count(arena::Counter::refused_clients);
  if (const Time now = current_time(); std::exchange(last_refusal_logged_at_, now) != now) {
    program::log("hung up on process {} of user {}: {}", client.peer.pid, client.peer.uid, reason);
  }
  reply(client.id, {false, 0, "larderd hung up: " + reason});
  client.finish();
}

Clients::DrainResult Clients::drain(Time now) {
  // Fewer hit reports than this can wait for the long timer, since they leave the ring far from half full.
  constexpr std::size_t kManyHits = 256;
  DrainResult drained;
  for (const auto& client : clients_) {
    if (!client->ring || client->ring->queued_bytes() == 0 || apply_batch(*client, now) == 0) continue;
    const auto is_change = [](const Message& message) { return message.kind != arena::MessageKind::hit; };
    drained.expects_more |= batch_.messages.size() >= kManyHits || std::ranges::any_of(batch_.messages, is_change);
    drained.has_backlog |= client->ring && client->ring->was_cut_short();
  }
  remove_finished(now);
  publish_stale_window(now);
  return drained;
}

void Clients::offer_renewals() {
  const std::chrono::milliseconds since_boot = current_milliseconds();
  const Time now = time_at(since_boot);
  const auto is_willing = [&](const std::unique_ptr<Client>& client) {
    return client->looked_up_at + arena::kRenewalIdleSeconds > now && client->ring &&
           client->ring->renewal_terms().budget != 0;
  };
  if (std::ranges::none_of(clients_, is_willing)) return;
  cache_.renewals().sweep(now, since_boot % std::chrono::seconds(1), [&](const arena::RenewalTerms& terms, Bytes key) {
    for (std::size_t tried = 0; tried < clients_.size(); ++tried) {
      const auto& client = clients_[next_to_renew_++ % clients_.size()];
      if (is_willing(client) && client->ring->renewal_terms() == terms && client->ring->offer_renewal(key)) return true;
    }
    return false;
  });
}

void Clients::publish_stale_window(Time now) noexcept {
  Seconds longest = 0;
  for (const auto& client : clients_) {
    if (client->ring) longest = std::max(longest, client->ring->stale_window());
  }
  // Every lookup reads this cache line, so it is written only for a change.
  std::atomic<Seconds>& published = cache_.store().arena().header().stale_window;
  if (const Seconds window = stale_window_.update(longest, now); published.load() != window) published.store(window);
}

// Applies one batch of the client's messages, and returns its size in bytes. The tail advances only afterwards;
// arena/ring.hpp says why a replay after a crash is safe.
std::size_t Clients::apply_batch(Client& client, Time now) {
  const std::uint32_t before = client.ring->tail();
  const bool sound = client.ring->read(batch_);
  cache_.apply(batch_.messages, now);
  client.ring->acknowledge();
  if (sound) return client.ring->tail() - before;
  client.ring->set_attention(arena::Attention::rejected);
  client.ring.reset();
  --ring_count_;
  refuse(client, "the client's ring holds noise");
  return 0;
}

// What a client queued before it left is still applied. That stops after one ring's worth, since a forked child may
// still be writing.
void Clients::remove_finished(Time now) {
  for (const auto& client : clients_) {
    if (!client->finished) continue;
    for (std::size_t taken = 0, turn = 1; client->ring && turn != 0 && taken < arena::kRingDataBytes; taken += turn) {
      turn = apply_batch(*client, now);
    }
    collect_tallies(*client);
    if (client->ring) --ring_count_;
  }
  std::erase_if(clients_, [](const auto& client) { return client->finished; });
}

void Clients::set_attention(arena::Attention attention) const noexcept {
  for (const auto& client : clients_) {
    if (client->ring) client->ring->set_attention(attention);
  }
}

bool Clients::any_queued() const noexcept {
  return std::ranges::any_of(clients_,
                             [](const auto& client) { return client->ring && client->ring->queued_bytes() != 0; });
}

void Clients::collect_tallies() noexcept {
  for (const auto& client : clients_) collect_tallies(*client);
}

void Clients::collect_tallies(Client& client) noexcept {
  if (!client.ring) return;
  const auto [hits, misses, inserts, dropped_inserts] = client.ring->collect();
  cache_.store().count(arena::Counter::hits, hits);
  cache_.store().count(arena::Counter::misses, misses);
  cache_.store().count(arena::Counter::dropped_inserts, dropped_inserts);
  if (hits + misses != 0) client.looked_up_at = current_time();
  cache_.renewals().record_repeats(client.ring->renewal_terms(), client.ring->collect_repeats());
}

arena::Reply Clients::status_reply(bool with_announcements) {
  collect_tallies();
  std::string body;
  for (const auto& client : clients_) {
    const bool fits = body.size() + 2 * sizeof(arena::AnnouncedClient) <= arena::kMaxReplyBytes;
    if (!client->ring || client->finished || !fits) continue;
    const auto [hits, misses, inserts, dropped_inserts] = client->ring->collected();
    arena::ClientStatus status{static_cast<std::uint32_t>(client->peer.pid),
                               client->peer.uid,
                               {},
                               arena::kRingBytes,
                               std::min(client->ring->queued_bytes(), arena::kRingDataBytes),
                               hits,
                               misses,
                               inserts,
                               dropped_inserts};
    client->name.copy(status.name.data(), status.name.size());
    body += as_text(object_bytes(status));
    if (with_announcements) body += as_text(object_bytes(client->announcement));
  }
  return {true, with_announcements ? arena::Announcement::ours().number() : 0, body};
}

arena::Reply Clients::profiles_reply() const {
  std::set<std::string> seen{""};
  std::string list;
  for (const auto& client : clients_) {
    if (!client->ring || client->finished || list.size() > arena::kMaxReplyBytes - kKiB) continue;
    const auto [profile, is_new] = seen.insert(client->ring->profile());
    if (is_new) arena::append_to_list(list, std::string(as_text(object_bytes(client->peer.pid))) + *profile);
  }
  return {.body = list};
}

}  // namespace larder::server
