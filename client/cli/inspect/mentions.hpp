#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/cli/inspect/decoded_answer.hpp"

namespace larder::cli {

// Tests answers for the names and networks of `--mentions`.
class Mentions {
 public:
  // Each text is a name, an address or a network. Throws if one is none of those.
  Mentions(std::span<const std::string> texts, bool with_subtrees);

  [[nodiscard]] bool empty() const noexcept { return names_.empty() && networks_.empty(); }
  [[nodiscard]] bool has_names() const noexcept { return !names_.empty(); }

  // Returns whether the question, a record's owner or a record's data has any of them.
  [[nodiscard]] bool occur_in(const DecodedAnswer& answer) const;

 private:
  [[nodiscard]] bool has_name(Bytes name) const noexcept;
  [[nodiscard]] bool has_address(Bytes address) const noexcept;
  [[nodiscard]] bool occur_in_data(dns::Type type, Bytes data) const;
  [[nodiscard]] bool occur_in_hints(Bytes svc_params) const;

  std::vector<std::string> names_;  // The names are in wire form.
  bool with_subtrees_;
  std::vector<dns::Subnet> networks_;
};

}  // namespace larder::cli
