#include "client/cli/filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "arena/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/cli/text/words.hpp"
#include "client/dns/name.hpp"

namespace larder::cli {

Filter::Filter(Selection selection) : selection_(std::move(selection)), name_(kRoot), range_(arena::KeyRange::all()) {
  if (selection_.name) {
    // An unset shell variable must not come to mean the root, and so the whole cache.
    if (selection_.name->empty()) throw Error("the name is empty; the root is '.'");
    name_ = lower_case(parse_typed_name(*selection_.name));
    range_ = selection_.subtree ? dns::subtree_range(text_bytes(name_)) : dns::name_range(text_bytes(name_));
  } else if (selection_.subtree) {
    throw Error("--subtree needs a name, as in 'example.com --subtree'");
  }
  for (const std::string& type : selection_.types) types_.push_back(parse_type(type));
  if (selection_.rcode) rcode_ = parse_rcode(*selection_.rcode);
  if (selection_.tag) check_tag(*selection_.tag);
}

std::optional<Cached> Filter::pick(const arena::Arena& arena, const arena::Blob& blob, arena::Offset offset,
                                   Time now) const {
  if (!has_name(blob)) return std::nullopt;
  if (selection_.segment && arena.segment_of(offset) != *selection_.segment) return std::nullopt;
  std::optional<Cached> cached = Cached::decode(arena, blob, offset, now);
  if (cached && !matches(*cached, now)) cached.reset();
  return cached;
}

bool Filter::has_name(const arena::Blob& blob) const noexcept {
  if (range_.contains(blob.key())) return true;
  const std::optional<Bytes> name = Cached::name_outside_key(blob);
  return name &&
         (selection_.subtree ? dns::is_within(*name, text_bytes(name_)) : dns::same_name(*name, text_bytes(name_)));
}

bool Filter::matches(const Cached& cached, Time now) const {
  if (!types_.empty() && std::find(types_.begin(), types_.end(), cached.key.type) == types_.end()) return false;
  if (rcode_ && cached.entry.rcode != *rcode_) return false;
  if (selection_.tag && cached.key.variant.tag != *selection_.tag) return false;
  return !selection_.denials || cached.is_denial(now);
}

void check_tag(std::string_view tag) {
  if (tag.size() <= dns::kMaxTagBytes) return;
  throw Error(fmt::format("the tag {} has {} bytes; the most is {}", excerpt(tag), tag.size(), dns::kMaxTagBytes));
}

}  // namespace larder::cli
