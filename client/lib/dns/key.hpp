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

// Which clients of a resolver that uses client subnets an entry is for.
enum class SubnetScope : std::uint8_t {
  no_subnet,     // It was fetched without a subnet, or with /0, and serves only such queries.
  everyone,      // It came with scope 0.
  subnet,        // Any query from within `subnet`.
  exact_subnet,  // Its scope was longer than the subnet that was sent, so it serves that very source alone.
  scope_list,    // No answer: the list of the scope lengths in use.
};

// What sets apart the entries of one name and type.
struct Variant {
  bool checking_disabled = false;
  std::string_view tag;  // At most kMaxTagBytes.
  SubnetScope subnet_scope = SubnetScope::no_subnet;
  Subnet subnet;  // For `subnet` and `exact_subnet`.

  // For a reply's subnet option. A cache further down must not give an exact subnet's answer to all within it.
  [[nodiscard]] std::uint8_t scope() const noexcept {
    if (subnet_scope == SubnetScope::exact_subnet) return static_cast<std::uint8_t>(subnet.max_length());
    return subnet_scope == SubnetScope::subnet ? subnet.length : 0;
  }
};

class Key {
 public:
  Key() = default;
  Key(const Query& query, const Variant& variant) noexcept { assign(query, variant); }
  // With no variant. Requires a valid name in wire form.
  Key(Bytes name, Type type) noexcept;
  void assign(const Query& query, const Variant& variant) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<std::uint8_t, 416> bytes_;
};

struct KeyParts {
  std::string name;  // In wire form.
  Type type{};
  Variant variant;  // Its tag points into the key.
};

// Empty if the key is not of the form above.
[[nodiscard]] std::optional<KeyParts> parse_key(Bytes key);

// Every type and variant of a name; and the same for it and all names below it.
[[nodiscard]] arena::KeyRange name_range(Bytes name);
[[nodiscard]] arena::KeyRange subtree_range(Bytes name);

}  // namespace larder::dns
