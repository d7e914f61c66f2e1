#pragma once

#include <fmt/core.h>
#include <openssl/err.h>

#include "arena/support/base/error.hpp"

namespace larder::net {

[[nodiscard]] inline std::string openssl_text(unsigned long code) {
  if (ERR_GET_LIB(code) == ERR_LIB_SYS) return errno_text(ERR_GET_REASON(code));
  const char* text = ERR_reason_error_string(code);
  return text != nullptr ? text : "unknown error";
}

// Returns an error with the first reason in OpenSSL's queue, and empties that.
[[nodiscard]] inline Error openssl_error(const std::string& what, std::string_view remedy) {
  const std::string reason = openssl_text(ERR_get_error());
  ERR_clear_error();
  return Error{fmt::format("{}: {}; {}", what, reason, remedy)};
}

}  // namespace larder::net
