#include "client/lib/dns/key.hpp"

#include <algorithm>

namespace larder::dns {
namespace {

// A type below kWideType - kFirstType takes one byte. No type starts with 0xff, so that byte can end every range.
constexpr std::uint8_t kFirstType = 0x40;
constexpr std::uint8_t kWideType = 0xfe;

// These are the bits of the variant's first byte, which is left out if it is 0. Any subnet follows, and then the tag.
constexpr std::uint8_t kCheckingDisabledBit = 1;
constexpr std::uint8_t kHasTagBit = 2;
constexpr unsigned kSubnetScopeShift = 2;
constexpr std::uint8_t kWithoutDoBit = 0x20;

bool has_subnet(SubnetScope subnet_scope) noexcept {
  return subnet_scope == SubnetScope::subnet || subnet_scope == SubnetScope::exact_subnet;
}

// Copies 16 bytes at a time, so it may read and write up to 15 bytes more than `size`.
void copy_in_lower_case(std::uint8_t* to, const std::uint8_t* from, std::size_t size) noexcept {
  using Vector [[gnu::vector_size(16)]] = std::uint8_t;
  using Signed [[gnu::vector_size(16)]] = std::int8_t;
  const auto copy = [&](std::size_t done) {
    const auto bytes = load_unaligned<Vector>(from + done);
    // This moves Z to the top of the signed range, so that one comparison finds the upper-case letters.
    const auto is_upper = reinterpret_cast<Vector>(reinterpret_cast<Signed>(bytes + (127 - 'Z')) > 127 - 26);
    store_unaligned(to + done, bytes | (is_upper & 0x20));
  };
  copy(0);
  for (std::size_t done = sizeof(Vector); done < size; done += sizeof(Vector)) [[unlikely]] copy(done);
}

std::uint8_t* write_type(std::uint8_t* to, Type type) noexcept {
  const auto number = static_cast<std::size_t>(type);
  *to++ = static_cast<std::uint8_t>(std::min<std::size_t>(kFirstType + number, kWideType));
  return kFirstType + number >= kWideType ? write16(to, number) : to;
}

std::uint8_t* write_variant(std::uint8_t* to, const Variant& variant) noexcept {
  const auto first = static_cast<std::uint8_t>(
      (variant.checking_disabled ? kCheckingDisabledBit : 0) | (variant.tag.empty() ? 0 : kHasTagBit) |
      (variant.without_do ? kWithoutDoBit : 0) | static_cast<unsigned>(variant.subnet_scope) << kSubnetScopeShift);
  if (first == 0) return to;
  *to++ = first;
  if (has_subnet(variant.subnet_scope)) to = variant.subnet.write(to);
  return copy_bytes(to, text_bytes(variant.tag.substr(0, kMaxTagBytes)));
}

std::optional<Variant> parse_variant(Bytes rest) noexcept {
  if (rest.empty()) return Variant{};
  const std::uint8_t first = rest[0];
  rest = rest.subspan(1);
  // A bit that this version does not know makes the scope too large.
  Variant variant{.checking_disabled = (first & kCheckingDisabledBit) != 0,
                  .subnet_scope = static_cast<SubnetScope>((first & ~kWithoutDoBit) >> kSubnetScopeShift),
                  .without_do = (first & kWithoutDoBit) != 0};
  if (first == 0 || variant.subnet_scope > SubnetScope::scope_list) return std::nullopt;
  if (has_subnet(variant.subnet_scope)) {
    const std::optional<Subnet> subnet = Subnet::take(rest);
    if (!subnet) return std::nullopt;
    variant.subnet = *subnet;
  }
  if (rest.empty() == ((first & kHasTagBit) != 0) || rest.size() > kMaxTagBytes) return std::nullopt;
  variant.tag = as_text(rest);
  return variant;
}

std::string labels_from_root(Bytes name) {
  const Key key(name, Type::a);
  return std::string(as_text(key.bytes().first(name.size() - 1)));
}

}  // namespace

void Key::assign(const Query& query, const Variant& variant) noexcept {
  std::uint8_t* to = bytes_.data();
  for (std::size_t label = query.label_count; label != 0; --label) {
    const std::uint8_t* const from = &query.question[query.label_starts[label - 1]];
    const std::size_t size = *from + std::size_t{1};
    copy_in_lower_case(to, from, size);
    to += size;
  }
  size_ = write_variant(write_type(to, query.type), variant) - bytes_.data();
}

Key::Key(Bytes name, Type type) noexcept {
  std::uint8_t* const labels_end = bytes_.data() + name.size() - 1;
  for (std::size_t at = 0; name[at] != 0; at += 1U + name[at]) {
    const Bytes label = name.subspan(at, 1U + name[at]);
    copy_in_chunks(labels_end - at - label.size(), label);
  }
  copy_in_lower_case(bytes_.data(), bytes_.data(), name.size() - 1);
  size_ = write_type(labels_end, type) - bytes_.data();
}

std::optional<KeyParts> parse_key(Bytes key) {
  KeyParts parts{std::string(1, '\0')};
  while (!key.empty() && key[0] < kFirstType) {
    const std::size_t size = key[0] + 1U;
    if (size == 1 || size > key.size() || parts.name.size() + size > kMaxNameBytes) return std::nullopt;
    parts.name.insert(0, as_text(key.first(size)));
    key = key.subspan(size);
  }
  const std::size_t type_bytes = !key.empty() && key[0] == kWideType ? 3 : 1;
  if (key.size() < type_bytes || key[0] > kWideType) return std::nullopt;
  parts.type = static_cast<Type>(type_bytes == 3 ? read16(&key[1]) : key[0] - kFirstType);
  const std::optional<Variant> variant = parse_variant(key.subspan(type_bytes));
  if (!variant) return std::nullopt;
  parts.variant = *variant;
  return parts;
}

arena::KeyRange name_range(Bytes name) {
  const std::string labels = labels_from_root(name);
  return {labels + static_cast<char>(kFirstType), labels + '\xff'};
}

arena::KeyRange subtree_range(Bytes name) {
  const std::string labels = labels_from_root(name);
  return {labels, labels + '\xff'};
}

}  // namespace larder::dns
