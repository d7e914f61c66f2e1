#include "client/cli/commands/unbound_control.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

// Unbound reads its whole cache for each zone, so for more zones than this it flushes everything once.
constexpr std::size_t kMaxFlushedZones = 32;
constexpr timeval kUnboundTimeout{.tv_sec = 30};

Fd connect_to_unbound(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path) throw Error(excerpt(path) + " is too long for the path of a socket");
  path.copy(address.sun_path, path.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &kUnboundTimeout, sizeof kUnboundTimeout);
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return socket;
  const int code = errno;
  throw Error(fmt::format("cannot reach Unbound at '{}': {}; {}", path, errno_text(code),
                          code == EACCES ? "run this as root" : "give the path in its `control-interface` setting"));
}

// Unbound takes one command on each connection, and closes it after the reply.
void run_unbound_command(const std::string& path, const std::string& command) {
  const Fd socket = connect_to_unbound(path);
  const std::string request = "UBCT1 " + command + '\n';
  std::array<char, 256> buffer{};
  ssize_t size = send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  if (size >= 0) size = recv(socket.get(), buffer.data(), buffer.size(), MSG_WAITALL);
  if (size < 0 && errno == EAGAIN)
    throw Error(fmt::format("Unbound at '{}' did not answer within {} s", path, kUnboundTimeout.tv_sec));
  if (size < 0) throw os_error("lost the connection to Unbound at '" + path + "'");
  const std::string_view reply = trim({buffer.data(), static_cast<std::size_t>(size)});
  if (!reply.starts_with("ok"))
    throw Error(
        fmt::format("'{}' answered `{}` with {}; is it Unbound's control socket?", path, command, excerpt(reply)));
}

}  // namespace

void flush_unbound(const std::string& socket_path, std::span<const purge::Target> targets) {
  const purge::Target everything;
  if (targets.size() > kMaxFlushedZones) targets = {&everything, 1};
  // Unbound's command for a single name covers only some types.
  for (const purge::Target& target : targets)
    run_unbound_command(socket_path, "flush_zone " + dns::name_text(text_bytes(target.name)));
  // Unbound would still deny a name below one that it has cached as NXDOMAIN (RFC 8020).
  run_unbound_command(socket_path, "flush_negative");
}

}  // namespace larder::cli
