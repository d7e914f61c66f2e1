// Reads a zone file (RFC 1035 section 5). Each record set, with its signatures, becomes the answer for its own name and
// type. A set's records may lie anywhere in the file, so all records are held in memory until the end.
#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/formats/limits.hpp"
#include "client/cli/formats/record_line.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"

namespace larder::cli {
namespace {

// This error ends the load, because every relative name in the file would be wrong.
class MissingOrigin : public Error {
 public:
  using Error::Error;
};

class RecordSets {
 public:
  void add(Record record, std::uint64_t line) {
    const bool is_signature = record.type == dns::Type::rrsig && record.data.size() >= 2;
    const dns::Type type = is_signature ? dns::Type{dns::read16(text_bytes(record.data).data())} : record.type;
    Set& set = set_for(record.owner, type, line);
    set.has_signatures |= is_signature;
    set.has_data |= !is_signature;
    if (!set.limit.admit(record)) return;
    file_limit_.count(record, set.records.empty());
    set.records.push_back(std::move(record));
  }

  // A set that lacks a record would be a wrong answer, so none of it is stored.
  void mark_incomplete(const Record& unreadable) {
    if (incomplete_.insert(key_of(unreadable.owner, unreadable.type)).second) file_limit_.count(unreadable, true);
  }

  [[nodiscard]] bool empty() const noexcept { return sets_.empty(); }

  void deliver(Sink& sink) {
    gather_lone_signatures();
    const bool is_signed = std::any_of(sets_.begin(), sets_.end(), [](const Set& set) { return set.has_signatures; });
    for (Set& set : sets_) {
      if (set.records.empty()) continue;
      if (!incomplete_.empty() && incomplete_.contains(key_of(set.records.front().owner, set.type))) {
        sink.skip(set.line, kIncompleteSet);
        continue;
      }
      // A signed zone does not sign its delegations and glue. A client that validates needs the child's own.
      const dns::DnssecLevel dnssec_level =
          is_signed && !set.has_signatures ? dns::DnssecLevel::ad_bit : dns::DnssecLevel::dnssec;
      DecodedAnswer answer{.name = set.records.front().owner, .type = set.type, .dnssec_level = dnssec_level};
      answer.records = std::move(set.records);
      sink.add(answer, {set.line});
    }
  }

 private:
  struct Set {
    dns::Type type;
    std::uint64_t line;
    bool has_data = false;
    bool has_signatures = false;
    AnswerLimit limit;
    std::vector<Record> records;
  };

  static std::string key_of(std::string_view owner, dns::Type type) {
    return lower_case(owner).append(as_text(object_bytes(type)));
  }

  Set& set_for(std::string_view owner, dns::Type type, std::uint64_t line) {
    const auto [found, is_new] = places_.try_emplace(key_of(owner, type), sets_.size());
    if (is_new) sets_.push_back({type, line});
    return sets_[found->second];
  }

  // Signatures of a set that the file lacks can only answer a question for RRSIG.
  void gather_lone_signatures() {
    const std::size_t count = sets_.size();  // The loop appends sets, which it must not visit.
    for (std::size_t i = 0; i < count; ++i) {
      if (sets_[i].has_data || sets_[i].type == dns::Type::rrsig) continue;
      sets_[i].has_signatures = false;
      for (Record& record : std::exchange(sets_[i].records, {})) {
        set_for(record.owner, dns::Type::rrsig, sets_[i].line).records.push_back(std::move(record));
      }
    }
  }

  FileLimit file_limit_;
  std::deque<Set> sets_;
  std::unordered_map<std::string, std::size_t> places_;
  std::unordered_set<std::string> incomplete_;
};

class ZoneReader {
 public:
  ZoneReader(Input& input, std::string origin, Sink& sink) : input_(input), sink_(sink), origin_(std::move(origin)) {}

  void read() {
    constexpr unsigned kMaxFaultsBeforeAnyRecord = 100;
    unsigned faults = 0;
    std::string first_fault;
    while (const auto line = input_.take_line()) {
      line_number_ = input_.line_number();
      if (trim(*line).starts_with('#')) continue;
      if (const std::optional<std::string> fault = try_statement(*line)) {
        sink_.fault(line_number_, *fault);
        if (faults++ == 0) first_fault = fmt::format("line {}: {}", line_number_, *fault);
        if (sets_.empty() && faults == kMaxFaultsBeforeAnyRecord) break;
      }
    }
    if (sets_.empty() && faults > 0) {
      throw Error(
          fmt::format("{} is not a dump, and has no record of a zone file either; {}", input_.name(), first_fault));
    }
    sets_.deliver(sink_);
  }

 private:
  // Reads one record or directive. Returns what is wrong with it, if anything.
  std::optional<std::string> try_statement(std::string_view line) {
    const bool is_indented = leading_blank(line) != 0;
    try {
      words_ = statements_.read(line);
      if (words_.empty()) return std::nullopt;
      if (words_[0].starts_with('$')) {
        read_directive();
      } else {
        read_zone_record(is_indented);
      }
      return std::nullopt;
    } catch (const MissingOrigin&) {
      throw;
    } catch (const Error& error) {
      return error.what();
    }
  }

  void read_directive() {
    const std::string directive = lower_case(words_[0]);
    if (directive == "$include") throw Error("$INCLUDE is not followed; load that file by itself");
    if (directive != "$origin" && directive != "$ttl") {
      throw Error(excerpt(words_[0]) + " is not supported; expand the file with named-compilezone");
    }
    if (directive == "$origin") return read_origin();
    // If this fails, the records below must not get the default from further up.
    default_ttl_ = last_ttl_ = std::nullopt;
    default_ttl_ = parse_ttl(directive_value());
  }

  void read_origin() {
    try {
      origin_ = parse_zone_name(directive_value(), origin());
    } catch (const Error& error) {
      throw MissingOrigin(fmt::format("{}, line {}: {}", input_.name(), line_number_, error.what()));
    }
  }

  [[nodiscard]] std::string_view directive_value() const {
    if (words_.size() != 2) throw Error(excerpt(words_[0]) + " takes one value");
    return words_[1];
  }

  void read_zone_record(bool is_indented) {
    // An indented line belongs to the owner above, unless it clearly names its own.
    const bool has_owner = !is_indented || words_[0].find('.') != std::string_view::npos;
    if (has_owner) {
      owner_.clear();
      owner_ = parse_zone_name(words_[0], origin());
    }
    if (owner_.empty()) throw Error("it is indented, and no line above gives it an owner");
    const RecordFields fields = RecordFields::parse(words_.subspan(has_owner ? 1 : 0));
    if (!fields.is_internet) return sink_.skip(line_number_, kOtherClass);
    if (has_owner) check_complete(words_[0]);
    if (origin_.empty() && fields.type == dns::Type::soa && has_owner && is_absolute(words_[0])) origin_ = owner_;
    if (!fields.data.empty() && names_a_host(fields.type)) check_complete(fields.data.back());

    Record record{.owner = owner_, .type = fields.type};
    try {
      record.data = parse_record_data(fields.type, fields.data, origin());
      record.ttl = ttl_for(fields, record);
    } catch (const Error&) {
      sets_.mark_incomplete(record);
      throw;
    }
    sets_.add(std::move(record), line_number_);
  }

  Seconds ttl_for(const RecordFields& fields, const Record& record) {
    if (fields.ttl) return *(last_ttl_ = fields.ttl);
    if (default_ttl_) return *default_ttl_;
    // Before RFC 2308, the last field of the SOA was the default.
    if (!last_ttl_ && record.type == dns::Type::soa && record.data.size() >= 4) {
      last_ttl_ = dns::read32(text_bytes(record.data).last(4).data());
    }
    if (!last_ttl_) throw Error("the record has no TTL; give it one, or put '$TTL 300' above it");
    return *last_ttl_;
  }

  static bool names_a_host(dns::Type type) noexcept {
    using enum dns::Type;
    return type == cname || type == ns || type == mx || type == srv || type == ptr;
  }

  // With no origin, "www.example.com" is taken as absolute, but "www" and "@" are refused.
  void check_complete(std::string_view name) const {
    if (!origin_.empty() || name.find('.') != std::string_view::npos ||
        words_.end() != std::find(words_.begin(), words_.end(), "\\#"))
      return;
    throw MissingOrigin(
        fmt::format("{}, line {}: {} is relative, and the file has no $ORIGIN; name the zone with --origin",
                    input_.name(), line_number_, excerpt(name)));
  }

  [[nodiscard]] std::string_view origin() const noexcept { return origin_.empty() ? kRoot : origin_; }

  Input& input_;
  Sink& sink_;
  RecordSets sets_;
  std::string origin_;
  std::string owner_;
  std::optional<Seconds> default_ttl_;
  std::optional<Seconds> last_ttl_;
  std::uint64_t line_number_ = 0;
  StatementReader statements_{input_};
  Words words_;
};

}  // namespace

void read_zone(Input& input, const std::string& origin, Sink& sink) { ZoneReader(input, origin, sink).read(); }

}  // namespace larder::cli
