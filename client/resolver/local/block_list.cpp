#include "client/resolver/local/block_list.hpp"

#include <algorithm>
#include <set>

#include "arena/support/base/random.hpp"
#include "client/resolver/local/list_file.hpp"
#include "client/resolver/local/pattern_rules.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxListBytes = 512 * kMiB;

LocalFiles<ListFile> read_lists(const std::vector<std::string>& paths, const ListOptions& options,
                                const LocalFiles<ListFile>* previous) {
  return read_local_files(paths, kMaxListBytes, previous, [&](const auto& file, std::string text, ListFile& list) {
    return parse_list(file, std::move(text), options, list);
  });
}

NameRules name_rules_of(const std::vector<const ListFile*>& lists, std::uint64_t seed) {
  std::vector<const RuleTable*> tables;
  std::vector<PackedRule> cancelled;
  for (const ListFile* list : lists) {
    tables.push_back(&list->names);
    cancelled.insert(cancelled.end(), list->cancelled_names.begin(), list->cancelled_names.end());
  }
  return {std::move(tables), std::move(cancelled), seed};
}

// Returns each pattern that no list cancels, once.
std::vector<const Pattern*> patterns_in_force(const std::vector<const ListFile*>& lists) {
  const auto by_value = [](const Pattern* a, const Pattern* b) { return *a < *b; };
  std::set<const Pattern*, decltype(by_value)> patterns;
  for (const ListFile* list : lists) {
    for (const Pattern& pattern : list->patterns) patterns.insert(&pattern);
  }
  for (const ListFile* list : lists) {
    for (const Pattern& pattern : list->cancelled_patterns) patterns.erase(&pattern);
  }
  return {patterns.begin(), patterns.end()};
}

template <typename Element>
bool holds(std::span<const Element> elements, const Element* element) noexcept {
  return !std::less()(element, elements.data()) && std::less()(element, elements.data() + elements.size());
}

std::string pattern_text(std::string_view glob) {
  if (glob.ends_with("*^")) glob.remove_suffix(2);
  if (glob.starts_with("*.")) return "||" + std::string(glob.substr(2));
  if (glob.starts_with(".*")) return std::string(glob.substr(2));
  return '|' + std::string(glob.substr(1));
}

std::string name_rule_text(Bytes name, const Winner::Origin& origin) {
  for (std::size_t i = 0; i < origin.labels_below; ++i) name = parent_of(name);
  std::string text = dns::name_text(name);
  text.back() = '^';
  if (origin.scope == Scope::exact) return '|' + text;
  return (origin.scope == Scope::below ? "||*." : "||") + text;
}

}  // namespace

// Each file has its own rules, so that it can keep them while the others change. The two indexes point into them.
struct BlockList::Content {
  std::uint64_t seed;
  LocalFiles<ListFile> block_lists;
  LocalFiles<ListFile> allow_lists;
  NameRules names;
  PatternRules patterns;
  std::size_t blocking_patterns = 0;

  [[nodiscard]] Winner match(const LowerName& name) const noexcept {
    Winner winner;
    names.match(name.bytes(), winner);
    patterns.match(name.bytes(), winner);
    return winner;
  }

  Content(const Config& config, const Content* previous)
      : seed(previous != nullptr ? previous->seed : random_seed()),
        block_lists(read_lists(config.block_lists, {seed, config.exact_hosts_lines},
                               previous != nullptr ? &previous->block_lists : nullptr)),
        allow_lists(read_lists(config.allow_lists, {seed, config.exact_hosts_lines, true},
                               previous != nullptr ? &previous->allow_lists : nullptr)) {
    std::vector<const ListFile*> lists;
    for (const LocalFiles<ListFile>* files : {&block_lists, &allow_lists}) {
      for (const LocalFile<ListFile>& file : *files) {
        if (file.content) lists.push_back(file.content.get());
      }
    }
    names = name_rules_of(lists, seed);
    const std::vector<const Pattern*> in_force = patterns_in_force(lists);
    patterns = PatternRules(in_force);
    blocking_patterns = std::ranges::count_if(in_force, is_block, &Pattern::action);
  }
};

BlockList::BlockList(const Config& config, const BlockList* previous)
    : content_(std::make_shared<Content>(config, previous != nullptr ? previous->content_.get() : nullptr)),
      size_(content_->names.blocked_names() + content_->blocking_patterns) {}

Listing BlockList::find(const LowerName& name) const noexcept {
  const Winner winner = content_->match(name);
  if (!winner.exists()) return Listing::unlisted;
  return is_block(winner.action()) ? Listing::blocked : Listing::allowed;
}

BlockList::Cause BlockList::explain(const LowerName& name) const {
  const Winner winner = content_->match(name);
  const Winner::Origin& origin = winner.origin();
  Cause cause{.rule = origin.pattern != nullptr ? pattern_text(origin.pattern->glob)
                                                : name_rule_text(name.bytes(), origin)};
  if (winner.action() == Action::important_block) cause.rule += "$important";
  for (const LocalFile<ListFile>& file : content_->block_lists) {
    if (file.content && (holds(file.content->names.slots(), origin.packed_rule) ||
                         holds(std::span(file.content->patterns), origin.pattern))) {
      cause.list = file.path;
    }
  }
  return cause;
}

std::size_t BlockList::unusable_files() const noexcept {
  return count_unusable(content_->block_lists) + count_unusable(content_->allow_lists);
}

}  // namespace larder::resolver
