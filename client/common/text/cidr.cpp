#include "client/common/text/cidr.hpp"

#include <arpa/inet.h>

#include <charconv>

namespace larder::text {

std::optional<std::string> parse_ip(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::string ip(is_v6 ? 16 : 4, '\0');
  if (::inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), ip.data()) != 1) return std::nullopt;
  return ip;
}

std::optional<std::string> parse_scoped_ip(std::string_view text) {
  return parse_ip(text.find(':') != std::string_view::npos ? text.substr(0, text.find('%')) : text);
}

std::optional<dns::Subnet> parse_cidr(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<std::string> ip = parse_scoped_ip(text.substr(0, slash));
  if (!ip) return std::nullopt;
  std::size_t length = ip->size() * 8;
  if (slash != std::string_view::npos) {
    const auto [end, error] = std::from_chars(text.begin() + slash + 1, text.end(), length);
    if (error != std::errc{} || end != text.end() || length > ip->size() * 8) return std::nullopt;
  }
  return dns::Subnet::of(text_bytes(*ip), static_cast<unsigned>(length));
}

}  // namespace larder::text
