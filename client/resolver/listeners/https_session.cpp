#include "client/resolver/listeners/https_session.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "client/common/net/endpoint.hpp"
#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kBytesForEachHeader = 32;  // RFC 9113 section 6.5.2 counts this beside a name and a value.

std::string_view dns_parameter(std::string_view target) noexcept {
  constexpr std::string_view kName = "dns=";
  for (std::size_t mark = target.find('?'); mark != std::string_view::npos; mark = target.find('&')) {
    target.remove_prefix(mark + 1);
    if (target.starts_with(kName)) return target.substr(kName.size(), target.find('&') - kName.size());
  }
  return {};
}

// Returns no bytes if the text is malformed. RFC 8484 forbids padding, but some clients send it, bare or escaped.
std::vector<std::uint8_t> decode_base64url(std::string text) {
  text.resize(std::min(text.find_first_of("=%"), text.size()));
  const std::size_t size = text.size() * 3 / 4;
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize(round_up(text.size(), 4), '=');
  std::vector<std::uint8_t> bytes(text.size());
  const int decoded = EVP_DecodeBlock(bytes.data(), text_bytes(text).data(), static_cast<int>(text.size()));
  bytes.resize(decoded < 0 ? 0 : size);
  return bytes;
}

HttpsSession& session_of(void* owner) noexcept { return *static_cast<HttpsSession*>(owner); }

}  // namespace

HttpsSession::HttpsSession(Connection& connection)
    : connection_(connection),
      session_(make_http2_session(nghttp2_session_server_new2, this, set_callbacks,
                                  {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
                                   {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderBytes}})) {}

void HttpsSession::set_callbacks(nghttp2_session_callbacks* callbacks) noexcept {
  nghttp2_session_callbacks_set_on_begin_frame_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame_hd* frame, void* self) {
        return session_of(self).on_frame_begun(*frame);
      });
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks,
                                                          [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                            session_of(self).on_headers_begun(*frame);
                                                            return 0;
                                                          });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_bytes,
                    const std::uint8_t* value, std::size_t value_bytes, std::uint8_t, void* self) {
        return session_of(self).on_header(*frame, as_text({name, name_bytes}), as_text({value, value_bytes}));
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* data, std::size_t size, void* self) {
        session_of(self).on_data(id, {data, size});
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         session_of(self).on_frame(*frame);
                                                         return 0;
                                                       });
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         session_of(self).on_frame_sent(*frame);
                                                         return 0;
                                                       });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, std::int32_t id, std::uint32_t error, void* self) {
        session_of(self).on_close(id, error);
        return 0;
      });
}

std::size_t HttpsSession::receive(Bytes input) {
  if (has_failed_) return input.size();
  if (nghttp2_session_mem_recv(session_.get(), input.data(), input.size()) < 0) fail(NGHTTP2_PROTOCOL_ERROR);
  // A request that was reset within the same input is gone by now, so it costs no lookup.
  for (const std::int32_t id : complete_) {
    Stream* const stream = unanswered(id);
    if (stream == nullptr) continue;
    buffered_bytes_ -= std::exchange(stream->buffered_bytes, 0);
    serve(id, std::exchange(stream->request, {}));
  }
  complete_.clear();
  return input.size();
}

// dnsperf loses all but the first response of a TLS record, so each body ends one.
void HttpsSession::flush() {
  constexpr std::size_t kTypeAt = 3;
  for (Bytes frame; !(frame = next_http2_frame(session_)).empty();) {
    std::vector<std::uint8_t>& output = connection_.output();
    output.insert(output.end(), frame.begin(), frame.end());
    if (frame.size() > kTypeAt && frame[kTypeAt] == NGHTTP2_DATA) connection_.end_record();
  }
}

int HttpsSession::on_frame_begun(const nghttp2_frame_hd& frame) noexcept {
  continuations_ = frame.type == NGHTTP2_CONTINUATION ? continuations_ + 1 : 0;
  if (continuations_ > kMaxContinuations) fail(NGHTTP2_ENHANCE_YOUR_CALM);
  return has_failed_ ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

void HttpsSession::on_headers_begun(const nghttp2_frame& frame) noexcept {
  header_bytes_ = 0;
  if (frame.headers.cat == NGHTTP2_HCAT_REQUEST) streams_.try_emplace(frame.hd.stream_id);
}

int HttpsSession::on_header(const nghttp2_frame& frame, std::string_view name, std::string_view value) noexcept {
  header_bytes_ += name.size() + value.size() + kBytesForEachHeader;
  if (header_bytes_ > kMaxHeaderBlockBytes) fail(NGHTTP2_ENHANCE_YOUR_CALM);
  if (has_failed_) return NGHTTP2_ERR_CALLBACK_FAILURE;
  if (header_bytes_ > kMaxHeaderBytes) refuse(frame.hd.stream_id, "431");
  Stream* const stream = unanswered(frame.hd.stream_id);
  if (stream == nullptr) return 0;
  if (name == ":method") {
    stream->request.method = value == "GET" ? Method::get : value == "POST" ? Method::post : Method::other;
  } else if (name == ":path") {
    stream->request.is_dns_path = value.substr(0, value.find('?')) == net::kDnsQueryPath;
    stream->request.parameter = dns_parameter(value);
    note_buffered(*stream, stream->request.parameter.size());
  } else if (name == "content-type") {
    stream->request.is_dns_body = is_dns_media_type(value);
  }
  return 0;
}

void HttpsSession::on_data(std::int32_t stream_id, Bytes data) noexcept {
  Stream* const stream = unanswered(stream_id);
  if (stream == nullptr) return;
  std::vector<std::uint8_t>& body = stream->request.body;
  if (body.size() + data.size() > kMaxQueryBytes) return refuse(stream_id, "413");
  body.insert(body.end(), data.begin(), data.end());
  note_buffered(*stream, data.size());
}

void HttpsSession::note_buffered(Stream& stream, std::size_t bytes) noexcept {
  stream.buffered_bytes += bytes;
  buffered_bytes_ += bytes;
  if (buffered_bytes_ > kMaxBufferedBytes) fail(NGHTTP2_ENHANCE_YOUR_CALM);
}

// nghttp2 ends a connection by itself for most faults of the protocol, so they are counted here.
void HttpsSession::on_frame_sent(const nghttp2_frame& frame) noexcept {
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR) connection_.count_bad_request();
}

void HttpsSession::on_frame(const nghttp2_frame& frame) noexcept {
  const bool is_request = frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA;
  if (is_request && (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) complete_.push_back(frame.hd.stream_id);
}

// A client can also make us reset a stream, by breaking the protocol on it. That counts the same.
void HttpsSession::on_close(std::int32_t stream_id, std::uint32_t error) noexcept {
  const auto node = streams_.extract(stream_id);
  if (!node) return;
  const Stream& stream = node.mapped();
  held_bytes_ -= stream.reply.size();
  buffered_bytes_ -= stream.buffered_bytes;
  if (error == NGHTTP2_NO_ERROR && stream.has_response && stream.unsent.empty()) {
    resets_ -= std::min<std::size_t>(resets_, 1);
  } else if (++resets_ > kMaxResets) {
    fail(NGHTTP2_ENHANCE_YOUR_CALM);
  }
}

HttpsSession::Stream* HttpsSession::unanswered(std::int32_t stream_id) noexcept {
  const auto found = streams_.find(stream_id);
  return has_failed_ || found == streams_.end() || found->second.has_response ? nullptr : &found->second;
}

// It takes the request by value, since a reply that is sent at once destroys the stream.
void HttpsSession::serve(std::int32_t stream_id, Request request) {
  if (!request.is_dns_path) return refuse(stream_id, "404");
  if (request.method == Method::other) return refuse(stream_id, "405");
  if (request.method == Method::post && !request.is_dns_body) return refuse(stream_id, "415");
  if (request.method == Method::get) request.body = decode_base64url(std::move(request.parameter));
  if (request.body.size() > kMaxQueryBytes) return refuse(stream_id, "414");
  if (!connection_.ask(request.body, stream_id)) refuse(stream_id, "400");
}

void HttpsSession::add_reply(std::int32_t stream_id, Bytes reply) {
  Stream* const stream = unanswered(stream_id);
  if (stream == nullptr) return;
  stream->has_response = true;
  stream->reply.assign(reply.begin(), reply.end());
  stream->unsent = stream->reply;
  held_bytes_ += reply.size();
  const std::string length = std::to_string(reply.size());
  const std::string freshness = fmt::format("max-age={}", least_ttl(reply));
  // A compressed TTL would tell an observer, by its size, that an answer is like an earlier one.
  const std::array headers{http2_header(":status", "200"), http2_header("content-type", kDnsMediaType),
                           http2_header("content-length", length),
                           http2_header("cache-control", freshness, NGHTTP2_NV_FLAG_NO_INDEX)};
  const nghttp2_data_provider body = http2_body(stream->unsent);
  nghttp2_submit_response(session_.get(), stream_id, headers.data(), headers.size(), &body);
}

void HttpsSession::refuse(std::int32_t stream_id, std::string_view status) noexcept {
  Stream* const stream = unanswered(stream_id);
  if (stream == nullptr) return;
  connection_.count_bad_request();
  stream->has_response = true;
  const std::array headers{http2_header(":status", status), http2_header("allow", "GET, POST")};
  nghttp2_submit_response(session_.get(), stream_id, headers.data(), status == "405" ? 2 : 1, nullptr);
}

void HttpsSession::fail(std::uint32_t error) noexcept {
  if (!std::exchange(has_failed_, true)) nghttp2_session_terminate_session(session_.get(), error);
}

}  // namespace larder::resolver
