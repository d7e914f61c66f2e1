#pragma once

#include <unordered_map>

#include "client/resolver/http2.hpp"
#include "client/resolver/listeners/session.hpp"

namespace larder::resolver {

// Serves DNS over HTTPS (RFC 8484) on one HTTP/2 connection.
class HttpsSession final : public Session {
 public:
  static constexpr std::uint32_t kMaxStreams = 128;
  static constexpr std::uint32_t kMaxHeaderBytes = 8 * kKiB;
  static constexpr std::size_t kMaxQueryBytes = 4 * kKiB;
  // Compression lets a few bytes stand for large headers, so a request far over the limit ends its connection.
  static constexpr std::size_t kMaxHeaderBlockBytes = 4 * kMaxHeaderBytes;
  // A connection ends when its unfinished requests hold this much.
  static constexpr std::size_t kMaxBufferedBytes = 128 * kKiB;
  // A connection ends when this many more of its streams were reset than answered.
  static constexpr std::size_t kMaxResets = 2 * kMaxStreams;
  static constexpr unsigned kMaxContinuations = 8;

  explicit HttpsSession(Connection& connection);
  HttpsSession(const HttpsSession&) = delete;
  HttpsSession& operator=(const HttpsSession&) = delete;
  ~HttpsSession() override = default;

  std::size_t receive(Bytes input) override;
  void add_reply(std::int32_t stream_id, Bytes reply) override;
  void flush() override;
  void announce_end() override { nghttp2_submit_shutdown_notice(session_.get()); }
  void end() override { nghttp2_session_terminate_session(session_.get(), NGHTTP2_NO_ERROR); }

  [[nodiscard]] std::size_t held_bytes() const noexcept override { return has_ended() ? 0 : held_bytes_; }
  [[nodiscard]] bool has_ended() const noexcept override {
    return has_failed_ || nghttp2_session_want_read(session_.get()) == 0;
  }

 private:
  enum class Method : std::uint8_t { other, get, post };

  struct Request {
    Method method = Method::other;
    bool is_dns_path = false;
    bool is_dns_body = false;
    std::string parameter;  // This is the URL's `dns`.
    std::vector<std::uint8_t> body;
  };
  struct Stream {
    Request request;
    std::size_t buffered_bytes = 0;
    bool has_response = false;
    std::vector<std::uint8_t> reply;
    Bytes unsent;
  };

  static void set_callbacks(nghttp2_session_callbacks* callbacks) noexcept;
  int on_frame_begun(const nghttp2_frame_hd& frame) noexcept;
  void on_headers_begun(const nghttp2_frame& frame) noexcept;
  int on_header(const nghttp2_frame& frame, std::string_view name, std::string_view value) noexcept;
  void on_data(std::int32_t stream_id, Bytes data) noexcept;
  void on_frame(const nghttp2_frame& frame) noexcept;
  void on_frame_sent(const nghttp2_frame& frame) noexcept;
  void on_close(std::int32_t stream_id, std::uint32_t error) noexcept;

  [[nodiscard]] Stream* unanswered(std::int32_t stream_id) noexcept;
  void note_buffered(Stream& stream, std::size_t bytes) noexcept;
  void serve(std::int32_t stream_id, Request request);
  void refuse(std::int32_t stream_id, std::string_view status) noexcept;
  void fail(std::uint32_t error) noexcept;

  Connection& connection_;
  std::unordered_map<std::int32_t, Stream> streams_;
  std::vector<std::int32_t> complete_;  // These requests have arrived whole, and are served after the input is parsed.
  std::size_t held_bytes_ = 0;
  std::size_t buffered_bytes_ = 0;
  std::size_t header_bytes_ = 0;  // This counts the block of headers that is being read.
  std::size_t resets_ = 0;
  unsigned continuations_ = 0;
  bool has_failed_ = false;
  Http2Session session_;
};

}  // namespace larder::resolver
