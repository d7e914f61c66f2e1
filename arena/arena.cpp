#include "arena/arena.hpp"

#include "arena/other_format.hpp"
#include "arena/support/base/error.hpp"

namespace larder::arena {
namespace {

bool is_intact(const Identity& identity) noexcept {
  return identity.magic == kMagic && identity.checksum == identity.expected_checksum();
}

bool is_sound(const Identity& identity) noexcept {
  return is_intact(identity) && identity.version == kFormatVersion &&
         Geometry::is_possible(identity.arena_bytes, identity.segment_shift);
}

}  // namespace

Arena::Arena(MutableBytes memory, const Identity& identity) noexcept
    : base_(memory.data()), geometry_(identity.arena_bytes, identity.segment_shift), identity_(identity) {}

Identity make_identity(const Geometry& geometry, std::uint64_t hash_seed, const BootId& boot_id) noexcept {
  Identity identity{kMagic, kFormatVersion, geometry.segment_shift, geometry.arena_bytes, hash_seed, boot_id, 0, 0};
  identity.checksum = identity.expected_checksum();
  return identity;
}

Identity read_identity(Bytes file, const std::string& path) {
  const std::string remedy = "; remove it, or choose another --dir";
  if (file.size() < sizeof(Identity)) {
    throw Error("'" + path + "' is truncated or not a larder arena: it has " + std::to_string(file.size()) + " bytes" +
                remedy);
  }
  const auto first = load_unaligned<Identity>(file.data());
  // A newer format may have its checksum elsewhere. A lower number with a bad checksum is damage.
  if ((first.magic == kMagic && first.version > kFormatVersion) ||
      (is_intact(first) && first.version < kFormatVersion)) {
    throw Error(other_format(path, "an arena", first.version, kFormatVersion) + ", or choose another --dir");
  }
  const auto identity = is_sound(first) ? first : load_unaligned<Identity>(file.last(sizeof(Identity)).data());
  if (!is_sound(identity)) {
    throw Error("'" + path + (first.magic == kMagic ? "' has a damaged header" : "' is not a larder arena") + remedy);
  }
  if (identity.arena_bytes != file.size()) {
    throw Error("'" + path + (file.size() < identity.arena_bytes ? "' is truncated" : "' has grown") + ": it has " +
                std::to_string(file.size()) + " bytes and should have " + std::to_string(identity.arena_bytes) +
                remedy);
  }
  return identity;
}

}  // namespace larder::arena
