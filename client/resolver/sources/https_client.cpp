#include "client/resolver/sources/https_client.hpp"

#include <fmt/core.h>

#include <charconv>

#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

constexpr std::uint16_t kHttpsPort = 443;

std::string authority_of(const net::Endpoint& endpoint) {
  const program::Address& address = endpoint.address;
  const std::string ip = address.is_v6() ? fmt::format("[{}]", address.ip_text()) : address.ip_text();
  const std::string& host = endpoint.tls_name.empty() ? ip : endpoint.tls_name;
  return address.port() == kHttpsPort ? host : fmt::format("{}:{}", host, address.port());
}

// These statuses say that the URL is wrong. Others may be about one query: dnsdist gives 403 for one that it drops.
bool is_for_every_query(unsigned status) noexcept {
  return status / 100 == 3 || status == 401 || status == 404 || status == 405 || status == 415 || status == 421;
}

std::vector<std::uint8_t> bare_servfail() {
  std::vector<std::uint8_t> message(dns::kHeaderBytes);
  dns::write16(&message[2], dns::flag::kResponse | static_cast<unsigned>(dns::Rcode::servfail));
  return message;
}

}  // namespace

HttpsClient::HttpsClient(const net::Endpoint& endpoint)
    : endpoint_(endpoint),
      authority_(authority_of(endpoint)),
      session_(
          make_http2_session(nghttp2_session_client_new2, this, set_callbacks, {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}})) {}

void HttpsClient::set_callbacks(nghttp2_session_callbacks* callbacks) noexcept {
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_bytes,
                    const std::uint8_t* value, std::size_t value_bytes, std::uint8_t, void* self) {
        static_cast<HttpsClient*>(self)->on_header(frame->hd.stream_id, as_text({name, name_bytes}),
                                                   as_text({value, value_bytes}));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* data, std::size_t size, void* self) {
        static_cast<HttpsClient*>(self)->on_data(id, {data, size});
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, std::int32_t id, std::uint32_t error, void* self) {
        static_cast<HttpsClient*>(self)->on_close(id, error);
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         if (frame->hd.type == NGHTTP2_GOAWAY)
                                                           static_cast<HttpsClient*>(self)->takes_queries_ = false;
                                                         return 0;
                                                       });
}

void HttpsClient::ask(Bytes query) {
  const auto stream_id = static_cast<std::int32_t>(nghttp2_session_get_next_stream_id(session_.get()));
  Stream& stream = streams_[stream_id] = {dns::read16(query.data()), {query.begin(), query.end()}};
  dns::write16(stream.query.data(), 0);  // This lets HTTP caches share a response (RFC 8484 section 4.1).
  stream.unsent = stream.query;
  const std::string length = std::to_string(query.size());
  const std::array headers{http2_header(":method", "POST"),        http2_header(":scheme", "https"),
                           http2_header(":authority", authority_), http2_header(":path", endpoint_.path),
                           http2_header("accept", kDnsMediaType),  http2_header("content-type", kDnsMediaType),
                           http2_header("content-length", length)};
  const nghttp2_data_provider body = http2_body(stream.unsent);
  const std::int32_t made =
      nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &body, nullptr);
  // A connection has a limited number of stream IDs.
  if (made < 0 || made > INT32_MAX / 2) takes_queries_ = false;
}

void HttpsClient::receive(Bytes input) {
  if (failure_) return;
  const ssize_t result = nghttp2_session_mem_recv(session_.get(), input.data(), input.size());
  if (result < 0) failure_ = fmt::format("HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(result)));
  if (nghttp2_session_check_request_allowed(session_.get()) == 0) takes_queries_ = false;
}

void HttpsClient::on_header(std::int32_t stream_id, std::string_view name, std::string_view value) noexcept {
  const auto found = streams_.find(stream_id);
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  if (name == ":status") std::from_chars(value.begin(), value.end(), stream.status);
  if (name == "age") std::from_chars(value.begin(), value.end(), stream.age);
  if (name == "content-type") stream.is_dns = is_dns_media_type(value);
}

void HttpsClient::on_data(std::int32_t stream_id, Bytes data) noexcept {
  const auto found = streams_.find(stream_id);
  if (found == streams_.end()) return;
  std::vector<std::uint8_t>& body = found->second.body;
  if (body.size() > dns::kMaxMessageBytes) return;
  body.insert(body.end(), data.begin(), data.end());
  if (body.size() > dns::kMaxMessageBytes)
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, stream_id, NGHTTP2_CANCEL);
}

void HttpsClient::on_close(std::int32_t stream_id, std::uint32_t error) noexcept {
  const auto node = streams_.extract(stream_id);
  if (!node) return;
  Stream& stream = node.mapped();
  if (error == NGHTTP2_REFUSED_STREAM) return outcomes_.push_back({Outcome::Kind::unprocessed, stream.id});
  const bool has_succeeded = error == NGHTTP2_NO_ERROR && stream.status / 100 == 2;
  if (is_for_every_query(stream.status) || (has_succeeded && !stream.is_dns)) {
    failure_ = fmt::format("its path gives HTTP status {} and no DNS message", stream.status);
    return;
  }
  if (!has_succeeded || stream.body.size() < dns::kHeaderBytes || stream.body.size() > dns::kMaxMessageBytes)
    stream.body = bare_servfail();
  dns::write16(stream.body.data(), stream.id);
  if (stream.age != 0) reduce_ttls(stream.body, stream.age);  // An HTTP cache has held it (RFC 8484 section 5.1).
  outcomes_.push_back({Outcome::Kind::response, stream.id, std::move(stream.body)});
}

}  // namespace larder::resolver
