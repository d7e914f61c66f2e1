#include "client/common/valkey/config.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "arena/support/base/error.hpp"

namespace larder::fleet {
namespace {

constexpr std::size_t kMaxPasswordBytes = 4 * kKiB;
constexpr const char* kPasswordVariable = "LARDER_VALKEY_PASSWORD";

std::string read_password(const std::string& path) {
  if (path.empty()) {
    const char* password = std::getenv(kPasswordVariable);
    return password != nullptr ? password : "";
  }
  std::string text = read_small_file(path, kMaxPasswordBytes);
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; text.starts_with(kMark)) text.erase(0, kMark.size());
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.empty() || text.find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
    throw Error(fmt::format("'{}' must hold Valkey's password and nothing else, on one line of UTF-8", path));
  }
  return text;
}

}  // namespace

std::string read_small_file(const std::string& path, std::size_t max_bytes) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4 * kKiB> chunk;
  ssize_t size = -1;
  while (file && (size = ::read(file.get(), chunk.data(), chunk.size())) > 0) {
    text.append(chunk.data(), size);
    if (text.size() > max_bytes) throw Error(fmt::format("'{}' has over {} bytes; name another file", path, max_bytes));
  }
  if (size < 0) {
    throw Error(
        fmt::format("cannot read '{}': {}; name a file that user {} may read", path, errno_text(), ::geteuid()));
  }
  return text;
}

ValkeyConfig::ValkeyConfig(Settings from) : settings(std::move(from)), password(read_password(settings.password_file)) {
  for (const Server& server : settings.servers) {
    if (server.user != first().user || server.protocol != first().protocol || server.tls_name != first().tls_name) {
      throw Error(fmt::format("'{}' and '{}' differ in more than the address; give every node the same user and TLS",
                              first().address.text(), server.address.text()));
    }
  }
  // The user is never quoted: redis-cli takes that part of an address for a password.
  if (!first().user.empty() && password.empty()) {
    throw Error(
        fmt::format("Valkey's user has no password; give --valkey-password-file, or set ${}", kPasswordVariable));
  }
  if (first().protocol == Server::Protocol::tls) {
    tls.emplace(settings.ca_file);
    if (!settings.cert_file.empty()) tls->present(settings.cert_file);
  } else if (!settings.ca_file.empty() || !settings.cert_file.empty()) {
    throw Error(fmt::format("certificates are given, but Valkey's address has no TLS; write tls://{}", first().text()));
  }
}

}  // namespace larder::fleet
