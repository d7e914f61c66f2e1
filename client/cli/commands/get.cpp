#include <map>

#include "arena/mapping.hpp"
#include "arena/program/log.hpp"
#include "client/cli/anatomy.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/sample.hpp"
#include "client/cli/text/fields.hpp"
#include "client/dns/name.hpp"

namespace larder::cli {
namespace {

constexpr std::chrono::milliseconds kSearchTime{600};

struct Found {
  Listing listing;
  std::vector<Field> fields;
};

// A name's entries, in the order of their keys. Nothing here goes through a handle, so nothing counts as a hit.
class Search {
 public:
  Search(const arena::Arena& arena, const Filter& filter) : arena_(arena), filter_(filter) {}

  // Keys can be guessed but for their tags and subnets, so these are found in an arena of any size.
  void look_up_plain_keys() {
    std::vector<dns::Type> types = filter_.types();
    for (std::uint16_t type = 1; filter_.types().empty() && type < 512; ++type) types.push_back(dns::Type{type});
    const std::string tag = filter_.selection().tag.value_or("");
    const auto buffer = std::make_unique<arena::BlobBuffer>();
    for (const dns::Type type : types) {
      const dns::Query query = dns::Query::about(text_bytes(filter_.name()), type);
      for (const bool checking_disabled : {false, true}) {
        for (const dns::Audience audience : {dns::Audience::no_subnet, dns::Audience::everyone}) {
          const dns::Key key(query, {checking_disabled, tag, audience});
          if (arena::find(arena_, key.bytes(), arena_.hash(key.bytes()), *buffer))
            consider(buffer->blob(), buffer->offset());
        }
      }
    }
  }

  Coverage walk_for_the_rest(const WalkLimit& limit) {
    return walk(arena_, limit, [&](const arena::Walker::Visit& visit) { consider(visit.blob, visit.offset); });
  }

  [[nodiscard]] const std::map<std::string, Found>& found() const noexcept { return found_; }

 private:
  void consider(const arena::Blob& blob, arena::Offset offset) {
    const std::optional<Cached> cached = filter_.pick(arena_, blob, offset, now_.time);
    if (!cached) return;
    std::optional<Listing> listing = Listing::of(*cached, now_);
    if (!listing) return;
    found_.try_emplace(std::string(as_text(blob.key())), Found{std::move(*listing), explain(*cached, now_.time)});
  }

  const arena::Arena& arena_;
  const Filter& filter_;
  Instant now_ = Instant::now();
  std::map<std::string, Found> found_;
};

std::vector<JsonObject> fields_json(const std::vector<Field>& fields) {
  std::vector<JsonObject> objects;
  for (const Field& field : fields) {
    objects.emplace_back()
        .add("offset", field.offset)
        .add("hex", field.hex)
        .add("field", field.name)
        .add("meaning", field.meaning);
  }
  return objects;
}

// As comments, so that the output still loads.
void print_fields(const std::vector<Field>& fields, Output& out) {
  constexpr std::size_t kRowDigits = 24;
  constexpr std::string_view kRow = ";; {:>6}  {:<24}  {:<9}  {}";
  out.line("{}", out.paint(Style::dim, fmt::format(kRow, "offset", "bytes", "field", "meaning")));
  for (const Field& field : fields) {
    out.line(kRow, field.offset, field.hex.substr(0, kRowDigits), field.name, field.meaning);
    for (std::size_t digit = kRowDigits; digit < field.hex.size(); digit += kRowDigits) {
      out.line(";; {:>6}  {}", "", field.hex.substr(digit, kRowDigits));
    }
  }
  out.write("\n");
}

}  // namespace

Exit run_get(const Context& context, const GetOptions& options) {
  const WalkLimit limit = options.full ? WalkLimit{} : WalkLimit::until(std::chrono::steady_clock::now() + kSearchTime);
  const Filter filter(options.selection);
  const auto [mapping, arena] = arena::MappedArena::open(context.directory);
  Search search(arena, filter);
  search.look_up_plain_keys();
  const Coverage coverage = search.walk_for_the_rest(limit);

  bool is_hit = false;
  for (const auto& [key, found] : search.found()) {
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
  if (search.found().empty()) {
    program::log("nothing is cached for {}", filter.types().empty() ? dns::name_text(text_bytes(filter.name()))
                                                                    : question_text(filter.name(), filter.types()[0]));
  }
  if (!coverage.is_whole()) {
    program::log("sampled {} of the arena for other tags, subnets and Unbound's entries; --full searches all of it",
                 percent_text(coverage.shards_read, coverage.shard_count));
  }
  return is_hit ? Exit::yes : Exit::no;
}

}  // namespace larder::cli
