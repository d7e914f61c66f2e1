#include "arena/arena.hpp"

#include "arena/other_format.hpp"
#include "arena/support/base/error.hpp"

namespace larder::arena {
namespace {

bool is_intact(const Superblock& superblock) noexcept {
  return superblock.magic == kMagic && superblock.checksum == superblock.expected_checksum();
}

bool is_sound(const Superblock& superblock) noexcept {
  return is_intact(superblock) && superblock.version == kFormatVersion &&
         Geometry::is_possible(superblock.arena_bytes, superblock.segment_shift);
}

}  // namespace

Arena::Arena(MutableBytes memory, const Superblock& superblock) noexcept
    : base_(memory.data()), geometry_(superblock.arena_bytes, superblock.segment_shift), superblock_(superblock) {}

Superblock make_superblock(const Geometry& geometry, std::uint64_t hash_seed, const BootId& boot_id) noexcept {
  Superblock superblock{kMagic, kFormatVersion, geometry.segment_shift, geometry.arena_bytes, hash_seed, boot_id, 0, 0};
  superblock.checksum = superblock.expected_checksum();
  return superblock;
}

Superblock read_superblock(Bytes file, const std::string& path) {
  const std::string remedy = "; remove it, or choose another --dir";
  if (file.size() < sizeof(Superblock)) {
    throw Error("'" + path + "' is truncated or not a larder arena: it has " + std::to_string(file.size()) + " bytes" +
                remedy);
  }
  const auto first = load_unaligned<Superblock>(file.data());
  // A newer format may keep its checksum elsewhere, so a higher version is believed without one. A lower version with a
  // bad checksum is damage.
  if ((first.magic == kMagic && first.version > kFormatVersion) ||
      (is_intact(first) && first.version < kFormatVersion)) {
    throw Error(other_format(path, "an arena", first.version, kFormatVersion) + ", or choose another --dir");
  }
  const auto superblock = is_sound(first) ? first : load_unaligned<Superblock>(file.last(sizeof(Superblock)).data());
  if (!is_sound(superblock)) {
    throw Error("'" + path + (first.magic == kMagic ? "' has a damaged header" : "' is not a larder arena") + remedy);
  }
  if (superblock.arena_bytes != file.size()) {
    throw Error("'" + path + (file.size() < superblock.arena_bytes ? "' is truncated" : "' has grown") + ": it has " +
                std::to_string(file.size()) + " bytes and should have " + std::to_string(superblock.arena_bytes) +
                remedy);
  }
  return superblock;
}

}  // namespace larder::arena
