#include "client/resolver/listeners/inherited_sockets.hpp"

#include <fcntl.h>

#include <charconv>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/service.hpp"

namespace larder::resolver {
namespace {

std::string_view variable(const char* name) noexcept {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Returns 0 if the variable holds no number.
int number_in(const char* name) noexcept {
  const std::string_view text = variable(name);
  int number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

bool has_store() noexcept { return number_in("FDSTORE") > 0; }

bool is_bound_to(const Fd& socket, const Address& address, int type) noexcept {
  Address bound;
  socklen_t size = Address::kCapacity;
  int its_type = 0;
  socklen_t type_size = sizeof its_type;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_TYPE, &its_type, &type_size) == 0 && its_type == type &&
         ::getsockname(socket.get(), bound.data(), &size) == 0 && size == address.size() &&
         std::memcmp(bound.data(), address.data(), size) == 0;
}

// IPv4 clients would come with IPv6 addresses, which no rule for their networks matches.
void check_only_ipv6(const Fd& socket, const Address& address) {
  int is_only = 0;
  socklen_t size = sizeof is_only;
  ::getsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &is_only, &size);
  if (is_only != 0) return;
  throw Error("the inherited socket for " + address.text() + " takes IPv4 too; set BindIPv6Only=ipv6-only in its unit");
}

}  // namespace

InheritedSockets InheritedSockets::from_service_manager() {
  InheritedSockets inherited;
  if (number_in("LISTEN_PID") != ::getpid()) return inherited;
  std::string_view names = variable("LISTEN_FDNAMES");
  for (int fd = STDERR_FILENO + 1; fd <= STDERR_FILENO + number_in("LISTEN_FDS"); ++fd) {
    const std::string_view name = names.substr(0, names.find(':'));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    if (::fcntl(fd, F_SETFL, O_NONBLOCK) != 0) break;
    inherited.add(std::string(name), Fd(fd));
  }
  return inherited;
}

std::vector<Fd> InheritedSockets::take_bound(const Address& address, int type) {
  const Address current = address.on_current_interface();
  std::vector<Fd> taken;
  for (auto& [name, socket] : sockets_) {
    if (!socket || !is_bound_to(socket, current, type)) continue;
    if (address.is_v6()) check_only_ipv6(socket, address);
    taken.push_back(std::move(socket));
  }
  return taken;
}

Fd InheritedSockets::take_named(const std::string& name) {
  const auto found = sockets_.find(name);
  return found != sockets_.end() ? std::move(found->second) : Fd();
}

void InheritedSockets::close_rest() {
  for (const auto& [name, socket] : std::exchange(sockets_, {})) {
    if (socket && has_store()) program::notify_service_manager("FDSTOREREMOVE=1\nFDNAME=" + name);
  }
}

void store_with_service_manager(const std::vector<NamedSocket>& sockets) {
  if (!has_store()) return;
  // With FDPOLL=0, systemd keeps a socket even if it reports an error. It ignores those that it holds already.
  for (const auto& [name, fd] : sockets) program::notify_service_manager("FDSTORE=1\nFDPOLL=0\nFDNAME=" + name, fd);
}

}  // namespace larder::resolver
