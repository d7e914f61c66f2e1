#include "client/common/net/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::net {
namespace {

using Protocol = Endpoint::Protocol;

struct Scheme {
  std::string_view name;
  std::uint16_t dns_port;
};
// These are in the order of Protocol.
constexpr auto kSchemes = std::to_array<Scheme>({{"udp", 53}, {"tcp", 53}, {"tls", 853}, {"https", 443}});
constexpr std::uint16_t kValkeyPort = 6379;

const Scheme& scheme_of(Protocol protocol) noexcept { return kSchemes[static_cast<std::size_t>(protocol)]; }

std::optional<Protocol> protocol_named(std::string_view name) noexcept {
  const auto* const found = std::ranges::find(kSchemes, name, &Scheme::name);
  return found != kSchemes.end() ? std::optional(static_cast<Protocol>(found - kSchemes.begin())) : std::nullopt;
}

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
std::string take_tls_name(std::string_view& text, const Endpoint& endpoint, std::string_view quoted) {
  const std::size_t hash = text.find('#');
  if (hash == std::string_view::npos) return {};
  if (!endpoint.is_encrypted()) {
    throw Error(fmt::format("'{}' has a #NAME, which only TLS checks; start it with tls://", quoted));
  }
  const std::string name = dns::name_text(text_bytes(dns::parse_name(text.substr(hash + 1))));
  text = text.substr(0, hash);
  return name.substr(0, name.size() - 1);
}

// Removes "/PATH" from the end of `text`, and returns it, or the usual path if there is none.
std::string take_path(std::string_view& text) {
  std::string_view path = text.substr(std::min(text.find('/'), text.size()));
  text.remove_suffix(path.size());
  // Providers publish their URLs as templates (RFC 8484 section 3), whose variable is only for GET.
  if (constexpr std::string_view kVariable = "{?dns}"; path.ends_with(kVariable)) path.remove_suffix(kVariable.size());
  if (std::ranges::any_of(path, [](std::uint8_t letter) { return letter <= ' ' || letter > '~'; })) {
    throw Error("the path has a space or a letter beyond ASCII; write each such byte as %XX");
  }
  return std::string(path.empty() ? kDnsQueryPath : path);
}

Endpoint parse_listener(std::string_view text) {
  std::string_view rest = text;
  const std::optional<Protocol> protocol = protocol_named(take_scheme(rest, "udp"));
  if (!protocol || protocol == Protocol::tcp || (protocol == Protocol::udp && rest != text)) {
    throw Error(fmt::format("'{}' will not do; write ADDR for both UDP and TCP, tls://ADDR or https://ADDR", text));
  }
  if (protocol == Protocol::https) {
    if (const std::string path = take_path(rest); path != kDnsQueryPath && path != "/")
      throw Error(fmt::format("'{}' has another path than {}, which is the only one served", text, kDnsQueryPath));
  }
  return {.protocol = *protocol,
          .address = program::Address::parse(rest, scheme_of(*protocol).dns_port),
          .service = Endpoint::Service::listener};
}

Endpoint parse_dns_endpoint(std::string_view text) {
  std::string_view rest = text;
  const std::optional<Protocol> protocol = protocol_named(take_scheme(rest, "udp"));
  if (!protocol) {
    throw Error(fmt::format(
        "'{}' has an unknown protocol; write ADDR, tcp://ADDR, tls://ADDR#NAME or https://ADDR/PATH#NAME", text));
  }
  Endpoint endpoint{*protocol};
  endpoint.tls_name = take_tls_name(rest, endpoint, text);
  std::ranges::transform(endpoint.tls_name, endpoint.tls_name.begin(), dns::lower);
  if (protocol == Protocol::https) endpoint.path = take_path(rest);
  try {
    endpoint.address = program::Address::parse(rest, scheme_of(*protocol).dns_port);
  } catch (const Error& error) {
    if (!endpoint.is_encrypted()) throw;
    throw Error(fmt::format("{}; no name is looked up, so put the server's name last, after a #", error.what()));
  }
  if (endpoint.address.is_wildcard()) {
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
  endpoint.tls_name = take_tls_name(text, endpoint, text);
  // A URL for Redis often ends with the number of the default database.
  if (text.ends_with("/0")) text.remove_suffix(2);
  if (text.ends_with('/')) text.remove_suffix(1);
  endpoint.address = program::Address::parse(text, kValkeyPort);
  return endpoint;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text, Service service) {
  if (service == Service::listener) return parse_listener(text);
  return service == Service::dns ? parse_dns_endpoint(text) : parse_valkey_endpoint(text);
}

std::string Endpoint::text() const {
  const bool is_default = protocol == (service == Service::valkey ? Protocol::tcp : Protocol::udp);
  return (is_default ? "" : std::string(scheme_of(protocol).name) + "://") + (user.empty() ? "" : user + "@") +
         address.text() + path + (tls_name.empty() ? "" : "#" + tls_name);
}

}  // namespace larder::net
