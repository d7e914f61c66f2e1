#include "client/common/valkey/config.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::fleet {
namespace {

constexpr std::uint16_t kValkeyPort = 6379;
constexpr std::size_t kMaxPasswordBytes = 4 * kKiB;
constexpr const char* kPasswordVariable = "LARDER_VALKEY_PASSWORD";

bool scheme_means_tls(std::string scheme) {
  std::ranges::transform(scheme, scheme.begin(), dns::lower);
  if (scheme == "tls" || scheme == "rediss" || scheme == "valkeys") return true;
  if (scheme == "tcp" || scheme == "redis" || scheme == "valkey") return false;
  throw Error("Valkey's address has an unknown protocol; write ADDR:PORT or tls://ADDR:PORT#NAME");
}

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

Server Server::parse(std::string_view text) {
  Server server;
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    server.tls = scheme_means_tls(std::string(text.substr(0, end)));
    text.remove_prefix(end + 3);
  }
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    server.user = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  if (server.user.find(':') != std::string::npos) {
    throw Error(fmt::format("others could read a password in the address; use --valkey-password-file or ${}",
                            kPasswordVariable));
  }
  if (const std::size_t hash = text.find('#'); hash != std::string_view::npos) {
    if (!server.tls) throw Error(fmt::format("'{}' has a #NAME, which only TLS checks; start it with tls://", text));
    server.tls_name = dns::name_text(text_bytes(dns::parse_name(text.substr(hash + 1))));
    server.tls_name.pop_back();
    text = text.substr(0, hash);
  }
  if (text.ends_with("/0")) text.remove_suffix(2);
  if (text.ends_with('/')) text.remove_suffix(1);
  server.address = Address::parse(text, kValkeyPort);
  return server;
}

std::string Server::text() const {
  return (tls ? "tls://" : "") + (user.empty() ? "" : user + "@") + address.text() +
         (tls_name.empty() ? "" : "#" + tls_name);
}

ValkeyConfig::ValkeyConfig(Settings from) : settings(std::move(from)), password(read_password(settings.password_file)) {
  for (const Server& server : settings.servers) {
    if (server.user != first().user || server.tls != first().tls || server.tls_name != first().tls_name) {
      throw Error(fmt::format("'{}' and '{}' differ in more than the address; give every node the same user and TLS",
                              first().address.text(), server.address.text()));
    }
  }
  // The user is never quoted: redis-cli takes that part of an address for a password.
  if (!first().user.empty() && password.empty()) {
    throw Error(
        fmt::format("Valkey's user has no password; give --valkey-password-file, or set ${}", kPasswordVariable));
  }
  if (first().tls) {
    tls.emplace(settings.ca_file);
    if (!settings.cert_file.empty()) tls->present(settings.cert_file);
  } else if (!settings.ca_file.empty() || !settings.cert_file.empty()) {
    throw Error(fmt::format("certificates are given, but Valkey's address has no TLS; write tls://{}", first().text()));
  }
}

}  // namespace larder::fleet
