#include "client/cli/commands/purge_report.hpp"

#include "arena/support/base/hash.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/cache/value_key.hpp"

namespace larder::cli {
namespace {

// The JSON is one object, which its reader has to hold in memory.
constexpr std::size_t kMaxListedInJson = 1000;

}  // namespace

void PurgeReport::list(const arena::Arena& arena, const arena::Entry& entry, arena::Offset offset) {
  if (objects_.size() == kMaxListedInJson || context_.out.closed()) return;
  if (!listed_key_hashes_.insert(hash_bytes(entry.key())).second) return;
  if (const auto value = cache::ValueKey::parse(entry.key())) {
    if (!context_.json) return context_.out.line("value {} {}", quote(value->space), quote(as_text(value->key)));
    objects_.emplace_back().add_bytes("space", value->space).add_bytes("key", as_text(value->key));
    return;
  }
  const Instant now = Instant::now();
  const std::optional<CachedAnswer> cached = CachedAnswer::decode(arena, entry, offset, now.time);
  const std::optional<Listing> listing = cached ? Listing::of(*cached, now) : std::nullopt;
  if (!listing) return;
  if (!context_.json) return context_.out.line("{}", variant_text(*listing));
  objects_.push_back(listing_json(*listing));
}

void PurgeReport::finish(std::uint64_t entries, std::optional<std::uint64_t> valkey_entries) {
  if (context_.json) {
    JsonObject object;
    object.add("entries", entries);
    if (valkey_entries) object.add("valkey_entries", *valkey_entries);
    object.add("dry_run", dry_run_);
    return context_.out.line(dry_run_ ? object.add("list", objects_) : object);
  }
  const std::string in_valkey = valkey_entries ? fmt::format(" here and {} in Valkey{}", *valkey_entries,
                                                             dry_run_ ? "" : "; the other hosts follow")
                                               : "";
  context_.out.line("{} {}{}", dry_run_ ? "would purge" : "purged", entries_text(entries), in_valkey);
}

}  // namespace larder::cli
