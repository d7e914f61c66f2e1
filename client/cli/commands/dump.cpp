#include "arena/mapping.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/values.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

Format dump_format(const Context& context, const std::string& name) {
  for (const Format format : {Format::text, Format::json, Format::wire}) {
    if (!same_word(name, format_name(format))) continue;
    if (format == Format::wire && context.json) throw Error("--json and '--format wire' contradict each other");
    if (format == Format::wire && context.out.is_terminal())
      throw Error("a wire dump is binary; send it to a file or a pipe");
    return context.json ? Format::json : format;
  }
  throw Error(excerpt(name) + " is not a format; use text, json or wire");
}

class Dumper {
 public:
  Dumper(Output& out, Format format, bool is_of_one_tag) : out_(out), format_(format), is_of_one_tag_(is_of_one_tag) {}

  void write(const CachedAnswer& cached, Instant now) {
    if (format_ == Format::wire) return write_message(cached, now.time);
    const std::optional<Listing> listing = Listing::of(cached, now);
    if (!listing) {
      ++unreadable_;
    } else if (format_ == Format::json) {
      out_.line(listing_json(*listing));
    } else {
      write_text(*listing, out_);
    }
  }

  [[nodiscard]] Exit finish() const {
    if (tagged_ > 0) {
      program::log("left out {} with a tag, which a DNS message cannot carry; choose one with --tag, or dump as text",
                   entries_text(tagged_));
    }
    if (unbounds_ > 0)
      program::log("left out {} of Unbound's, which only text and JSON can mark", entries_text(unbounds_));
    if (without_do_ > 0)
      program::log("left out {} for queries without DO, which only text and JSON can mark", entries_text(without_do_));
    if (unreadable_ > 0) program::log("left out {} with malformed records", entries_text(unreadable_));
    return unreadable_ == 0 ? Exit::yes : Exit::no;
  }

 private:
  // A wire dump cannot mark an answer as stale, tagged, without DO or private to Unbound, so a load would take it for
  // an ordinary one.
  void write_message(const CachedAnswer& cached, Time now) {
    if (!cached.answer.fresh_at(now)) return;
    if (cached.is_unbound_entry) {
      ++unbounds_;
    } else if (cached.key.variant.without_do) {
      ++without_do_;
    } else if (!cached.key.variant.tag.empty() && !is_of_one_tag_) {
      ++tagged_;
    } else if (const Bytes response = cached.response(now); response.empty()) {
      ++unreadable_;
    } else {
      write_wire(response, out_);
    }
  }

  Output& out_;
  Format format_;
  bool is_of_one_tag_;
  std::uint64_t tagged_ = 0;
  std::uint64_t unbounds_ = 0;
  std::uint64_t without_do_ = 0;
  std::uint64_t unreadable_ = 0;
};

}  // namespace

Exit run_dump(const Context& context, const DumpOptions& options) {
  const Format format = dump_format(context, options.format);
  if (options.space) {
    if (!options.selection.is_empty()) throw Error("--space takes no name and no filter");
    if (format == Format::wire) throw Error("values are not DNS messages; dump them as text or json");
    dump_space(context, *options.space, format == Format::json);
    return Exit::yes;
  }
  const Filter filter(options.selection);
  Dumper dumper(context.out, format, options.selection.tag.has_value());
  const auto [mapping, arena] = arena::MappedArena::open(context.directory);
  const arena::Geometry& geometry = arena.geometry();
  if (const auto segment = options.selection.segment; segment && *segment >= geometry.segment_count) {
    throw Error(fmt::format("there is no segment {}; they run from 0 to {}", *segment, geometry.segment_count - 1));
  }
  {
    // Progress is shown only when the output is a file, since a pager at the end of a pipe shares the terminal.
    Progress progress("dumping", Output::is_file());
    arena::Walker walker(arena);
    for (std::uint32_t shard = 0; shard < geometry.shard_count() && !context.out.closed(); ++shard) {
      const auto visits = walker.read(shard);
      const Instant now = Instant::now();
      for (const arena::Walker::Visit& visit : visits) {
        if (const auto cached = filter.match(arena, visit.entry, visit.offset, now.time)) dumper.write(*cached, now);
      }
      progress.show_share(static_cast<double>(shard) / geometry.shard_count());
    }
  }
  context.out.flush();
  return context.out.closed() ? Exit::yes : dumper.finish();
}

}  // namespace larder::cli
