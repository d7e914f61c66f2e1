#include "arena/arena.hpp"

#include "arena/error.hpp"

namespace larder::arena {
namespace {

bool is_sound(const Identity& identity) noexcept {
  return identity.magic == kMagic && identity.version == kFormatVersion &&
         identity.checksum == identity.expected_checksum() &&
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
  if (first.magic == kMagic && first.version > kFormatVersion) {
    throw Error("'" + path + "' is an arena of format " + std::to_string(first.version) + ", newer than this " +
                "program's " + std::to_string(kFormatVersion) + "; upgrade larder, or choose another --dir");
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
