#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/inspect/cached_answer.hpp"
#include "client/cli/inspect/mentions.hpp"
#include "client/common/purge/name_set.hpp"

namespace larder::cli {

// Holds the flags that select entries, as the user typed them. An entry must meet every condition that is set.
struct Selection {
  std::optional<std::string> name;
  bool subtree = false;
  std::vector<std::string> mentions;
  std::vector<std::string> types;
  std::optional<std::string> rcode;
  std::optional<std::string> tag;
  std::optional<arena::SegmentId> segment;
  bool denials = false;

  [[nodiscard]] bool is_empty() const noexcept { return !name && !subtree && is_by_name_alone(); }
  [[nodiscard]] bool is_by_name_alone() const noexcept {
    return mentions.empty() && types.empty() && !rcode && !tag && !segment && !denials;
  }
};

// Tests entries against a Selection, for `get`, `dump` and `purge`.
class Filter {
 public:
  // Throws if a name, network, type, rcode or tag is not valid.
  explicit Filter(Selection selection);

  [[nodiscard]] const Selection& selection() const noexcept { return selection_; }
  // Returns the name in wire form, or the root if the selection has none.
  [[nodiscard]] const std::string& name() const noexcept { return target_.name; }
  [[nodiscard]] const purge::Target& target() const noexcept { return target_; }
  [[nodiscard]] const std::vector<dns::Type>& types() const noexcept { return types_; }

  // Returns the answer in this entry, if there is one and it matches.
  [[nodiscard]] std::optional<CachedAnswer> match(const arena::Arena& arena, const arena::Entry& entry,
                                                  arena::Offset offset, Time now) const;

 private:
  [[nodiscard]] bool matches(const CachedAnswer& cached, Time now) const;

  Selection selection_;
  Mentions mentions_;
  purge::Target target_;
  purge::NameSet names_;
  std::vector<dns::Type> types_;
  std::optional<dns::Rcode> rcode_;
};

}  // namespace larder::cli
