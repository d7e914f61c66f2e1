// Fuzzes the resolver's own parsers of a client's bytes: the PROXY header, cookies, and the walk over a message's
// records, which also gets upstreams' responses.
#include "client/resolver/listeners/proxy_header.hpp"
#include "client/resolver/message_records.hpp"
#include "client/resolver/worker/cookies.hpp"
#include "fuzz/fuzz.hpp"

namespace larder::resolver {
namespace {

using fuzz::insist;

// Returns what follows the header.
Bytes check_proxy_header(Bytes input) {
  const ProxyHeader header = ProxyHeader::parse(input);
  if (header.status == ProxyHeader::Status::partial) insist(input.size() < ProxyHeader::kMaxBytes, "waiting ends");
  if (header.status != ProxyHeader::Status::whole) return input;
  insist(header.bytes <= input.size(), "a header lies within its input");
  const std::vector<std::uint8_t> alone(input.data(), input.data() + header.bytes);
  insist(ProxyHeader::parse(alone).client == header.client, "what follows a header does not change it");
  insist(ProxyHeader::parse(input.first(input.back() % header.bytes)).status == ProxyHeader::Status::partial,
         "a part of a header is awaited");
  return input.subspan(header.bytes);
}

void check_cookie(Bytes query) {
  static const Cookies cookies({CookieSecret{1}});
  const Address client = Address::parse("192.0.2.1:53");
  const Cookies::Checked checked = cookies.check(query, client, 1'000'000);
  if (!checked.reply) return;
  std::array<std::uint8_t, dns::kClassicUdpBytes> next{};
  dns::write16(&next[10], 1);
  const std::size_t size = dns::write_opt(&next[dns::kHeaderBytes], 512, {}, false, 0) - next.data();
  const Bytes with_cookie(next.data(), add_cookie(next, size, *checked.reply, next.size()));
  insist(cookies.check(with_cookie, client, 1'000'001).state == Cookies::Checked::State::valid,
         "the cookie in a reply is valid");
}

void check_edits(Bytes message) {
  std::vector<std::uint8_t> buffer(message.begin(), message.end());
  const Seconds least = least_ttl(message);
  reduce_ttls(buffer, 10);
  insist(least_ttl(buffer) == least - std::min<Seconds>(least, 10), "every TTL is reduced");
  buffer.resize(message.size() + kOptionHeaderBytes + kReplyBlockBytes);
  const std::size_t size = pad(buffer, message.size(), kReplyBlockBytes);
  if (size == message.size()) return;
  insist(size % kReplyBlockBytes == 0, "padding fills a block");
  insist(find_opt(Bytes(buffer).first(size)).value().end == size, "padding is part of the OPT record");
}

void check_client_bytes(Bytes input) {
  const Bytes message = check_proxy_header(input);
  check_cookie(message);
  check_edits(message);
}

}  // namespace
}  // namespace larder::resolver

LARDER_FUZZ_TARGET(larder::resolver::check_client_bytes)
