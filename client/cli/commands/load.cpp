#include <algorithm>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/text/fields.hpp"
#include "client/lib/answers/answer_cache.hpp"

namespace larder::cli {
namespace {

// Counts what a load did not store, and keeps the first few positions for each reason.
struct Omissions {
  static constexpr std::size_t kMaxPositions = 5;
  static constexpr std::size_t kMaxFaults = 20;

  struct Skipped {
    std::string reason;
    std::uint64_t count = 0;
    std::vector<std::uint64_t> positions;
  };
  struct Fault {
    std::uint64_t position;
    std::string what;
  };

  std::vector<Skipped> skipped;
  std::uint64_t skip_count = 0;
  std::vector<Fault> faults;
  std::uint64_t fault_count = 0;
};

// Subnets are stored as the file has them. The resolver that fetched the answers has already limited their length and
// number.
dns::Settings load_settings(const LoadOptions& options) {
  return {.tag = options.tag.value_or(""), .max_ipv4_length = 32, .max_ipv6_length = 128, .max_subnets = 1000};
}

class Loader final : public Sink {
 public:
  Loader(const Context& context, const LoadOptions& options, const Input& input)
      : options_(options), input_(input), cache_(context.directory, load_settings(options)), writer_(cache_.handle()) {}

  void add(const DecodedAnswer& answer, const SourcePosition& from) override {
    now_ = Instant::now();
    if (answer.is_unbound_entry) return skip(from.position, "private to Unbound; a snapshot carries those");
    if (!write_response(answer, response_)) return skip(from.position, dns::describe(dns::Cacheability::too_large));
    if (!is_worth_storing(text_bytes(response_), from)) return;
    dns::Ticket ticket{cache_.handle().epoch(), answer.checking_disabled, answer.dnssec_level};
    ticket.without_do = answer.without_do;
    if (const auto option = answer.subnet_option()) ticket.subnet = option->source;
    if (!options_.tag) cache_.set_tag(answer.tag);
    writer_.wait_for_room();
    if (!count(cache_.store(ticket, text_bytes(response_), received_at(from)), from)) {
      fault(from.position, "its records are malformed");
    }
  }

  bool add(Bytes response, const SourcePosition& from) override {
    now_ = Instant::now();  // The clock is read for each response, since a pipe may be slow.
    if (!is_worth_storing(response, from)) return true;
    writer_.wait_for_room();
    return count(cache_.store(response, received_at(from)), from);
  }

  void skip(std::uint64_t position, std::string_view reason) override {
    auto& skipped = omissions_.skipped;
    auto kind = std::find_if(skipped.begin(), skipped.end(), [&](const auto& other) { return other.reason == reason; });
    if (kind == skipped.end()) kind = skipped.insert(kind, {std::string(reason)});
    if (kind->count++ < Omissions::kMaxPositions) kind->positions.push_back(position);
    ++omissions_.skip_count;
    update_progress();
  }

  void fault(std::uint64_t position, std::string_view what) override {
    if (omissions_.fault_count++ < Omissions::kMaxFaults) omissions_.faults.push_back({position, std::string(what)});
  }

  [[nodiscard]] BulkWriter& writer() noexcept { return writer_; }
  void end_progress() noexcept { progress_.reset(); }

  [[nodiscard]] const Omissions& omissions() const noexcept { return omissions_; }
  [[nodiscard]] std::uint64_t stored() const noexcept { return stored_; }
  [[nodiscard]] std::uint64_t stored_bytes() const noexcept { return stored_bytes_; }

 private:
  // Returns the seconds since the answer was written. A time in the future means that the clock went back, and never
  // lengthens a TTL.
  [[nodiscard]] Seconds age(const SourcePosition& from) const noexcept {
    if (!from.unix_seconds || options_.no_aging) return 0;
    // The wall clock and the arena's clock tick at different moments, so without this an answer could gain a second.
    constexpr Seconds kRounding = 1;
    return kRounding +
           static_cast<Seconds>(std::clamp<std::int64_t>(now_.unix_seconds - *from.unix_seconds, 0, dns::kMaxTtl));
  }
  [[nodiscard]] Time received_at(const SourcePosition& from) const noexcept { return now_.time - age(from); }

  // Storing an expired answer would remove a newer one from the cache, so it is skipped.
  bool is_worth_storing(Bytes response, const SourcePosition& from) {
    if (age(from) == 0) return true;
    const dns::Encoded& encoded = trial_encoder_.encode(response, dns::DnssecLevel::records, {}, received_at(from));
    if (!encoded.has_answer()) return true;
    if (encoded.cacheability == dns::Cacheability::cacheable && encoded.discard_at > now_.time) return true;
    skip(from.position,
         encoded.cacheability == dns::Cacheability::cacheable ? kOutlived : dns::describe(encoded.cacheability));
    return false;
  }

  // Counts the outcome of a store. Returns false if the response was malformed.
  bool count(const dns::Stored& stored, const SourcePosition& from) {
    const dns::Encoded& encoded = stored.encoded;
    if (encoded.cacheability == dns::Cacheability::malformed) return false;
    if (encoded.cacheability != dns::Cacheability::cacheable) {
      skip(from.position, dns::describe(encoded.cacheability));
    } else if (!stored.queued) {
      skip(from.position, "its name has 1,000 subnets already");
    } else {
      ++stored_;
      stored_bytes_ += arena::entry_size({dns::Key(encoded.query, stored.variant).bytes(), encoded.value});
      update_progress();
    }
    return true;
  }

  void update_progress() {
    if ((stored_ + omissions_.skip_count) % 1024 != 0 || !progress_) return;
    if (const auto share = input_.share_read(); share && *share < 1) {
      progress_->show_share(*share);
    } else {
      progress_->show_count(stored_);
    }
  }

  static constexpr std::string_view kOutlived = "expired since it was written; --no-aging would load it";

  const LoadOptions& options_;
  const Input& input_;
  dns::AnswerCache cache_;
  BulkWriter writer_;
  dns::Encoder trial_encoder_;
  std::optional<Progress> progress_{std::in_place, "loading"};
  Instant now_ = Instant::now();
  std::string response_;
  std::uint64_t stored_ = 0;
  std::uint64_t stored_bytes_ = 0;
  Omissions omissions_;
};

void log_omissions(const Omissions& omissions, const Input& input, std::string_view unit) {
  for (const auto& [reason, count, positions] : omissions.skipped) {
    std::string places;
    for (const std::uint64_t position : positions) places += fmt::format("{}{}", places.empty() ? "" : ", ", position);
    program::log("skipped {} ({}{} {}{}): {}", count_text(count), unit, count == 1 ? "" : "s", places,
                 count > positions.size() ? ", ..." : "", reason);
  }
  for (const auto& [position, what] : omissions.faults)
    program::log("{}, {} {}: {}", input.name(), unit, position, what);
  if (const std::uint64_t more = omissions.fault_count - omissions.faults.size(); more > 0) {
    program::log("{}: {} more could not be read", input.name(), count_text(more));
  }
}

JsonObject load_json(const Loader& loader, Format format, std::uint64_t evictions) {
  const Omissions& omissions = loader.omissions();
  JsonObject reasons;
  for (const Omissions::Skipped& skipped : omissions.skipped) reasons.add(skipped.reason, skipped.count);
  return JsonObject()
      .add("format", format_name(format))
      .add("stored", loader.stored())
      .add("stored_bytes", loader.stored_bytes())
      .add("skipped", omissions.skip_count)
      .add("reasons", reasons)
      .add("unreadable", omissions.fault_count)
      .add("evictions", evictions);
}

}  // namespace

Exit run_load(const Context& context, const LoadOptions& options) {
  if (options.tag) check_tag(*options.tag);
  const std::string origin = options.origin ? parse_typed_name(*options.origin) : "";
  Input input(options.path);
  const Format format = detect_format(input);
  if (input.peek(1).empty()) program::log("{} is empty", input.name());
  const cache::Admin server(context.directory);
  Loader loader(context, options, input);
  read_format(format, input, origin, loader);
  loader.writer().finish();
  loader.end_progress();

  const Omissions& omissions = loader.omissions();
  const std::uint64_t evictions = loader.writer().evictions();
  log_omissions(omissions, input, position_name(format));
  if (!input.damage().empty()) program::log("{}: {}, so the rest is lost", input.name(), input.damage());
  warn_of_evictions(evictions);
  if (context.json) {
    context.out.line(load_json(loader, format, evictions));
  } else {
    context.out.line("stored {} ({}), skipped {}{}", entries_text(loader.stored()),
                     program::format_size(loader.stored_bytes()), count_text(omissions.skip_count),
                     omissions.fault_count == 0 ? "" : ", could not read " + count_text(omissions.fault_count));
  }
  return omissions.fault_count == 0 && input.damage().empty() ? Exit::yes : Exit::no;
}

}  // namespace larder::cli
