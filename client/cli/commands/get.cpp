#include <map>

#include "arena/mapping.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/inspect/entry_layout.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/common/purge/purge.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

struct FoundEntry {
  Listing listing;
  std::vector<EntryField> fields;
};

// Returns the matching entries, indexed by key. It reads the arena without a handle, so nothing counts as a hit.
std::map<std::string, FoundEntry> find_variants(const arena::CacheDir& directory, const Filter& filter) {
  const arena::MappedArena mapped = arena::MappedArena::open(directory);
  const purge::NameSet name({&filter.target(), 1});
  const Instant now = Instant::now();
  std::map<std::string, FoundEntry> found;
  const auto add = [&](const arena::Entry& entry, arena::Offset offset) {
    const std::optional<CachedAnswer> cached = filter.match(mapped.arena, entry, offset, now.time);
    std::optional<Listing> listing = cached ? Listing::of(*cached, now) : std::nullopt;
    if (!listing) return;
    found.try_emplace(std::string(as_text(entry.key())), FoundEntry{std::move(*listing), explain(*cached, now.time)});
  };
  Progress progress("searching");
  purge::find_entries(mapped.arena, purge::key_endings_if_known(directory),
                      {name, nullptr, [&](double share) { progress.show_share(share); }}, add);
  return found;
}

std::vector<JsonObject> fields_json(const std::vector<EntryField>& fields) {
  std::vector<JsonObject> objects;
  for (const EntryField& field : fields) {
    objects.emplace_back()
        .add("offset", field.offset)
        .add("hex", field.hex)
        .add("field", field.name)
        .add("meaning", field.meaning);
  }
  return objects;
}

// Prints the fields as comments, so that `larder load` can still read the output.
void print_fields(const std::vector<EntryField>& fields, Output& out) {
  constexpr std::size_t kRowDigits = 24;
  constexpr std::string_view kRow = ";; {:>6}  {:<24}  {:<9}  {}";
  out.line("{}", out.paint(Style::dim, fmt::format(kRow, "offset", "bytes", "field", "meaning")));
  for (const EntryField& field : fields) {
    out.line(kRow, field.offset, field.hex.substr(0, kRowDigits), field.name, field.meaning);
    for (std::size_t digit = kRowDigits; digit < field.hex.size(); digit += kRowDigits) {
      out.line(";; {:>6}  {}", "", field.hex.substr(digit, kRowDigits));
    }
  }
  out.write("\n");
}

std::string command_that_shows(const Intent& intent) {
  switch (intent.kind) {
    case Intent::Kind::name: return "larder get " + shell_word(intent.text);
    case Intent::Kind::subtree: return "larder dump " + shell_word(intent.text) + " --subtree";
    case Intent::Kind::address: return "larder dump --mentions " + shell_word(intent.text);
    default: return "larder dump";
  }
}

}  // namespace

Exit run_get(const Context& context, const GetOptions& options) {
  const Filter filter(options.selection);
  const std::map<std::string, FoundEntry> variants = find_variants(context.directory, filter);

  bool is_hit = false;
  for (const auto& [key, found] : variants) {
    is_hit |= !found.listing.stale;
    if (context.json) {
      JsonObject object = listing_json(found.listing);
      context.out.line(options.explain ? object.add("fields", fields_json(found.fields)) : object);
    } else {
      write_text(found.listing, context.out);
      if (options.explain) print_fields(found.fields, context.out);
    }
  }
  context.out.flush();
  if (variants.empty()) {
    program::log("nothing is cached for {}", filter.types().empty() ? dns::name_text(text_bytes(filter.name()))
                                                                    : question_text(filter.name(), filter.types()[0]));
    const std::string typed = options.selection.name.value_or("");
    if (const std::optional<Intent> intent = guess_intent(typed)) {
      program::log("{} {}; did you mean: {}", excerpt(typed), intent->explanation(), command_that_shows(*intent));
    }
  }
  return is_hit ? Exit::yes : Exit::no;
}

}  // namespace larder::cli
