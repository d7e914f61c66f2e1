#include "client/resolver/listeners/tcp_listener.hpp"

#include <netinet/tcp.h>

#include "client/resolver/framing.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kReadBytes = 4 * kKiB;
// Replies to queries that were read earlier can pile up past kMaxUnsentBytes. Past this, the connection is closed.
constexpr std::size_t kMaxBacklogBytes = kMiB;
constexpr Milliseconds kHandoverRetry(10);

void drop_front(std::vector<std::uint8_t>& bytes, std::size_t count) {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
  if (bytes.empty() && bytes.capacity() > kReadBytes) bytes.shrink_to_fit();
}

}  // namespace

struct TcpListener::Connection {
  Connection(TcpListener& listener, Fd fd, const Address& peer)
      : id(++listener.last_id_),
        socket(std::move(fd)),
        client{.address = peer, .listener = &listener, .transport_name = "tcp", .size_limit = dns::Transport::tcp},
        readable(listener.loop_, socket.get(), program::Watch::For::reading, [&] { listener.read(*this); }),
        writable(listener.loop_, socket.get(), program::Watch::For::writing, [&] { listener.schedule(*this); }),
        place(listener.eviction_order_, id, peer.ip(), listener.responder_.allows(peer)) {
    store_unaligned(client.return_path.data(), id);
  }

  [[nodiscard]] bool congested() const noexcept {
    return waiting >= kMaxWaitingQueries || unsent.size() >= kMaxUnsentBytes;
  }

  std::uint64_t id;  // The client's return path holds this.
  Fd socket;
  Client client;
  program::Watch readable;
  program::Watch writable;
  EvictionOrder::Place place;
  std::vector<std::uint8_t> unread;
  std::vector<std::uint8_t> unsent;
  // This counts the queries that have no reply yet.
  std::size_t waiting = 0;
  // Only a reply counts as activity, so that a client cannot keep a connection open by trickling bytes.
  Seconds idle_ticks = 0;
  bool input_ended = false;
  bool broken = false;
  bool scheduled = false;
};

TcpListener::TcpListener(program::EventLoop& loop, const std::vector<Fd>& sockets, const TcpHandover& handover,
                         const Config& config, Responder& responder, WorkerStatus& status)
    : loop_(loop),
      handover_(handover),
      config_(config),
      responder_(responder),
      status_(status),
      retry_handover_(loop, [this] { retire(); }) {
  for (const Fd& socket : sockets) {
    accept_watches_.emplace_back(loop, socket.get(), program::Watch::For::reading,
                                 [this, &socket] { accept(socket.get()); });
  }
  accept_watches_.emplace_back(loop, handover.receiving_end(), program::Watch::For::reading,
                               [this] { accept_handover(); });
}

TcpListener::~TcpListener() = default;

// Accepts only one connection in each turn of the event loop, so that a burst spreads over the workers.
void TcpListener::accept(int socket) {
  Address peer;
  socklen_t size = Address::kCapacity;
  Fd accepted(::accept4(socket, peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) {
    const int on = 1;
    ::setsockopt(accepted.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    open(std::move(accepted), peer, {});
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
  open(std::move(passed->connection), peer, std::move(passed->unread));
}

void TcpListener::open(Fd socket, const Address& peer, std::vector<std::uint8_t> unread) {
  auto connection = std::make_unique<Connection>(*this, std::move(socket), peer);
  const std::uint64_t id = connection->id;
  connection->unread = std::move(unread);
  schedule(*connection);
  connections_.emplace(id, std::move(connection));
  if (connections_.size() > config_.tcp_connections) evict();
  status_.tcp_connections.set(connections_.size());
}

void TcpListener::evict() {
  status_.tcp_evictions.add();
  close(*connections_.at(eviction_order_.first()));
}

void TcpListener::read(Connection& connection) {
  const ssize_t size = ::recv(connection.socket.get(), scratch_.data(), kReadBytes, 0);
  if (size > 0) connection.unread.insert(connection.unread.end(), scratch_.data(), scratch_.data() + size);
  if (size == 0) connection.input_ended = true;
  if (size < 0 && errno != EAGAIN) connection.broken = true;
  schedule(connection);
}

void TcpListener::answer(Connection& connection) {
  if (connection.congested() || connection.broken) return;
  bool is_dns = true;
  const std::size_t used = for_each_frame(connection.unread, [&](Bytes message) {
    Request request{.client = connection.client, .message = message, .out = scratch_};
    ++connection.waiting;
    responder_.respond({&request, 1});
    if (request.reply_bytes != 0) {
      deliver(connection.client, request.out.first(request.reply_bytes));
    } else if (request.deferred) {
      connection.place.touch(connection.waiting != 0);
    } else {
      --connection.waiting;
      is_dns = false;
    }
    return is_dns && !connection.congested();
  });
  drop_front(connection.unread, is_dns ? used : connection.unread.size());
  if (!is_dns) connection.input_ended = true;
}

void TcpListener::deliver(const Client& client, Bytes reply) {
  const auto found = connections_.find(load_unaligned<std::uint64_t>(client.return_path.data()));
  if (found == connections_.end()) return;
  Connection& connection = *found->second;
  --connection.waiting;
  connection.idle_ticks = 0;
  connection.place.touch(connection.waiting != 0);
  if (connection.unsent.size() > kMaxBacklogBytes) write(connection);
  if (connection.unsent.size() > kMaxBacklogBytes) connection.broken = true;
  if (!connection.broken) append_frame(connection.unsent, reply);
  schedule(connection);
}

void TcpListener::write(Connection& connection) {
  if (connection.unsent.empty() || connection.broken) return;
  const ssize_t size =
      ::send(connection.socket.get(), connection.unsent.data(), connection.unsent.size(), MSG_NOSIGNAL);
  if (size > 0) drop_front(connection.unsent, size);
  if (size < 0 && errno != EAGAIN) connection.broken = true;
}

// Marks the connection, so that flush() calls advance() for it.
void TcpListener::schedule(Connection& connection) {
  if (!std::exchange(connection.scheduled, true)) scheduled_.push_back(connection.id);
}

void TcpListener::flush() {
  while (!scheduled_.empty()) {
    for (const std::uint64_t id : std::exchange(scheduled_, {})) {
      if (const auto found = connections_.find(id); found != connections_.end()) advance(*found->second);
    }
  }
}

// Answers and writes what it can, and then closes the connection, hands it over, or sets what it waits for next.
void TcpListener::advance(Connection& connection) {
  answer(connection);
  const bool was_congested = connection.congested();
  write(connection);
  connection.scheduled = false;
  if (connection.broken) return close(connection);
  if (was_congested && !connection.congested()) return schedule(connection);

  if (connection.waiting == 0 && connection.unsent.empty()) {
    if (connection.input_ended) return close(connection);
    if (retiring_ && handover_.send(connection.socket.get(), connection.unread)) return close(connection);
    if (retiring_) retry_handover_.start(kHandoverRetry);
  }
  const bool takes_more = !retiring_ && !connection.input_ended && !connection.congested();
  takes_more ? connection.readable.start() : connection.readable.stop();
  connection.unsent.empty() ? connection.writable.stop() : connection.writable.start();
}

void TcpListener::close(Connection& connection) {
  connections_.erase(std::uint64_t{connection.id});
  status_.tcp_connections.set(connections_.size());
}

void TcpListener::tick() {
  std::erase_if(connections_, [&](const auto& element) {
    return ++element.second->idle_ticks > config_.tcp_idle && element.second->waiting == 0;
  });
  status_.tcp_connections.set(connections_.size());
  for (program::Watch& watch : accept_watches_) watch.start();
}

void TcpListener::retire() {
  retiring_ = true;
  accept_watches_.clear();
  for (const auto& [id, connection] : connections_) schedule(*connection);
}

}  // namespace larder::resolver
