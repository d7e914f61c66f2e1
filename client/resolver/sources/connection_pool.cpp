#include "client/resolver/sources/connection_pool.hpp"

#include <sys/socket.h>

#include "client/resolver/framing.hpp"
#include "client/resolver/sources/stream_connections.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxQueriesPerSocket = 64;
constexpr Milliseconds kSocketInterval(2);
constexpr int kSocketBurst = 256;

Fd connect_datagrams(const Address& address) {
  Fd socket(::socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw os_error("cannot open a socket");
  // From here on, the kernel drops datagrams from any other source, and reports a closed port.
  if (::connect(socket.get(), address.data(), address.size()) != 0) throw Error(errno_text());
  return socket;
}

}  // namespace

// The buffers that recvmmsg() fills. All of a worker's UDP connections share them.
struct ConnectionPool::ReceiveBuffers {
  static constexpr unsigned kBatch = 32;

  ReceiveBuffers() {
    for (unsigned i = 0; i < kBatch; ++i) {
      vectors[i] = {buffers[i].data(), buffers[i].size()};
      headers[i] = {.msg_hdr = {.msg_iov = &vectors[i], .msg_iovlen = 1}};
    }
  }

  std::array<mmsghdr, kBatch> headers;
  std::array<iovec, kBatch> vectors;
  std::array<std::array<std::uint8_t, 4096>, kBatch> buffers;
};

class ConnectionPool::UdpConnection final : public UpstreamConnection {
 public:
  UdpConnection(ConnectionPool& pool, const Address& address)
      : pool_(pool),
        socket_(connect_datagrams(address.on_current_interface())),
        watch_(pool.loop_, socket_.get(), program::Watch::For::reading, [this] { receive(); }) {}

  void send() {
    std::array<mmsghdr, kMaxQueriesPerSocket> headers;
    std::array<iovec, kMaxQueriesPerSocket> vectors;
    unsigned count = 0;
    for_each_frame(unsent_, [&](Bytes query) {
      vectors[count] = {const_cast<std::uint8_t*>(query.data()), query.size()};
      headers[count] = {.msg_hdr = {.msg_iov = &vectors[count], .msg_iovlen = 1}};
      return ++count < headers.size();
    });
    const int sent = ::sendmmsg(socket_.get(), headers.data(), count, 0);
    unsent_.clear();
    // sendmmsg() does not report an error after its first message, so the rest are sent singly to learn what it was.
    int error = sent < 0 ? errno : 0;
    for (unsigned i = sent; error == 0 && i < count; ++i) {
      if (::sendmsg(socket_.get(), &headers[i].msg_hdr, 0) < 0) error = errno;
    }
    // A full send queue is no failure: the dropped queries are retried after their timeout.
    if (error != 0 && error != EAGAIN && error != ENOBUFS) fail(errno_text(error), loss_);
  }

 private:
  void queue(const dns::Query& query) override {
    if (unsent_.empty()) pool_.unsent_.push_back(std::static_pointer_cast<UdpConnection>(shared_from_this()));
    std::array<std::uint8_t, dns::kMaxQueryBytes> message;
    append_frame(unsent_, {message.data(), dns::write_query(query, message.data())});
  }

  void receive() {
    const auto self = shared_from_this();
    ReceiveBuffers& received = *pool_.receive_buffers_;
    const auto expected = static_cast<unsigned>(std::clamp<std::size_t>(waiting(), 1, ReceiveBuffers::kBatch));
    const int count = ::recvmmsg(socket_.get(), received.headers.data(), expected, 0, nullptr);
    if (count < 0 && errno != EAGAIN) fail(errno_text(), loss_);
    if (count > 0) loss_ = Exchange::Loss::interrupted;
    for (int i = 0; i < count; ++i) {
      std::uint8_t* message = received.buffers[i].data();
      if ((received.headers[i].msg_hdr.msg_flags & MSG_TRUNC) != 0) {
        dns::write16(message + 2, dns::read16(message + 2) | dns::flag::kTruncated);
      }
      deliver({message, received.headers[i].msg_len});
    }
  }

  ConnectionPool& pool_;
  Fd socket_;
  program::Watch watch_;
  std::vector<std::uint8_t> unsent_;
  Exchange::Loss loss_ = Exchange::Loss::unreachable;
};

ConnectionPool::ConnectionPool(program::EventLoop& loop, const net::TlsContext* tls)
    : loop_(loop), tls_(tls), receive_buffers_(std::make_unique<ReceiveBuffers>()) {}

ConnectionPool::~ConnectionPool() = default;

void ConnectionPool::ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now) {
  OpenConnections& open = open_[&upstream];
  if (needs_stream || upstream.endpoint.protocol != Endpoint::Protocol::udp) {
    if (!open.streams) {
      open.streams.emplace(scheduler_, [this, &upstream, &open](StreamPool& pool) {
        return connect_stream(loop_, pool, upstream.endpoint, tls_, open.tls_session);
      });
    }
    open.streams->ask(exchange);
  } else {
    std::shared_ptr<UpstreamConnection>& connection = open.datagrams;
    if (open.may_open_socket(now) || !connection || !connection->usable() ||
        connection->query_count() >= kMaxQueriesPerSocket) {
      connection = std::make_shared<UdpConnection>(*this, upstream.endpoint.address);
    }
    connection->ask(exchange);
  }
}

bool ConnectionPool::OpenConnections::may_open_socket(Clock::time_point now) noexcept {
  if (rate_limit_time > now + kSocketBurst * kSocketInterval) return false;
  rate_limit_time = std::max(rate_limit_time, now) + kSocketInterval;
  return true;
}

void ConnectionPool::flush() {
  // A failed send makes its exchanges queue retries, so the list may fill again.
  while (!unsent_.empty()) {
    for (const auto& connection : std::exchange(unsent_, {})) connection->send();
  }
}

void ConnectionPool::close_idle(Clock::time_point) {
  for (auto& [upstream, open] : open_) open.datagrams.reset();
}

}  // namespace larder::resolver
