#include "client/common/fleet/format.hpp"

#include <fmt/core.h>

#include <chrono>

#include "arena/support/base/hash.hpp"
#include "client/lib/dns/reply.hpp"

namespace larder::fleet {
namespace {

constexpr std::string_view kKeyPrefix = "larder:1:";
constexpr std::size_t kSlotTagBytes = 6;
constexpr std::uint8_t kValueVersion = 1;
constexpr std::size_t kValueHeaderBytes = 1 + sizeof(UnixMilliseconds) + sizeof(PurgeVersion);

}  // namespace

UnixMilliseconds unix_now() noexcept {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string labels_of(const dns::Query& query) {
  return std::string(as_text(dns::Key(query, {}).bytes().first(query.name_bytes - 1)));
}

std::string valkey_key(const dns::Query& query, const dns::Variant& variant) {
  const dns::Key key(query, variant);
  const std::uint64_t hash = hash_bytes(key.bytes().first(query.name_bytes - 1), 0);
  return fmt::format("{}{{{:04x}}}{}", kKeyPrefix, hash & 0xffff, as_text(key.bytes()));
}

Bytes arena_key(std::string_view valkey_key) noexcept {
  return text_bytes(valkey_key.substr(std::min(valkey_key.size(), kKeyPrefix.size() + kSlotTagBytes)));
}

std::string key_pattern(std::string_view labels) {
  std::string pattern = std::string(kKeyPrefix) + "{????}";
  for (const char byte : labels) pattern.append(1, '\\').append(1, byte);
  return pattern + '*';
}

std::optional<Value> Value::parse(Bytes bytes) noexcept {
  if (bytes.size() <= kValueHeaderBytes || bytes[0] != kValueVersion) return std::nullopt;
  return Value{load_unaligned<UnixMilliseconds>(&bytes[1]), load_unaligned<PurgeVersion>(&bytes[1 + sizeof expires_at]),
               bytes.subspan(kValueHeaderBytes)};
}

std::string Value::encode() const {
  std::string bytes(1, kValueVersion);
  return bytes.append(as_text(object_bytes(expires_at)))
      .append(as_text(object_bytes(purge_version)))
      .append(as_text(answer));
}

Seconds Value::seconds_left(UnixMilliseconds now) const noexcept {
  if (expires_at <= now) return 0;
  return static_cast<Seconds>(std::min<UnixMilliseconds>((expires_at - now) / 1000, dns::kMaxTtl));
}

std::size_t Value::write_response(const dns::Query& query, const dns::Variant& variant, UnixMilliseconds now,
                                  MutableBytes out) const noexcept {
  // The arena's clock differs between hosts. Only the answer's age matters here, so any base time will do.
  std::optional<dns::Answer> parsed = dns::Answer::parse(answer, kLastTime);
  if (!parsed || (query.dnssec_ok && parsed->dnssec_level != dns::DnssecLevel::dnssec)) return 0;
  parsed->expires_at = kBootTime + std::min(seconds_left(now), parsed->ttl);
  return dns::write_reply(query, *parsed, kBootTime, {.transport = dns::Transport::tcp, .scope = variant.scope()}, out);
}

}  // namespace larder::fleet
