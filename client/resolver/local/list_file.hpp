#pragma once

#include "client/resolver/local/local_files.hpp"
#include "client/resolver/local/name_rules.hpp"

namespace larder::resolver {

// The rules of one block list or allow list.
struct ListFile {
  RuleTable names;
  std::vector<Pattern> patterns;
  // These are out of force in every list.
  std::vector<PackedRule> cancelled_names;
  std::vector<Pattern> cancelled_patterns;

  // These two help to tell whether the next version of the file is cut short.
  std::size_t line_count = 0;
  bool has_last_line_end = false;
};

struct ListOptions {
  std::uint64_t seed = 0;
  bool exact_hosts_lines = false;
  bool is_allow_list = false;  // If so, every rule is an exception that overrides all block lists.
};

// Reads `text`, the new version of `file`, into `list`. Each line may be in any of the forms in docs/block-lists.md.
[[nodiscard]] FileReport parse_list(const LocalFile<ListFile>& file, std::string text, const ListOptions& options,
                                    ListFile& list);

}  // namespace larder::resolver
