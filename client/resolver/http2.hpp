// What both ends of DNS over HTTPS (RFC 8484) need of libnghttp2.
#pragma once

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::resolver {

inline constexpr std::string_view kDnsMediaType = "application/dns-message";

// The callbacks of a session must be noexcept, since an exception must not pass through C code.
using Http2Session = std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)>;

// `create` is nghttp2's function for a client or for a server. Each callback gets `owner` as its last argument.
template <typename SetCallbacks>
[[nodiscard]] Http2Session make_http2_session(decltype(nghttp2_session_server_new2)* create, void* owner,
                                              const SetCallbacks& set_callbacks,
                                              std::initializer_list<nghttp2_settings_entry> settings) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  nghttp2_session* created = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
    set_callbacks(callbacks);
    nghttp2_option_set_no_closed_streams(options, 1);  // They would be kept only for priorities.
    create(&created, callbacks, owner, options);
  }
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);
  Http2Session session(created, nghttp2_session_del);
  if (!session || nghttp2_submit_settings(created, NGHTTP2_FLAG_NONE, settings.begin(), settings.size()) != 0)
    throw std::bad_alloc();
  return session;
}

[[nodiscard]] inline nghttp2_nv http2_header(std::string_view name, std::string_view value,
                                             std::uint8_t flags = NGHTTP2_NV_FLAG_NONE) noexcept {
  return {const_cast<std::uint8_t*>(text_bytes(name).data()), const_cast<std::uint8_t*>(text_bytes(value).data()),
          name.size(), value.size(), flags};
}

// Returns a source for the body of a request or a response. It consumes `body`, which must outlive its stream.
[[nodiscard]] inline nghttp2_data_provider http2_body(Bytes& body) noexcept {
  const auto read = [](nghttp2_session*, std::int32_t, std::uint8_t* to, std::size_t room, std::uint32_t* flags,
                       nghttp2_data_source* source, void*) noexcept {
    Bytes& rest = *static_cast<Bytes*>(source->ptr);
    const std::size_t size = std::min(room, rest.size());
    copy_bytes(to, rest.first(size));
    rest = rest.subspan(size);
    if (rest.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  };
  return {{.ptr = &body}, read};
}

// Returns the next frame that the session can send now, or no bytes. It is valid until the next call, which no callback
// of the session may make.
[[nodiscard]] inline Bytes next_http2_frame(const Http2Session& session) noexcept {
  const std::uint8_t* bytes = nullptr;
  const ssize_t size = nghttp2_session_mem_send(session.get(), &bytes);
  return size > 0 ? Bytes(bytes, size) : Bytes();
}

// Returns whether a Content-Type is that of a DNS message, in any letter case and with any parameters.
[[nodiscard]] inline bool is_dns_media_type(std::string_view type) noexcept {
  return std::ranges::equal(text_bytes(type.substr(0, type.find_first_of("; "))), kDnsMediaType, {}, dns::lower);
}

}  // namespace larder::resolver
