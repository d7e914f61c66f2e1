#include "client/cli/inspect/filter.hpp"

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {

namespace {

purge::Target target_of(const Selection& selection, const Mentions& mentions) {
  if (!selection.name) {
    if (selection.subtree && !mentions.has_names())
      throw Error("--subtree needs a name, as in 'example.com --subtree'");
    return {};
  }
  // An unset shell variable must not come to mean the root, and so the whole cache.
  if (selection.name->empty()) throw Error("the name is empty; the root is '.'");
  return {lower_case(parse_typed_name(*selection.name)), selection.subtree};
}

}  // namespace

Filter::Filter(Selection selection)
    : selection_(std::move(selection)),
      mentions_(selection_.mentions, selection_.subtree),
      target_(target_of(selection_, mentions_)),
      names_({&target_, 1}) {
  for (const std::string& type : selection_.types) types_.push_back(parse_type(type));
  if (selection_.rcode) rcode_ = parse_rcode(*selection_.rcode);
  if (selection_.tag) check_tag(*selection_.tag);
}

std::optional<CachedAnswer> Filter::match(const arena::Arena& arena, const arena::Entry& entry, arena::Offset offset,
                                          Time now) const {
  if (!names_.covers(entry)) return std::nullopt;
  if (selection_.segment && arena.segment_of(offset) != *selection_.segment) return std::nullopt;
  std::optional<CachedAnswer> cached = CachedAnswer::decode(arena, entry, offset, now);
  if (cached && !matches(*cached, now)) cached.reset();
  return cached;
}

bool Filter::matches(const CachedAnswer& cached, Time now) const {
  if (!types_.empty() && std::find(types_.begin(), types_.end(), cached.key.type) == types_.end()) return false;
  if (rcode_ && cached.answer.rcode != *rcode_) return false;
  if (selection_.tag && cached.key.variant.tag != *selection_.tag) return false;
  if (selection_.denials && !cached.is_denial(now)) return false;
  if (mentions_.empty()) return true;
  const std::optional<DecodedAnswer> decoded = cached.decoded(now);
  return decoded && mentions_.occur_in(*decoded);
}

}  // namespace larder::cli
