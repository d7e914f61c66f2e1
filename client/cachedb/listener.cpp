#include "client/cachedb/listener.hpp"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/address.hpp"

namespace larder::cachedb {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// Returns whether `where` names a file. A bare port or IP address is taken for an incomplete ADDR:PORT instead.
bool is_path(const std::string& where) {
  if (where.find('/') != std::string::npos) return true;
  return where.find(':') == std::string::npos && where.find_first_not_of("0123456789.") != std::string::npos &&
         where != "localhost";
}

Fd listen_on_loopback(const std::string& where) {
  const auto address = program::Address::parse(where);
  const bool loopback = address.is_v6() ? same_bytes(address.ip(), in6addr_loopback.s6_addr) : address.ip()[0] == 127;
  if (!loopback) {
    throw Error(
        fmt::format("cannot listen on '{}': any client may store answers, so use 127.0.0.1:{}, [::1]:{} or a path",
                    where, address.port(), address.port()));
  }
  return program::listen_tcp(address);
}

// Removes the socket file that a killed process left behind. Throws if anything else is at the path.
void remove_abandoned_socket(const std::string& path, const sockaddr_un& address) {
  struct stat status = {};
  if (::lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) {
    throw Error(fmt::format("cannot listen on '{}': it exists and is not a socket; choose another path", path));
  }
  const Fd probe(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno != ECONNREFUSED) {
    throw Error(fmt::format("cannot listen on '{}': it is in use; stop its program or choose another path", path));
  }
  ::unlink(path.c_str());
}

Fd listen_on_path(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw Error(fmt::format("cannot listen on '{}': a socket's path has at most {} bytes; choose a shorter one", path,
                            sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  remove_abandoned_socket(path, address);

  Fd socket(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  // The umask restricts the socket to our user and group from the moment that it is created.
  const mode_t usual_mask = ::umask(0117);
  const bool bound = socket && ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  ::umask(usual_mask);
  if (!bound || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw Error(fmt::format("cannot listen on '{}': {}; choose a path in a folder that this user can write", path,
                            errno_text()));
  }
  return socket;
}

}  // namespace

Listener::Listener(const std::string& where)
    : path_(is_path(where) ? where : ""), socket_(path_.empty() ? listen_on_loopback(where) : listen_on_path(where)) {}

Listener::~Listener() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

Fd Listener::accept() const noexcept {
  Fd client(::accept4(socket_.get(), nullptr, nullptr, kSocketFlags));
  if (client && path_.empty()) {
    const int on = 1;
    ::setsockopt(client.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  return client;
}

}  // namespace larder::cachedb
