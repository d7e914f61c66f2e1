#include "bench/workload/realistic_names.hpp"

#include <algorithm>
#include <charconv>

#include "bench/workload/labels.hpp"

namespace larder::bench::realistic {
namespace {

// Of the queries, 91% are for the types that aliases apply to, and 96% for those that can get NXDOMAIN.
constexpr double kAliasShare = 0.45 / 0.91;
constexpr double kMissingShare = 0.10 / 0.96;
constexpr double kSharingAliasShare = 0.41;
// So many neighbouring names hold about eight aliases that share. That leaves 92% of all targets with one alias.
constexpr std::uint64_t kNamesASharedTarget = 45;
constexpr double kLastingAliasShare = 0.4;
constexpr Seconds kLastingAliasFactor = 5;

// Popular names have shorter TTLs, which is why the shares by query differ from those by name.
constexpr NameNumber kPopularNames = 10'000;
constexpr std::array<Seconds, 8> kTtls = {20, 30, 60, 120, 300, 1800, 3600, 86400};
constexpr std::array<double, 7> kPopularTtlBounds = {0.25, 0.40, 0.81, 0.84, 0.90, 0.93, 0.98};
constexpr std::array<double, 7> kOtherTtlBounds = {0.03, 0.06, 0.164, 0.22, 0.587, 0.70, 0.889};
constexpr std::array<Seconds, 4> kShortTtls = {10, 10, 20, 3600};
constexpr Seconds kHour = 3600;

// A reverse name holds this many bits of its number, and one more that says whether it is asked only once.
constexpr int kReverseBits = 29;
constexpr std::uint64_t kReverseMask = (std::uint64_t{1} << kReverseBits) - 1;
constexpr std::uint64_t kFirstPublicOctet = 11;  // No address from 11.0.0.0 to 74.255.255.255 is private.
constexpr std::string_view kReverseZone = "\7in-addr\4arpa";

// Each value is the fractional part of a prime's square root, in 64 bits.
enum class Trait : std::uint64_t {
  fate = 0x6a09e667f3bcc909,
  chain = 0xbb67ae8584caa73b,
  sharing = 0x3c6ef372fe94f82b,
  alias_ttl = 0xa54ff53a5f1d36f1,
  ttl = 0x510e527fade682d1,
  count = 0x9b05688c2b3e6c1f,
  has_aaaa = 0x1f83d9abfb41bd6b,
  has_https = 0x5be0cd19137e2179,
};

// Returns a number in [0, 1). Multiples of an irrational number are spread more evenly than random ones, so even the
// few names that get most of the queries have each trait in about the right share.
double draw(NameNumber number, Trait trait) noexcept {
  return static_cast<double>((number + 1) * static_cast<std::uint64_t>(trait) >> 11) * 0x1p-53;
}

// Returns how many of the rising bounds lie at or below `value`.
template <std::size_t Count>
std::size_t bucket(double value, const std::array<double, Count>& bounds) noexcept {
  return std::ranges::upper_bound(bounds, value) - bounds.begin();
}

dns::Type first_type(const Host& host) noexcept {
  return is_fixed(host.shape) || host.role != Role::asked ? dns::Type::a : kind_of(host.number).types[0];
}

std::size_t chain_length(const Host& host) noexcept {
  if (is_fixed(host.shape)) return host.shape == Shape::two_aliases ? 2 : 0;
  if (kind_of(host.number).types[0] != dns::Type::a || draw(host.number, Trait::fate) >= kAliasShare) return 0;
  return 1 + bucket(draw(host.number, Trait::chain), std::array{0.70, 0.93, 0.98});
}

Host target_of(const Host& alias) noexcept {
  if (is_fixed(alias.shape) || draw(alias.number, Trait::sharing) >= kSharingAliasShare) {
    return {alias.shape, alias.number, Role::own_target};
  }
  return {alias.shape, alias.number - alias.number % kFirstOneTimeEntry % kNamesASharedTarget, Role::shared_target};
}

std::uint8_t* write_reverse_name(NameNumber number, std::uint8_t* out) noexcept {
  const std::uint64_t bits = (number & kReverseMask) | (number >= kFirstOneTimeEntry ? kReverseMask + 1 : 0);
  const std::uint64_t address = bits + (kFirstPublicOctet << 24);
  for (int shift = 0; shift < 32; shift += 8) {
    char* digits = reinterpret_cast<char*>(out + 1);
    *out = static_cast<std::uint8_t>(std::to_chars(digits, digits + 3, address >> shift & 255).ptr - digits);
    out += 1 + *out;
  }
  out = copy_bytes(out, text_bytes(kReverseZone));
  *out++ = 0;
  return out;
}

// Does the reverse of write_reverse_name(). For any other name, the result means nothing.
NameNumber reverse_number(Bytes name) noexcept {
  std::uint64_t address = 0;
  for (int shift = 0; shift < 32 && name[0] != 0; shift += 8, name = name.subspan(1 + name[0])) {
    const char* digits = reinterpret_cast<const char*>(&name[1]);
    std::uint64_t octet = 0;
    std::from_chars(digits, digits + name[0], octet);
    address |= octet << shift;
  }
  const std::uint64_t bits = address - (kFirstPublicOctet << 24);
  return (bits & kReverseMask) | (bits > kReverseMask ? kFirstOneTimeEntry : 0);
}

}  // namespace

std::optional<Host> Host::named(Shape shape, Bytes name) noexcept {
  const auto has_name = [&](const Host& host) { return dns::same_name(host.name().bytes(), name); };
  if (const auto number = spelled_number(name)) {
    for (std::optional host = Host{shape, *number}; host; host = host->next()) {
      if (has_name(*host)) return host;
    }
    if (const Host shared{shape, *number, Role::shared_target}; has_name(shared)) return shared;
  }
  const Host reverse{shape, reverse_number(name)};
  return has_name(reverse) ? std::optional(reverse) : std::nullopt;
}

WireName Host::name() const noexcept {
  WireName name;
  std::uint8_t* out = name.room.data();
  SplitMix letters = random(0);
  Labels labels(letters);
  if (first_type(*this) == dns::Type::ptr) {
    out = write_reverse_name(number, out);
  } else if (role == Role::asked) {
    out = write_top_label(letters, labels.write(number, letters, out));
  } else {
    // Aliases lead into the zones of a few providers. Each uses one TTL, so that its denials can share an SOA.
    SplitMix provider(std::uint64_t{ttl()} * 4 + letters.below(4));
    labels.domain_letters = kSerialLetters;
    out = labels.write(number, letters, out);
    *out++ = 8;
    out = write_letters(out, provider.next(), 8);
    out = write_top_label(provider, out);
  }
  name.size = out - name.room.data();
  return name;
}

std::optional<Host> Host::next() const noexcept {
  const auto hops = static_cast<std::size_t>(role);
  if (role >= Role::own_target || hops >= chain_length(*this)) return std::nullopt;
  return hops + 1 == chain_length(*this) ? target_of(*this) : Host{shape, number, static_cast<Role>(hops + 1)};
}

Seconds Host::alias_ttl() const noexcept {
  return target_of(*this).ttl() * (draw(number, Trait::alias_ttl) < kLastingAliasShare ? kLastingAliasFactor : 1);
}

bool Host::exists() const noexcept {
  if (is_fixed(shape)) return shape != Shape::denial;
  return role != Role::asked || first_type(*this) == dns::Type::ptr || draw(number, Trait::fate) < 1 - kMissingShare;
}

std::size_t Host::record_count(dns::Type type) const noexcept {
  if (!exists()) return 0;
  if (is_fixed(shape)) return type == dns::Type::a ? 2 : 0;
  const std::size_t count = 1 + bucket(draw(number, Trait::count), std::array{0.58, 0.89, 0.95, 0.98, 0.99});
  const dns::Type first = first_type(*this);
  if (type == first) return type == dns::Type::ptr ? 1 : type == dns::Type::a ? count : std::min<std::size_t>(count, 2);
  if (first != dns::Type::a) return 0;
  if (type == dns::Type::aaaa) return draw(number, Trait::has_aaaa) < 0.5 ? count : 0;
  return type == dns::Type::https && draw(number, Trait::has_https) < 0.25 ? 1 : 0;
}

Seconds Host::ttl() const noexcept {
  if (is_fixed(shape)) return kHour;
  const double value = draw(number, Trait::ttl);
  if (shape == Shape::realistic_short) return kShortTtls[static_cast<std::size_t>(value * kShortTtls.size())];
  const Seconds ttl = kTtls[bucket(value, number < kPopularNames ? kPopularTtlBounds : kOtherTtlBounds)];
  return shape == Shape::realistic_long ? ttl + kHour : ttl;
}

SplitMix Host::random(std::uint8_t use) const noexcept {
  return SplitMix(number | static_cast<std::uint64_t>(role) << 40 | std::uint64_t{use} << 48);
}

}  // namespace larder::bench::realistic
