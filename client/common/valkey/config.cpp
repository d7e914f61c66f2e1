#include "client/common/valkey/config.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "arena/support/base/error.hpp"
#include "arena/support/base/text_file.hpp"

namespace larder::valkey {
namespace {

constexpr std::size_t kMaxPasswordBytes = 4 * kKiB;
constexpr const char* kPasswordVariable = "LARDER_VALKEY_PASSWORD";

std::string read_password(const std::string& path) {
  if (path.empty()) {
    const char* password = std::getenv(kPasswordVariable);
    return password != nullptr ? password : "";
  }
  std::string text;
  try {
    text = read_text_file(path, kMaxPasswordBytes);
  } catch (const Error& error) {
    throw Error(fmt::format("{}, or name another file for Valkey's password", error.what()));
  }
  text.erase(text.find_last_not_of('\n') + 1);
  if (text.empty() || text.find('\n') != std::string::npos) {
    throw Error(fmt::format("'{}' must hold Valkey's password and nothing else, on one line of UTF-8", path));
  }
  return text;
}

}  // namespace

Config::Config(Settings from) : settings(std::move(from)), password(read_password(settings.password_file)) {
  for (const net::Endpoint& server : settings.servers) {
    if (server.user != first().user || server.protocol != first().protocol || server.tls_name != first().tls_name) {
      throw Error(fmt::format("'{}' and '{}' differ in more than the address; give every node the same user and TLS",
                              first().address.text(), server.address.text()));
    }
  }
  // The error does not quote the user, because redis-cli's users put a password in that part of an address.
  if (!first().user.empty() && password.empty()) {
    throw Error(
        fmt::format("Valkey's user has no password; give --valkey-password-file, or set ${}", kPasswordVariable));
  }
  if (first().protocol == net::Endpoint::Protocol::tls) {
    tls.emplace(settings.ca_file);
    if (!settings.cert_file.empty()) tls->present(settings.cert_file);
  } else if (!settings.ca_file.empty() || !settings.cert_file.empty()) {
    throw Error(fmt::format("certificates are given, but Valkey's address has no TLS; write tls://{}", first().text()));
  }
}

}  // namespace larder::valkey
