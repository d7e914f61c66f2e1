#include "arena/support/daemon/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "arena/support/base/error.hpp"

namespace larder::program {
namespace {

struct HostAndPort {
  std::string host;
  std::optional<std::string_view> port;
};

HostAndPort split_address(std::string_view text) {
  if (const std::size_t close = text.find(']'); text.starts_with('[') && close != std::string_view::npos) {
    const std::string host(text.substr(1, close - 1));
    if (close + 1 == text.size()) return {host, std::nullopt};
    if (text[close + 1] == ':') return {host, text.substr(close + 2)};
  }
  if (std::ranges::count(text, ':') != 1) return {std::string(text), std::nullopt};
  const std::size_t colon = text.find(':');
  return {colon == 0 ? "0.0.0.0" : std::string(text.substr(0, colon)), text.substr(colon + 1)};
}

}  // namespace

Address Address::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  auto [host, port_text] = split_address(text);
  if (host == "localhost") host = "127.0.0.1";

  Address address;
  if (inet_pton(AF_INET, host.c_str(), &address.storage_.v4.sin_addr) == 1) {
    address.storage_.v4.sin_family = AF_INET;
  } else if (!address.parse_v6(host)) {
    throw Error(fmt::format("'{}' is not an IP address; write it like 127.0.0.1:5353 or [::1]:5353", text));
  }

  std::uint16_t port = default_port.value_or(0);
  if (port_text) {
    const auto [end, error] = std::from_chars(port_text->begin(), port_text->end(), port);
    if (error != std::errc{} || end != port_text->end() || port == 0) {
      throw Error(fmt::format("'{}' has a bad port; it must be from 1 to 65535", text));
    }
  } else if (!default_port) {
    throw Error(fmt::format("'{}' has no port; write it like 127.0.0.1:5353 or [::1]:5353", text));
  }
  address.storage_.v4.sin_port = htons(port);
  return address;
}

bool Address::parse_v6(const std::string& host) {
  sockaddr_in6& v6 = storage_.v6;
  const std::size_t percent = host.find('%');
  v6.sin6_family = AF_INET6;
  if (inet_pton(AF_INET6, host.substr(0, percent).c_str(), &v6.sin6_addr) != 1) return false;
  if (percent == std::string::npos) return true;

  const std::string_view scope = std::string_view(host).substr(percent + 1);
  const auto [end, error] = std::from_chars(scope.begin(), scope.end(), v6.sin6_scope_id);
  if (error == std::errc{} && end == scope.end()) return true;
  const auto is_forbidden = [](unsigned char letter) { return letter <= ' ' || letter == '/' || letter == '%'; };
  if (scope.empty() || scope.size() >= interface_.size() || std::ranges::any_of(scope, is_forbidden)) return false;
  std::ranges::copy(scope, interface_.begin());
  v6.sin6_scope_id = if_nametoindex(interface_.data());
  return IN6_IS_ADDR_LINKLOCAL(&v6.sin6_addr);
}

Address Address::on_current_interface() const {
  Address current = *this;
  if (interface_[0] == 0) return current;
  current.storage_.v6.sin6_scope_id = if_nametoindex(interface_.data());
  if (current.storage_.v6.sin6_scope_id == 0) throw os_error(fmt::format("interface {}", interface_.data()));
  return current;
}

std::string Address::scope_text() const {
  if (interface_[0] != 0) return fmt::format("%{}", interface_.data());
  return is_v6() && storage_.v6.sin6_scope_id != 0 ? fmt::format("%{}", storage_.v6.sin6_scope_id) : "";
}

std::string Address::ip_text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family(), ip().data(), text.data(), text.size());
  return text.data();
}

std::string Address::text() const {
  return is_v6() ? fmt::format("[{}{}]:{}", ip_text(), scope_text(), port()) : fmt::format("{}:{}", ip_text(), port());
}

Fd listen_tcp(const Address& given) {
  const Address address = given.on_current_interface();
  Fd fd(socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  // The address may come later, as a VPN's does. This option covers IPv6 too.
  if (fd) setsockopt(fd.get(), IPPROTO_IP, IP_FREEBIND, &on, sizeof on);
  if (fd && setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      bind(fd.get(), address.data(), address.size()) == 0 && listen(fd.get(), SOMAXCONN) == 0) {
    return fd;
  }
  const int code = errno;
  const char* remedy = code == EADDRINUSE ? "stop what uses it, or choose another port"
                       : code == EACCES   ? "run as root, or choose a port above 1023"
                                          : "choose an address of this host";
  throw Error(fmt::format("cannot listen on {}: {}; {}", address.text(), errno_text(code), remedy));
}

}  // namespace larder::program
