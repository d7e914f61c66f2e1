#include "client/cli/commands/mistaken_names.hpp"

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/common/purge/purge.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

constexpr std::string_view kWaysToSelect =
    "give a plain name, with --subtree for the names below it, or --mentions for an address, or --all";

bool is_cached(const Context& context, const std::string& name, bool subtree) {
  try {
    const purge::Target target{lower_case(parse_typed_name(name)), subtree};
    return purge::count_answers(context.directory, {purge::NameSet({&target, 1})}) != 0;
  } catch (const Error&) {
    return false;
  }
}

// Requires that `typed` is the command's only name.
std::string corrected_command(const Context& context, const PurgeOptions& options, const std::string& typed,
                              const Intent& intent) {
  const bool is_address = intent.kind == Intent::Kind::address;
  if (is_address && options.in_fleet) {
    const std::string directory = context.command.has("--dir") ? " --dir " + shell_word(context.directory.path()) : "";
    return fmt::format("larder dump{} --mentions {} --json | jq -r .name | {}", directory, shell_word(intent.text),
                       context.command.replacing(typed, {"--from", "-"}).text());
  }
  std::vector<std::string> words;
  if (is_address || !options.selection.name) words.emplace_back("--mentions");
  words.push_back(intent.text);
  if (intent.kind == Intent::Kind::subtree || (options.selection.subtree && !is_address))
    words.emplace_back("--subtree");
  return context.command.replacing(typed, words).text();
}

}  // namespace

void refuse_mistaken_names(const Context& context, const PurgeOptions& options) {
  const Selection& selection = options.selection;
  // --subtree applies to every name, so correcting one of several could change what the others select.
  const bool has_one_name = selection.mentions.size() + (selection.name || options.list_path ? 1 : 0) == 1;
  const auto check = [&](const std::string& typed) {
    const std::optional<Intent> intent = guess_intent(typed);
    if (!intent || is_cached(context, typed, selection.subtree)) return;
    const std::string remedy = has_one_name && intent->kind != Intent::Kind::pattern
                                   ? "did you mean: " + corrected_command(context, options, typed, *intent)
                                   : std::string(kWaysToSelect);
    throw Error(fmt::format("{} {}, and matches nothing; {}", excerpt(typed), intent->explanation(), remedy));
  };
  if (selection.name) check(*selection.name);
  for (const std::string& mentioned : selection.mentions) {
    if (!resembles_address(mentioned)) check(mentioned);
  }
}

void refuse_mistaken_list(const Context& context, std::span<const purge::Target> targets) {
  for (const purge::Target& target : targets) {
    std::string name = dns::name_text(text_bytes(target.name));
    name.pop_back();
    if (!guess_intent(name) || is_cached(context, name, target.subtree)) continue;
    throw Error(fmt::format("the list has {}, which matches nothing; {}", excerpt(name), kWaysToSelect));
  }
}

}  // namespace larder::cli
