#include "client/resolver/listeners/tcp_listener.hpp"

#include <netinet/tcp.h>

namespace larder::resolver {
namespace {

constexpr Milliseconds kHandoverRetry(10);
// This is longer than most round trips, so a client that is quiet for this long has no query on its way.
constexpr Milliseconds kDrainStep(400);
// After this many steps, a connection that never falls quiet is closed as soon as it has all its replies.
constexpr unsigned kPatientDrainSteps = 5;

}  // namespace

// A connection, and its place in the event loop.
struct TcpListener::Watched {
  Watched(TcpListener& listener, Fd socket, const Address& peer, Endpoint::Protocol protocol,
          std::vector<std::uint8_t> unread)
      : id(++listener.last_id_),
        connection(listener.context_, id, std::move(socket), peer, protocol, std::move(unread)),
        readable(listener.loop_, connection.socket(), program::Watch::For::reading,
                 [&] {
                   connection.read();
                   listener.schedule(*this);
                 }),
        writable(listener.loop_, connection.socket(), program::Watch::For::writing, [&] { listener.schedule(*this); }) {
  }

  std::uint64_t id;
  TcpConnection connection;
  program::Watch readable;
  program::Watch writable;
  bool scheduled = false;
};

TcpListener::TcpListener(program::EventLoop& loop, const std::vector<AcceptingSocket>& sockets,
                         const TcpHandover& handover, const Setup& setup, Responder& responder, WorkerStatus& status)
    : loop_(loop),
      handover_(handover),
      context_{setup, responder, status, *this},
      handover_timer_(loop,
                      [this] {
                        for (const auto& [id, watched] : connections_) schedule(*watched);
                      }),
      drain_timer_(loop, [this] { drain(); }) {
  for (const AcceptingSocket& each : sockets) {
    accept_watches_.emplace_back(loop, each.socket.get(), program::Watch::For::reading,
                                 [this, &each] { accept(each); });
  }
  accept_watches_.emplace_back(loop, handover.receiving_end(), program::Watch::For::reading,
                               [this] { accept_handover(); });
}

TcpListener::~TcpListener() = default;

// Accepts only one connection in each turn of the event loop, so that a burst spreads over the workers.
void TcpListener::accept(const AcceptingSocket& from) {
  Address peer;
  socklen_t size = Address::kCapacity;
  Fd accepted(::accept4(from.socket.get(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) {
    const int on = 1;
    ::setsockopt(accepted.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    open(std::move(accepted), peer, from.protocol, {});
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    if (!connections_.empty()) return evict();
    // The next tick resumes accepting. Until then, the loop would only spin.
    for (program::Watch& watch : accept_watches_) watch.stop();
  }
}

void TcpListener::accept_handover() {
  std::optional<TcpHandover::Passed> passed = handover_.receive();
  Address peer;
  socklen_t size = Address::kCapacity;
  if (!passed || ::getpeername(passed->connection.get(), peer.data(), &size) != 0) return;
  open(std::move(passed->connection), peer, Endpoint::Protocol::tcp, std::move(passed->unread));
}

void TcpListener::open(Fd socket, const Address& peer, Endpoint::Protocol protocol, std::vector<std::uint8_t> unread) {
  auto watched = std::make_unique<Watched>(*this, std::move(socket), peer, protocol, std::move(unread));
  if (watched->connection.is_broken()) return;
  const std::uint64_t id = watched->id;
  schedule(*watched);
  connections_.emplace(id, std::move(watched));
  if (connections_.size() > context_.setup.config.tcp_connections) evict();
  context_.status.tcp_connections.set(connections_.size());
}

void TcpListener::evict() {
  context_.status.tcp_evictions.add();
  close(context_.eviction_order.first());
}

void TcpListener::deliver(const Client& client, Bytes reply) {
  const auto path = load_unaligned<TcpConnection::ReturnPath>(client.return_path.data());
  const auto found = connections_.find(path.connection);
  if (found == connections_.end()) return;
  found->second->connection.add_reply(path.stream, reply);
  schedule(*found->second);
}

// Marks the connection, so that flush() calls advance() for it.
void TcpListener::schedule(Watched& watched) {
  if (!std::exchange(watched.scheduled, true)) scheduled_.push_back(watched.id);
}

void TcpListener::flush() {
  while (!scheduled_.empty()) {
    for (const std::uint64_t id : std::exchange(scheduled_, {})) {
      if (const auto found = connections_.find(id); found != connections_.end()) advance(*found->second);
    }
  }
}

// Answers and writes what it can, and then closes the connection, hands it over, or sets what it waits for next.
void TcpListener::advance(Watched& watched) {
  TcpConnection& connection = watched.connection;
  connection.answer();
  const bool was_congested = connection.congested();
  connection.write();
  watched.scheduled = false;
  if (connection.is_broken()) return close(watched.id);
  if (was_congested && !connection.congested()) return schedule(watched);

  const bool is_leaving = retiring_ && !connection.is_encrypted();
  if (connection.is_settled()) {
    const bool is_overdue = connection.is_encrypted() && drain_steps_ > kPatientDrainSteps;
    if (connection.input_ended() || is_overdue) return close(watched.id);
    if (is_leaving && handover_.send(connection.socket(), connection.unused_input())) return close(watched.id);
    if (is_leaving) handover_timer_.start(kHandoverRetry);
  }
  const bool takes_more = !is_leaving && !connection.input_ended() && !connection.congested();
  takes_more ? watched.readable.start() : watched.readable.stop();
  connection.has_unsent() ? watched.writable.start() : watched.writable.stop();
}

void TcpListener::close(std::uint64_t id) {
  connections_.erase(id);
  context_.status.tcp_connections.set(connections_.size());
}

void TcpListener::tick() {
  std::erase_if(connections_, [](const auto& element) { return !element.second->connection.tick(); });
  context_.status.tcp_connections.set(connections_.size());
  for (program::Watch& watch : accept_watches_) watch.start();
}

void TcpListener::retire() {
  if (std::exchange(retiring_, true)) return;
  accept_watches_.clear();
  for (const auto& [id, watched] : connections_) watched->connection.announce_end();
  drain();
}

void TcpListener::drain() {
  ++drain_steps_;
  for (const auto& [id, watched] : connections_) {
    TcpConnection& connection = watched->connection;
    const bool is_quiet = !connection.was_active() && connection.is_settled();
    if (connection.is_encrypted() && is_quiet) connection.end_input();
    schedule(*watched);
  }
  drain_timer_.start(kDrainStep);
}

}  // namespace larder::resolver
