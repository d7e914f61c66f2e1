#include "client/resolver/listeners/tcp_connection.hpp"

#include "client/resolver/listeners/https_session.hpp"
#include "client/resolver/listeners/proxy_header.hpp"
#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kReadBytes = 8 * kKiB;
// Replies to queries that were read earlier can pile up past kMaxUnsentBytes. Past this, the connection is closed.
constexpr std::size_t kMaxBacklogBytes = kMiB;
constexpr Seconds kTicksForHandshake = 5;
constexpr std::uint8_t kTlsHandshakeRecord = 22;

void drop_front(std::vector<std::uint8_t>& bytes, std::size_t count) {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
  if (bytes.empty() && bytes.capacity() > kReadBytes) bytes.shrink_to_fit();
}

const char* name_of(Endpoint::Protocol protocol) noexcept {
  return protocol == Endpoint::Protocol::https ? "https" : protocol == Endpoint::Protocol::tls ? "tls" : "tcp";
}

}  // namespace

TcpConnection::TcpConnection(Context& context, std::uint64_t id, Fd socket, const Address& peer,
                             Endpoint::Protocol protocol, std::vector<std::uint8_t> unread)
    : context_(context),
      id_(id),
      socket_(std::move(socket)),
      protocol_(protocol),
      client_{.listener = &context.listener, .transport_name = name_of(protocol), .size_limit = dns::Transport::tcp},
      awaits_proxy_header_(context.setup.config.proxy_from.contains(peer)),
      unread_(std::move(unread)) {
  set_client(peer);
}

// The notices tell the client which of its queries it may safely send again.
TcpConnection::~TcpConnection() {
  if (!tls_ || is_broken_) return;
  if (session_) {
    session_->end();
    session_->flush();
  }
  write();
  if (!is_broken_) tls_->close(unsent_);
  write();
  // Closing with input unread would reset the connection, and so destroy replies that are still on their way.
  ::recv(socket_.get(), nullptr, kMaxBacklogBytes, MSG_TRUNC);
}

void TcpConnection::set_client(const Address& address) {
  client_.address = address;
  place_.emplace(context_.eviction_order, id_, address.ip(),
                 awaits_proxy_header_ || context_.setup.config.allow.contains(address));
  if (!awaits_proxy_header_ && !context_.responder.admission().admits_address(address)) is_broken_ = true;
}

void TcpConnection::read() {
  const ssize_t size = ::recv(socket_.get(), context_.scratch.data(), kReadBytes, 0);
  if (size > 0) take(Bytes(context_.scratch).first(size));
  if (size == 0) input_ended_ = true;
  if (size < 0 && errno != EAGAIN) is_broken_ = true;
}

void TcpConnection::take(Bytes received) {
  is_active_ = true;
  if (!tls_) return void(unread_.insert(unread_.end(), received.begin(), received.end()));
  const net::TlsChannel::Input input = tls_->decrypt(received, unread_, unsent_);
  if (input == net::TlsChannel::Input::closed) input_ended_ = true;
  if (input != net::TlsChannel::Input::failed) return;
  if (!tls_->is_established()) context_.status.count(Rejection::handshake);
  write();  // The alert tells the client what is wrong.
  is_broken_ = true;
}

void TcpConnection::answer() {
  if (!session_ && !is_broken_) start_session();
  if (!session_ || is_broken_) return;
  if (!congested() && !unread_.empty()) drop_front(unread_, session_->receive(unread_));
  session_->flush();
  if (session_->has_ended()) input_ended_ = true;
}

// HAProxy sends its header before TLS, and dnsdist sends it within.
void TcpConnection::start_session() {
  if (is_encrypted() && !tls_) {
    if (awaits_proxy_header_ && !unread_.empty() && unread_.front() != kTlsHandshakeRecord) take_proxy_header();
    if (is_broken_ || unread_.empty() || (awaits_proxy_header_ && unread_.front() != kTlsHandshakeRecord)) return;
    start_tls();
  }
  if (is_broken_ || (tls_ && !tls_->is_established())) return;
  if (awaits_proxy_header_) take_proxy_header();
  if (is_broken_ || awaits_proxy_header_) return;
  Session::Connection& connection = *this;
  if (protocol_ == Endpoint::Protocol::https) {
    session_ = std::make_unique<HttpsSession>(connection);
  } else {
    session_ = std::make_unique<FramedSession>(connection);
  }
}

void TcpConnection::take_proxy_header() {
  const ProxyHeader header = ProxyHeader::parse(unread_);
  if (header.status == ProxyHeader::Status::partial) return;
  if (header.status == ProxyHeader::Status::invalid) {
    is_broken_ = true;
    return reject_without_header(client_.address, context_.status);
  }
  awaits_proxy_header_ = false;
  proxy_header_.assign(unread_.begin(), unread_.begin() + static_cast<std::ptrdiff_t>(header.bytes));
  drop_front(unread_, header.bytes);
  set_client(header.client.value_or(client_.address));
}

void TcpConnection::start_tls() {
  // A proxy that has not yet named its client shakes hands for many.
  if (!awaits_proxy_header_ && !context_.responder.admission().admits_handshake(client_.address)) {
    is_broken_ = true;
    return;
  }
  tls_.emplace(*context_.setup.identity, protocol_);
  take(std::exchange(unread_, {}));
}

bool TcpConnection::ask(Bytes message, std::int32_t stream) {
  Request request{.client = client_, .message = message, .out = context_.scratch};
  store_unaligned(request.client.return_path.data(), ReturnPath{id_, stream});
  ++waiting_;
  context_.responder.respond({&request, 1});
  if (request.reply_bytes != 0) {
    add_reply(stream, request.out.first(request.reply_bytes));
  } else if (request.deferred) {
    place_->touch(waiting_ != 0);
  } else {
    --waiting_;
    return false;
  }
  return true;
}

void TcpConnection::add_reply(std::int32_t stream, Bytes reply) {
  --waiting_;
  idle_ticks_ = 0;
  is_active_ = true;
  place_->touch(waiting_ != 0);
  if (backlog_bytes() > kMaxBacklogBytes) {
    session_->flush();
    write();
  }
  if (backlog_bytes() > kMaxBacklogBytes) is_broken_ = true;
  if (is_broken_) return;
  if (tls_) {
    copy_bytes(context_.padded.data(), reply);
    reply = Bytes(context_.padded).first(pad(context_.padded, reply.size(), kReplyBlockBytes));
  }
  session_->add_reply(stream, reply);
}

void TcpConnection::end_record() {
  if (is_broken_ || unencrypted_.empty()) return;
  is_broken_ = !tls_->encrypt(unencrypted_, unsent_);
  drop_front(unencrypted_, unencrypted_.size());
}

void TcpConnection::write() {
  end_record();
  if (is_broken_ || unsent_.empty()) return;
  const ssize_t size = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (size > 0) drop_front(unsent_, size);
  if (size < 0 && errno != EAGAIN) is_broken_ = true;
}

void TcpConnection::announce_end() {
  is_active_ = idle_ticks_ <= 1;
  if (session_) session_->announce_end();
}

bool TcpConnection::tick() noexcept {
  ++idle_ticks_;
  if (is_encrypted() && !session_ && idle_ticks_ > kTicksForHandshake) {
    context_.status.count(Rejection::handshake);
    return false;
  }
  return idle_ticks_ <= context_.setup.config.tcp_idle || waiting_ != 0;
}

// The header goes back in front, so that the next worker finds the client in the usual way.
std::vector<std::uint8_t> TcpConnection::unused_input() const {
  std::vector<std::uint8_t> input = proxy_header_;
  input.insert(input.end(), unread_.begin(), unread_.end());
  return input;
}

}  // namespace larder::resolver
