#include "client/resolver/sources/stream_connections.hpp"

#include "client/resolver/framing.hpp"
#include "client/resolver/message_records.hpp"
#include "client/resolver/sources/https_client.hpp"

namespace larder::resolver {
namespace {

using QueryBuffer = std::array<std::uint8_t, dns::kMaxQueryBytes + kOptionHeaderBytes + kQueryBlockBytes>;

Bytes query_for(const Endpoint& endpoint, const dns::Query& query, QueryBuffer& buffer) noexcept {
  const std::size_t size = dns::write_query(query, buffer.data());
  return {buffer.data(), endpoint.is_encrypted() ? pad(buffer, size, kQueryBlockBytes) : size};
}

// Carries DNS over TCP or TLS.
class FramedConnection final : public StreamPool::Connection {
 public:
  FramedConnection(program::EventLoop& loop, StreamPool& pool, const Endpoint& endpoint, const net::TlsContext* tls,
                   net::TlsSession& session)
      : Connection(pool),
        endpoint_(endpoint),
        stream_(loop, endpoint, tls,
                {.on_data = [this](Bytes bytes) { return receive(bytes); },
                 .on_end = [this](const std::string& reason) { on_closed(reason); },
                 .on_connected = [this] { on_connected(); }},
                &session) {}

 private:
  void write(const dns::Query& query) override {
    QueryBuffer buffer;
    frame_.clear();
    append_frame(frame_, query_for(endpoint_, query, buffer));
    stream_.write(frame_);
  }

  std::size_t receive(Bytes bytes) {
    return for_each_frame(bytes, [&](Bytes message) {
      on_message(message);
      return true;
    });
  }

  const Endpoint& endpoint_;
  std::vector<std::uint8_t> frame_;
  net::Stream stream_;
};

class HttpsConnection final : public StreamPool::Connection {
 public:
  HttpsConnection(program::EventLoop& loop, StreamPool& pool, const Endpoint& endpoint, const net::TlsContext* tls,
                  net::TlsSession& session)
      : Connection(pool),
        endpoint_(endpoint),
        stream_(loop, endpoint, tls,
                {.on_data = [this](Bytes bytes) { return receive(bytes); },
                 .on_end = [this](const std::string& reason) { on_closed(reason); },
                 .on_connected = [this] { check_protocol(); }},
                &session) {
    pool.expect_any_order();
  }

 private:
  void check_protocol() {
    if (stream_.speaks_http2()) return on_connected();
    on_closed("it does not offer HTTP/2");
  }

  void write(const dns::Query& query) override {
    QueryBuffer buffer;
    client_.ask(query_for(endpoint_, query, buffer));
    send();
  }

  std::size_t receive(Bytes bytes) {
    client_.receive(bytes);
    send();
    for (const auto& [kind, id, message] : client_.take_outcomes()) {
      kind == HttpsClient::Outcome::Kind::response ? on_message(message) : on_unprocessed(id);
    }
    if (client_.failure()) fail(*client_.failure(), Exchange::Loss::unreachable);
    return bytes.size();
  }

  void send() {
    for (Bytes frame; !(frame = client_.next_output()).empty();) stream_.write(frame);
    if (!client_.takes_queries()) stop_taking_queries();
  }

  const Endpoint& endpoint_;
  HttpsClient client_{endpoint_};
  net::Stream stream_;
};

}  // namespace

std::shared_ptr<StreamPool::Connection> connect_stream(program::EventLoop& loop, StreamPool& pool,
                                                       const Endpoint& endpoint, const net::TlsContext* tls,
                                                       net::TlsSession& session) {
  if (endpoint.protocol == Endpoint::Protocol::https)
    return std::make_shared<HttpsConnection>(loop, pool, endpoint, tls, session);
  return std::make_shared<FramedConnection>(loop, pool, endpoint, tls, session);
}

}  // namespace larder::resolver
