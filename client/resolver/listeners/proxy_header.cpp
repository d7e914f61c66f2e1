#include "client/resolver/listeners/proxy_header.hpp"

#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

constexpr std::string_view kSignature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t kFixedBytes = 16;
// These are the version and the command.
constexpr std::uint8_t kLocal = 0x20;
constexpr std::uint8_t kProxy = 0x21;

enum class Family { unspecified, ipv4, ipv6, unix_socket };
constexpr unsigned kLastTransport = 2;

}  // namespace

ProxyHeader ProxyHeader::parse(Bytes input) noexcept {
  if (!kSignature.starts_with(as_text(input).substr(0, kSignature.size()))) return {Status::invalid};
  if (input.size() < kFixedBytes) return {Status::partial};
  const std::uint8_t command = input[12];
  const auto family = static_cast<Family>(input[13] >> 4);
  const std::size_t bytes = kFixedBytes + dns::read16(&input[14]);
  if ((command != kLocal && command != kProxy) || bytes > kMaxBytes) return {Status::invalid};
  if (command == kProxy && (family > Family::unix_socket || (input[13] & 15U) > kLastTransport))
    return {Status::invalid};
  if (input.size() < bytes) return {Status::partial};
  if (command == kLocal || (family != Family::ipv4 && family != Family::ipv6)) return {Status::whole, bytes};

  // The client's and the server's addresses come first, and then their ports.
  const std::size_t ip_bytes = family == Family::ipv4 ? 4 : 16;
  const std::size_t ports = kFixedBytes + 2 * ip_bytes;
  if (bytes < ports + 4) return {Status::invalid};
  return {Status::whole, bytes, Address::of(input.subspan(kFixedBytes, ip_bytes), dns::read16(&input[ports]))};
}

void reject_without_header(const Address& proxy, WorkerStatus& status) {
  status.count(Rejection::proxy_header);
  static bool has_logged = false;
  if (std::exchange(has_logged, true)) return;
  program::log("{} is in proxy_from and sent no valid PROXY header of version 2; it gets no reply without one",
               proxy.ip_text());
}

}  // namespace larder::resolver
