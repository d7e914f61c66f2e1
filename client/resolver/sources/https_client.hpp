#pragma once

#include <optional>
#include <unordered_map>
#include <utility>

#include "client/common/net/endpoint.hpp"
#include "client/resolver/http2.hpp"

namespace larder::resolver {

// The client's side of one connection for DNS over HTTPS. It works on buffers, and touches neither TLS nor a socket.
class HttpsClient {
 public:
  // Says what became of one query.
  struct Outcome {
    enum class Kind {
      response,     // The message is its response. An HTTP error for this query alone gives a bare SERVFAIL.
      unprocessed,  // The server has not looked at it, so it can be asked again.
    };
    Kind kind;
    std::uint16_t id;
    std::vector<std::uint8_t> message;
  };

  // Requires that the endpoint outlives this object.
  explicit HttpsClient(const net::Endpoint& endpoint);
  HttpsClient(const HttpsClient&) = delete;
  HttpsClient& operator=(const HttpsClient&) = delete;
  ~HttpsClient() = default;

  // Requires a message with a whole header.
  void ask(Bytes query);
  void receive(Bytes input);
  // Returns the next bytes to send, if there are any. They are valid until the next call.
  [[nodiscard]] Bytes next_output() noexcept { return next_http2_frame(session_); }
  // Sending can end a query too, so call this after both.
  [[nodiscard]] std::vector<Outcome> take_outcomes() noexcept { return std::exchange(outcomes_, {}); }

  // This is false once the server has announced the connection's end.
  [[nodiscard]] bool takes_queries() const noexcept { return takes_queries_; }
  // Returns why no query on this connection will get a response, or else nothing.
  [[nodiscard]] const std::optional<std::string>& failure() const noexcept { return failure_; }

 private:
  struct Stream {
    std::uint16_t id;
    std::vector<std::uint8_t> query;
    Bytes unsent;
    unsigned status = 0;
    std::uint32_t age = 0;
    bool is_dns = false;
    std::vector<std::uint8_t> body;
  };

  static void set_callbacks(nghttp2_session_callbacks* callbacks) noexcept;
  void on_header(std::int32_t stream_id, std::string_view name, std::string_view value) noexcept;
  void on_data(std::int32_t stream_id, Bytes data) noexcept;
  void on_close(std::int32_t stream_id, std::uint32_t error) noexcept;

  const net::Endpoint& endpoint_;
  std::string authority_;
  std::unordered_map<std::int32_t, Stream> streams_;
  std::vector<Outcome> outcomes_;
  bool takes_queries_ = true;
  std::optional<std::string> failure_;
  Http2Session session_;
};

}  // namespace larder::resolver
