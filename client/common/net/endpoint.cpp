#include "client/common/net/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::net {
namespace {

using Protocol = Endpoint::Protocol;

constexpr std::uint16_t kDnsPort = 53;
constexpr std::uint16_t kDnsOverTlsPort = 853;
constexpr std::uint16_t kValkeyPort = 6379;

// Removes "SCHEME://" from the front of `text`, and returns the scheme in lower case, or else `fallback`.
std::string take_scheme(std::string_view& text, const char* fallback) {
  const std::size_t end = text.find("://");
  if (end == std::string_view::npos) return fallback;
  std::string scheme(text.substr(0, end));
  std::ranges::transform(scheme, scheme.begin(), dns::lower);
  text.remove_prefix(end + 3);
  return scheme;
}

// Removes "#NAME" from the end of `text`, and returns the name without a final dot. An error quotes `quoted`.
std::string take_tls_name(std::string_view& text, Protocol protocol, std::string_view quoted) {
  const std::size_t hash = text.find('#');
  if (hash == std::string_view::npos) return {};
  if (protocol != Protocol::tls) {
    throw Error(fmt::format("'{}' has a #NAME, which only TLS checks; start it with tls://", quoted));
  }
  const std::string name = dns::name_text(text_bytes(dns::parse_name(text.substr(hash + 1))));
  text = text.substr(0, hash);
  return name.substr(0, name.size() - 1);
}

Endpoint parse_dns_endpoint(std::string_view text) {
  std::string_view rest = text;
  const std::string scheme = take_scheme(rest, "udp");
  if (scheme != "udp" && scheme != "tcp" && scheme != "tls") {
    throw Error(fmt::format("'{}' has an unknown protocol; write ADDR, tcp://ADDR or tls://ADDR#NAME", text));
  }
  Endpoint endpoint{scheme == "tls" ? Protocol::tls : scheme == "tcp" ? Protocol::tcp : Protocol::udp};
  endpoint.tls_name = take_tls_name(rest, endpoint.protocol, text);
  std::ranges::transform(endpoint.tls_name, endpoint.tls_name.begin(), dns::lower);
  endpoint.address = program::Address::parse(rest, scheme == "tls" ? kDnsOverTlsPort : kDnsPort);
  if (std::ranges::all_of(endpoint.address.ip(), [](std::uint8_t byte) { return byte == 0; })) {
    throw Error(fmt::format("'{}' is no server's address; give one like 192.0.2.53 or [2001:db8::53]:5353", text));
  }
  return endpoint;
}

Endpoint parse_valkey_endpoint(std::string_view text) {
  const std::string scheme = take_scheme(text, "tcp");
  const bool is_tls = scheme == "tls" || scheme == "rediss" || scheme == "valkeys";
  if (!is_tls && scheme != "tcp" && scheme != "redis" && scheme != "valkey") {
    throw Error("Valkey's address has an unknown protocol; write ADDR:PORT or tls://ADDR:PORT#NAME");
  }
  Endpoint endpoint{.protocol = is_tls ? Protocol::tls : Protocol::tcp, .service = Endpoint::Service::valkey};
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    endpoint.user = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  if (endpoint.user.find(':') != std::string::npos) {
    throw Error("others could read a password in the address; use --valkey-password-file or $LARDER_VALKEY_PASSWORD");
  }
  endpoint.tls_name = take_tls_name(text, endpoint.protocol, text);
  // A URL for Redis often ends with the number of the default database.
  if (text.ends_with("/0")) text.remove_suffix(2);
  if (text.ends_with('/')) text.remove_suffix(1);
  endpoint.address = program::Address::parse(text, kValkeyPort);
  return endpoint;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text, Service service) {
  return service == Service::dns ? parse_dns_endpoint(text) : parse_valkey_endpoint(text);
}

std::string Endpoint::text() const {
  const bool shows_tcp = protocol == Protocol::tcp && service == Service::dns;
  const char* scheme = protocol == Protocol::tls ? "tls://" : shows_tcp ? "tcp://" : "";
  return scheme + (user.empty() ? "" : user + "@") + address.text() + (tls_name.empty() ? "" : "#" + tls_name);
}

}  // namespace larder::net
