#include "client/resolver/sources/lines.hpp"

#include <sys/socket.h>

#include "client/resolver/framing.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxQueriesPerSocket = 64;
constexpr Milliseconds kSocketInterval(2);
constexpr int kSocketBurst = 256;
constexpr std::size_t kMaxWaitingPerStream = 256;
constexpr std::chrono::seconds kStreamIdleTime(20);

// So that a query's length does not give its name away (RFC 8467 section 4.1).
constexpr std::size_t kPaddingBlockBytes = 128;
constexpr std::uint16_t kPaddingOption = 12;

// `message` ends with the query's OPT record, and has zeroes after it.
std::size_t pad(const dns::Query& query, std::uint8_t* message, std::size_t size) {
  const std::size_t padded = round_up(size + 4, kPaddingBlockBytes);
  dns::write16(dns::write16(message + size, kPaddingOption), padded - size - 4);
  std::uint8_t* options_length = message + dns::kHeaderBytes + query.question_bytes() + dns::kRecordFixedBytes - 1;
  dns::write16(options_length, dns::read16(options_length) + padded - size);
  return padded;
}

Fd connect_datagrams(const Address& address) {
  Fd socket(::socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw os_error("cannot open a socket");
  // From here on, the kernel drops datagrams from any other source, and reports a closed port.
  if (::connect(socket.get(), address.data(), address.size()) != 0) throw Error(errno_text());
  return socket;
}

}  // namespace

// Where all of a worker's UDP responses arrive.
struct Lines::Inbox {
  static constexpr unsigned kBatch = 32;

  Inbox() {
    for (unsigned i = 0; i < kBatch; ++i) {
      vectors[i] = {buffers[i].data(), buffers[i].size()};
      headers[i] = {.msg_hdr = {.msg_iov = &vectors[i], .msg_iovlen = 1}};
    }
  }

  std::array<mmsghdr, kBatch> headers;
  std::array<iovec, kBatch> vectors;
  std::array<std::array<std::uint8_t, 4096>, kBatch> buffers;
};

class Lines::DatagramLine final : public Line {
 public:
  DatagramLine(Lines& lines, const Address& address)
      : lines_(lines),
        socket_(connect_datagrams(address)),
        watch_(lines.loop_, socket_.get(), program::Watch::For::reading, [this] { receive(); }) {}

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
    // sendmmsg() swallows an error that follows its first message, so one more try has to draw it out.
    int error = sent < 0 ? errno : 0;
    for (unsigned i = sent; error == 0 && i < count; ++i) {
      if (::sendmsg(socket_.get(), &headers[i].msg_hdr, 0) < 0) error = errno;
    }
    // What a full queue dropped is sent again after the usual wait.
    if (error != 0 && error != EAGAIN && error != ENOBUFS) fail(errno_text(error));
  }

 private:
  void queue(const dns::Query& query) override {
    if (unsent_.empty()) lines_.unsent_.push_back(std::static_pointer_cast<DatagramLine>(shared_from_this()));
    std::array<std::uint8_t, dns::kMaxQueryBytes> message;
    append_frame(unsent_, {message.data(), dns::write_query(query, message.data())});
  }

  void receive() {
    const auto self = shared_from_this();
    Inbox& inbox = *lines_.inbox_;
    const auto expected = static_cast<unsigned>(std::clamp<std::size_t>(waiting(), 1, Inbox::kBatch));
    const int count = ::recvmmsg(socket_.get(), inbox.headers.data(), expected, 0, nullptr);
    if (count < 0 && errno != EAGAIN) fail(errno_text());
    const Clock::time_point now = Clock::now();
    for (int i = 0; i < count; ++i) {
      std::uint8_t* message = inbox.buffers[i].data();
      if ((inbox.headers[i].msg_hdr.msg_flags & MSG_TRUNC) != 0) {
        dns::write16(message + 2, dns::read16(message + 2) | dns::flag::kTruncated);
      }
      deliver({message, inbox.headers[i].msg_len}, now);
    }
  }

  Lines& lines_;
  Fd socket_;
  program::Watch watch_;
  std::vector<std::uint8_t> unsent_;
};

class Lines::StreamLine final : public Line {
 public:
  StreamLine(Lines& lines, const Endpoint& endpoint)
      : encrypted_(endpoint.protocol == Endpoint::Protocol::tls),
        stream_(lines.loop_, endpoint.address, encrypted_ ? lines.tls_ : nullptr, endpoint.tls_name,
                {.on_data = [this](Bytes bytes) { return receive(bytes); },
                 .on_end = [this](const std::string& reason) { fail(reason); }}),
        release_(lines.loop_, [this] { std::exchange(self_, nullptr); }) {}

 private:
  void queue(const dns::Query& query) override {
    std::array<std::uint8_t, kFrameLengthBytes + dns::kMaxQueryBytes + 4 + kPaddingBlockBytes> frame{};
    std::uint8_t* message = &frame[kFrameLengthBytes];
    std::size_t size = dns::write_query(query, message);
    if (encrypted_ && query.has_edns) size = pad(query, message, size);
    dns::write16(frame.data(), size);
    stream_.write({frame.data(), kFrameLengthBytes + size});
  }

  std::size_t receive(Bytes bytes) {
    // The last exchange may let go of this line, whose stream must outlive the call.
    self_ = shared_from_this();
    release_.start({});
    const Clock::time_point now = Clock::now();
    return for_each_frame(bytes, [&](Bytes message) {
      deliver(message, now);
      return true;
    });
  }

  bool encrypted_;
  net::Stream stream_;
  std::shared_ptr<Line> self_;
  program::Timer release_;
};

Lines::Lines(program::EventLoop& loop, const net::TlsContext* tls)
    : loop_(loop), tls_(tls), inbox_(std::make_unique<Inbox>()) {}

Lines::~Lines() = default;

void Lines::ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now) {
  Current& current = current_[&upstream];
  if (needs_stream || upstream.endpoint.protocol != Endpoint::Protocol::udp) {
    std::shared_ptr<Line>& line = current.stream;
    if (!line || !line->usable() || line->waiting() >= kMaxWaitingPerStream) {
      line = std::make_shared<StreamLine>(*this, upstream.endpoint);
    }
    line->ask(exchange);
  } else {
    std::shared_ptr<Line>& line = current.datagrams;
    if (current.may_open_socket(now) || !line || !line->usable() || line->asked() >= kMaxQueriesPerSocket) {
      line = std::make_shared<DatagramLine>(*this, upstream.endpoint.address);
    }
    line->ask(exchange);
  }
}

bool Lines::Current::may_open_socket(Clock::time_point now) noexcept {
  if (sockets_paid_until > now + kSocketBurst * kSocketInterval) return false;
  sockets_paid_until = std::max(sockets_paid_until, now) + kSocketInterval;
  return true;
}

void Lines::flush() {
  // A failure makes its exchanges queue their next tries.
  while (!unsent_.empty()) {
    for (const auto& line : std::exchange(unsent_, {})) line->send();
  }
}

void Lines::close_idle(Clock::time_point now) {
  for (auto& [upstream, current] : current_) {
    current.datagrams.reset();
    const Line* stream = current.stream.get();
    if (stream == nullptr || stream->waiting() != 0) continue;
    if (!stream->usable() || now - stream->heard_at() > kStreamIdleTime) current.stream.reset();
  }
}

}  // namespace larder::resolver
