// A key is the name's labels, in lower case and from the root down, then the type, then the variant if there is one.
// A type starts with a byte of 0x40 or more, which no label does, so a name and a subtree are each one range of keys.
// Keys that start with a zero byte are not of this form; they are for entries that are not looked up by name.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "arena/entry.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

inline constexpr std::size_t kMaxTagBytes = 64;

// Which clients an answer is for, when the resolver uses client subnets.
enum class SubnetScope : std::uint8_t {
  no_subnet,  // It was fetched without a subnet, or with /0, and serves only such queries.
  everyone,   // It came with scope 0, so it serves every client.
  subnet,     // It serves any client within the variant's subnet.
  // The upstream's scope was longer than the subnet that was sent (a /24 for a /16, say), so it serves only clients
  // that send that very subnet.
  exact_subnet,
  scope_list,  // This marks no answer, but the name's ScopeList.
};

// What tells apart the answers that are stored for one name and type.
struct Variant {
  bool checking_disabled = false;
  std::string_view tag;  // It has at most kMaxTagBytes.
  SubnetScope subnet_scope = SubnetScope::no_subnet;
  Subnet subnet;  // Only the scopes `subnet` and `exact_subnet` have one.
  // It was fetched without DO, for handles that pass each client's DO bit on, and serves only their queries without DO.
  bool without_do = false;

  [[nodiscard]] Variant with(SubnetScope new_scope, const Subnet& new_subnet = {}) const noexcept {
    return {checking_disabled, tag, new_scope, new_subnet, without_do};
  }

  // Returns the scope length for a reply's subnet option. An exact subnet gets the longest, so that a cache further
  // down does not give its answer to every client within it.
  [[nodiscard]] std::uint8_t scope() const noexcept {
    if (subnet_scope == SubnetScope::exact_subnet) return static_cast<std::uint8_t>(subnet.max_length());
    return subnet_scope == SubnetScope::subnet ? subnet.length : 0;
  }
};

class Key {
 public:
  Key() = default;
  Key(const Query& query, const Variant& variant) noexcept { assign(query, variant); }
  // Makes the key that has no variant. Requires a valid name in wire form.
  Key(Bytes name, Type type) noexcept;
  void assign(const Query& query, const Variant& variant) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<std::uint8_t, 416> bytes_;
};

struct KeyParts {
  std::string name;  // The name is in wire form.
  Type type{};
  Variant variant;  // Its tag points into the key.
};

// Returns nothing if the key is not of the form above.
[[nodiscard]] std::optional<KeyParts> parse_key(Bytes key);

// name_range() holds the keys of every type and variant of a name. subtree_range() also holds those of all names below
// it.
[[nodiscard]] arena::KeyRange name_range(Bytes name);
[[nodiscard]] arena::KeyRange subtree_range(Bytes name);

// The entries that larder-cachedb keeps for Unbound have keys that start with a zero byte and this one. No name's range
// holds them, so a purge by name has to cover their range too.
inline constexpr char kUnboundKind = 1;
[[nodiscard]] inline arena::KeyRange unbound_range() { return {{'\0', kUnboundKind}, {'\0', kUnboundKind + 1}}; }

}  // namespace larder::dns
