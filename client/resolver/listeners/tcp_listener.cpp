#include "client/resolver/listeners/tcp_listener.hpp"

#include <netinet/tcp.h>

#include "client/resolver/framing.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kReadBytes = 4 * kKiB;
// Replies to queries that were taken in earlier can pile up past kMaxUnsentBytes, but not past this.
constexpr std::size_t kMaxBacklogBytes = kMiB;
constexpr Milliseconds kHandoverRetry(10);

void drop_front(std::vector<std::uint8_t>& bytes, std::size_t count) {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
  if (bytes.empty() && bytes.capacity() > kReadBytes) bytes.shrink_to_fit();
}

}  // namespace

struct TcpListener::Connection {
  Connection(TcpListener& listener, Fd fd, const Client& peer)
      : socket(std::move(fd)),
        client(peer),
        readable(listener.loop_, socket.get(), program::Watch::For::reading, [&] { listener.read(*this); }),
        writable(listener.loop_, socket.get(), program::Watch::For::writing, [&] { listener.touch(*this); }) {}

  [[nodiscard]] bool congested() const noexcept {
    return waiting >= kMaxWaitingQueries || unsent.size() >= kMaxUnsentBytes;
  }

  Fd socket;
  Client client;
  program::Watch readable;
  program::Watch writable;
  std::vector<std::uint8_t> unread;
  std::vector<std::uint8_t> unsent;
  std::size_t waiting = 0;
  // Only a reply counts, so that trickling bytes in or out keeps no connection open.
  Clock::time_point answered_at = Clock::now();
  bool input_ended = false;
  bool broken = false;
  bool touched = false;
};

TcpListener::TcpListener(program::EventLoop& loop, const std::vector<int>& sockets, const Handover& handover,
                         const Config& config, Responder& responder, WorkerStatus& status)
    : loop_(loop),
      handover_(handover),
      config_(config),
      responder_(responder),
      status_(status),
      retry_handover_(loop, [this] { retire(); }) {
  for (const int socket : sockets) {
    entrances_.emplace_back(loop, socket, program::Watch::For::reading, [this, socket] { accept(socket); });
  }
  entrances_.emplace_back(loop, handover.receiving_end(), program::Watch::For::reading, [this] { adopt(); });
}

TcpListener::~TcpListener() = default;

// One a turn, so that a burst of connections spreads over the workers.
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
    for (program::Watch& entrance : entrances_) entrance.stop();  // Until the next tick, rather than spin.
  }
}

void TcpListener::adopt() {
  std::optional<Handover::Parcel> parcel = handover_.receive();
  Address peer;
  socklen_t size = Address::kCapacity;
  if (!parcel || ::getpeername(parcel->connection.get(), peer.data(), &size) != 0) return;
  open(std::move(parcel->connection), peer, std::move(parcel->unread));
}

void TcpListener::open(Fd socket, const Address& peer, std::vector<std::uint8_t> unread) {
  const Client client{.address = peer, .transport = dns::Transport::tcp, .listener = this, .connection = ++last_id_};
  auto connection = std::make_unique<Connection>(*this, std::move(socket), client);
  connection->unread = std::move(unread);
  touch(*connection);
  connections_.emplace(client.connection, std::move(connection));
  if (connections_.size() > config_.tcp_connections) evict();
  status_.tcp_connections.set(connections_.size());
}

// Makes room at the cost of a client that may not ask, or else of the one that holds the most connections.
void TcpListener::evict() {
  std::unordered_map<std::string_view, std::ptrdiff_t> held;
  for (const auto& [id, connection] : connections_) ++held[as_text(connection->client.address.ip())];
  const auto worth = [&](const auto& item) {
    const Connection& connection = *item.second;
    const Address& address = connection.client.address;
    return std::tuple(responder_.allows(address), -held[as_text(address.ip())], connection.waiting != 0,
                      connection.answered_at);
  };
  status_.tcp_evictions.add();
  close(*std::ranges::min_element(connections_, {}, worth)->second);
}

void TcpListener::read(Connection& connection) {
  const ssize_t size = ::recv(connection.socket.get(), scratch_.data(), kReadBytes, 0);
  if (size > 0) connection.unread.insert(connection.unread.end(), scratch_.data(), scratch_.data() + size);
  if (size == 0) connection.input_ended = true;
  if (size < 0 && errno != EAGAIN) connection.broken = true;
  touch(connection);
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
    } else if (!request.deferred) {
      --connection.waiting;
      is_dns = false;
    }
    return is_dns && !connection.congested();
  });
  drop_front(connection.unread, is_dns ? used : connection.unread.size());
  if (!is_dns) connection.input_ended = true;
}

void TcpListener::deliver(const Client& client, Bytes reply) {
  const auto found = connections_.find(client.connection);
  if (found == connections_.end()) return;
  Connection& connection = *found->second;
  --connection.waiting;
  connection.answered_at = Clock::now();
  if (connection.unsent.size() > kMaxBacklogBytes) write(connection);
  if (connection.unsent.size() > kMaxBacklogBytes) connection.broken = true;
  if (!connection.broken) append_frame(connection.unsent, reply);
  touch(connection);
}

void TcpListener::write(Connection& connection) {
  if (connection.unsent.empty() || connection.broken) return;
  const ssize_t size =
      ::send(connection.socket.get(), connection.unsent.data(), connection.unsent.size(), MSG_NOSIGNAL);
  if (size > 0) drop_front(connection.unsent, size);
  if (size < 0 && errno != EAGAIN) connection.broken = true;
}

void TcpListener::touch(Connection& connection) {
  if (!std::exchange(connection.touched, true)) touched_.push_back(connection.client.connection);
}

void TcpListener::flush() {
  while (!touched_.empty()) {
    for (const std::uint64_t id : std::exchange(touched_, {})) {
      if (const auto found = connections_.find(id); found != connections_.end()) settle(*found->second);
    }
  }
}

// Does all that can be done for a connection now, and sets what it waits for next.
void TcpListener::settle(Connection& connection) {
  answer(connection);
  const bool was_congested = connection.congested();
  write(connection);
  connection.touched = false;
  if (connection.broken) return close(connection);
  if (was_congested && !connection.congested()) return touch(connection);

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
  connections_.erase(std::uint64_t{connection.client.connection});
  status_.tcp_connections.set(connections_.size());
}

void TcpListener::tick() {
  const Clock::time_point idle_before = Clock::now() - std::chrono::seconds(config_.tcp_idle);
  std::erase_if(connections_,
                [&](const auto& item) { return item.second->waiting == 0 && item.second->answered_at < idle_before; });
  status_.tcp_connections.set(connections_.size());
  for (program::Watch& entrance : entrances_) entrance.start();
}

void TcpListener::retire() {
  retiring_ = true;
  entrances_.clear();
  for (const auto& [id, connection] : connections_) touch(*connection);
}

}  // namespace larder::resolver
