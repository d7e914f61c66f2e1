// Reads the output of `rndc dumpdb`. It is a zone file, but its comments say which records BIND would serve:
//
//   ; Cache dump of view '_default' (cache _default)
//   $DATE 20260131120000                     the time at which the TTLs were current
//   ; authanswer                             how far BIND trusts the set that follows
//   www.example.  297  IN A  192.0.2.1
//   ; answer
//                 197  \-AAAA  ;-$NXRRSET    a denial, and then the records that came with it
//   ; example. SOA ns.example. admin.example. 1 2 3 4 200
//   ; Dump complete
//
// BIND keeps each link of an alias chain apart, so all sets are held in memory until the end, and then joined.
#include <algorithm>
#include <ctime>
#include <map>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/formats/limits.hpp"
#include "client/cli/formats/record_line.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

constexpr std::string_view kNotAnAnswer = "glue or additional data, which BIND would not give as an answer";
constexpr std::string_view kPending = "BIND has yet to validate it";
constexpr std::string_view kNoSoa = "a denial with no SOA record";
constexpr std::string_view kNotInCache = "a record of one of BIND's own zones";
constexpr std::string_view kOtherView = "in another view than the first that has answers";

// What BIND holds for one name and type: a record set with its signatures, or a denial with its SOA record.
struct CachedSet {
  std::uint64_t line = 0;
  bool is_secure = false;
  bool is_denial = false;
  bool lacks_proof = false;  // A validating client needs records that the dump leaves out.
  dns::Rcode rcode = dns::Rcode::noerror;
  AnswerLimit limit;
  std::vector<Record> records;
};

bool is_signature(const Record& record) noexcept { return record.type == dns::Type::rrsig && record.data.size() >= 4; }

// A signature with fewer labels than its owner was made for a wildcard (RFC 4035 section 5.3.4).
bool is_from_wildcard(const Record& signature) noexcept {
  Bytes name = text_bytes(signature.owner);
  std::size_t labels = 0;
  if (signature.owner.starts_with("\1*")) name = name.subspan(2);
  for (; name[0] != 0; name = name.subspan(name[0] + 1U)) ++labels;
  return text_bytes(signature.data)[3] < labels;
}

class BindCache {
 public:
  void add(const std::string& name, dns::Type type, CachedSet set) {
    for (const Record& record : set.records) file_limit_.count(record, &record == set.records.data());
    // Signatures come as a set of their own, after the one that they cover.
    const bool is_signatures = is_signature(set.records[0]);
    if (is_signatures) type = dns::Type{dns::read16(text_bytes(set.records[0].data).data())};
    Key key{lower_case(name), type};
    if (!is_signatures) {
      last_ = &sets_.insert_or_assign(std::move(key), std::move(set)).first->second;
      return;
    }
    const auto covered = sets_.find(key);
    if (covered == sets_.end() || covered->second.is_denial) return;
    for (Record& record : set.records) {
      covered->second.lacks_proof |= is_from_wildcard(record);
      if (covered->second.limit.admit(record)) covered->second.records.push_back(std::move(record));
    }
  }

  // Call this when lines are lost, since they may have been the signatures of the set above.
  void note_gap() noexcept {
    if (last_ != nullptr) last_->lacks_proof = true;
  }

  [[nodiscard]] bool empty() const noexcept { return sets_.empty(); }

  void deliver(std::optional<std::int64_t> date, Sink& sink) const {
    for (const auto& [key, set] : sets_) {
      const SourcePosition from{set.line, date};
      deliver_chain(key.first, key.second, {&set}, from, sink);
      if (key.second == dns::Type::cname && !set.is_denial) deliver_alias(key.first, set, from, sink);
    }
  }

 private:
  using Key = std::pair<std::string, dns::Type>;
  using Chain = std::vector<const CachedSet*>;

  // BIND follows no more aliases than this.
  static constexpr std::size_t kMaxAliases = 16;

  // Makes an answer for each type that the end of the alias chain has.
  void deliver_alias(const std::string& name, const CachedSet& alias, const SourcePosition& from, Sink& sink) const {
    Chain chain{&alias};
    std::string target;
    while (true) {
      target = lower_case(chain.back()->records[0].data);
      const auto next = sets_.find({target, dns::Type::cname});
      if (next == sets_.end() || next->second.is_denial) break;
      if (chain.size() == kMaxAliases) return;
      chain.push_back(&next->second);
    }
    chain.emplace_back();
    for (auto end = sets_.lower_bound({target, {}}); end != sets_.end() && end->first.first == target; ++end) {
      // An alias has its own records of these types.
      if (end->first.second == dns::Type::cname || end->first.second == dns::Type::nsec) continue;
      chain.back() = &end->second;
      deliver_chain(name, end->first.second, chain, from, sink);
    }
  }

  static void deliver_chain(const std::string& name, dns::Type type, const Chain& chain, const SourcePosition& from,
                            Sink& sink) {
    const bool has_proofs = std::ranges::none_of(chain, [](const CachedSet* set) {
      return set->lacks_proof || (set->is_secure && std::ranges::none_of(set->records, is_signature));
    });
    DecodedAnswer answer{.name = name,
                         .type = type,
                         .rcode = chain.back()->rcode,
                         .authentic = std::ranges::all_of(chain, &CachedSet::is_secure),
                         .dnssec_level = has_proofs ? dns::DnssecLevel::dnssec : dns::DnssecLevel::ad_bit};
    for (const CachedSet* set : chain) {
      for (const Record& record : set->records) {
        if (has_proofs || !is_signature(record)) answer.records.push_back(record);
      }
    }
    if (type != dns::Type::any || answer.rcode != dns::Rcode::nxdomain) return sink.add(answer, from);
    // BIND denies all types at once, and larder keeps an answer for each. These are the ones that clients ask for.
    for (const dns::Type common : {dns::Type::a, dns::Type::aaaa, dns::Type::https}) {
      answer.type = common;
      sink.add(answer, from);
    }
  }

  std::map<Key, CachedSet> sets_;
  CachedSet* last_ = nullptr;
  FileLimit file_limit_;
};

std::int64_t parse_bind_date(Words words) {
  const std::string text(words.size() == 2 ? words[1] : "");
  std::tm parts{};
  if (text.size() != 14 || strptime(text.c_str(), "%Y%m%d%H%M%S", &parts) != text.c_str() + text.size()) {
    throw Error("$DATE takes a time such as 20260131120000");
  }
  return timegm(&parts);
}

class BindDumpReader {
 public:
  BindDumpReader(Input& input, Sink& sink) : input_(input), sink_(sink) {}

  void read() {
    while (const auto line = input_.take_line()) {
      const std::uint64_t number = input_.line_number();
      try {
        if (trim(*line).starts_with(';')) {
          read_comment(trim(*line));
        } else if (!trim(*line).starts_with('#')) {
          read_statement(*line, number);
        }
      } catch (const Error& error) {
        sink_.fault(number, error.what());
        cache_.note_gap();
        if (set_) set_->skip_reason = kIncompleteSet;
      }
    }
    if (is_unfinished_) {
      // rndc returns before the dump is written. The last set may lack records, so it is dropped.
      sink_.fault(input_.line_number(), "the dump is cut short: it has no '; Dump complete' line");
      cache_.note_gap();
    } else {
      end_set();
    }
    cache_.deliver(date_, sink_);
  }

 private:
  struct OpenSet {
    CachedSet set;
    std::string_view skip_reason;
    std::string name;
    std::optional<dns::Type> type;
    Seconds ttl = 0;
  };

  void read_comment(std::string_view comment) {
    const std::string_view text = trim(comment.substr(1));
    if (comment.starts_with(kBindViewMark) || comment.starts_with(kBindCacheMark)) {
      end_set();
      is_unfinished_ = true;
      // Views may have different answers for one name, and larder would give them to every client.
      section_skip_reason_ = cache_.empty() ? "" : kOtherView;
    } else if (text.starts_with("Zone dump of")) {
      end_set();
      section_skip_reason_ = kNotInCache;
    } else if (text == "Dump complete" || text == "Address database dump") {
      end_set();
      is_unfinished_ = text != "Dump complete";
    } else if (text == "secure" || text == "answer" || text == "authanswer" || text == "authauthority" ||
               text == "local") {
      begin_set("");
      set_->set.is_secure = text == "secure";
    } else if (text == "glue" || text == "additional" || text == "none") {
      begin_set(kNotAnAnswer);
    } else if (text == "pending-answer" || text == "pending-additional") {
      begin_set(kPending);
    } else if (set_ && set_->set.is_denial) {
      read_record_of_denial(text);
    } else if (set_ && !set_->type && (text.starts_with("stale") || text.starts_with("expired"))) {
      set_->skip_reason = kExpired;
    }
  }

  void read_record_of_denial(std::string_view text) {
    const std::vector<std::string_view> words = words_of(text);
    if (words.size() < 3) return;
    // The dump has "..." in place of each signature.
    set_->set.lacks_proof |= words[1] == "RRSIG";
    if (words[1] != "SOA") return;
    add({.section = dns::Section::authority,
         .owner = parse_typed_name(words[0]),
         .type = dns::Type::soa,
         .ttl = set_->ttl,
         .data = parse_record_data(dns::Type::soa, Words(words).subspan(2), kRoot)});
  }

  void read_statement(std::string_view line, std::uint64_t number) {
    const bool has_owner = leading_blank(line) == 0;
    const bool is_nxdomain = line.find(";-$NXDOMAIN") != std::string_view::npos;
    Words words = statements_.read(line);
    if (words.empty()) return;
    if (!section_skip_reason_.empty()) {
      if (!words[0].starts_with('$')) sink_.skip(number, section_skip_reason_);
      return;
    }
    if (same_word(words[0], "$DATE")) return void(date_ = parse_bind_date(words));
    if (has_owner) {
      owner_.clear();
      owner_ = parse_typed_name(words[0]);
      words = words.subspan(1);
    }
    if (owner_.empty()) throw Error("it is indented, and no line above gives it an owner");
    if (!set_ || (set_->type && set_->name != owner_)) {
      end_set();
      throw Error("no comment above it says how far BIND trusts it; load the dump with its comments");
    }
    if (!date_) throw Error("no $DATE above it says how old its TTL is");
    if (!set_->type) set_->set.line = number;
    read_record(words, is_nxdomain);
  }

  void read_record(Words words, bool is_nxdomain) {
    // A denial's last word is its type, after "\-".
    const bool is_denial = words.size() <= 3 && !words.empty() && words.back().starts_with("\\-") &&
                           (words.size() < 3 || !as_type(words[1]));
    std::vector<std::string_view> denial_words;
    if (is_denial) {
      denial_words.assign(words.begin(), words.end());
      denial_words.back().remove_prefix(2);
    }
    const RecordFields fields = RecordFields::parse(is_denial ? Words(denial_words) : words);
    if (!fields.ttl) throw Error("the record has no TTL");
    if (set_->type.value_or(fields.type) != fields.type) throw Error("its type is not that of its set");
    if (!fields.is_internet) set_->skip_reason = kOtherClass;
    set_->name = owner_;
    set_->type = fields.type;
    set_->ttl = *fields.ttl;
    set_->set.is_denial = is_denial;
    if (is_denial && is_nxdomain) set_->set.rcode = dns::Rcode::nxdomain;
    if (is_denial || !set_->skip_reason.empty()) return;
    add({.owner = owner_,
         .type = fields.type,
         .ttl = *fields.ttl,
         .data = parse_record_data(fields.type, fields.data, kRoot)});
  }

  void add(Record record) {
    if (set_->set.limit.admit(record)) set_->set.records.push_back(std::move(record));
  }

  void begin_set(std::string_view skip_reason) {
    end_set();
    set_ = OpenSet{.skip_reason = skip_reason};
  }

  void end_set() {
    std::optional<OpenSet> open = std::exchange(set_, std::nullopt);
    if (!open || !open->type) return;
    if (open->skip_reason.empty() && open->set.records.empty()) open->skip_reason = kNoSoa;
    if (!open->skip_reason.empty()) return sink_.skip(open->set.line, open->skip_reason);
    cache_.add(open->name, *open->type, std::move(open->set));
  }

  Input& input_;
  Sink& sink_;
  StatementReader statements_{input_};
  BindCache cache_;
  std::optional<std::int64_t> date_;
  std::string owner_;
  std::optional<OpenSet> set_;
  std::string_view section_skip_reason_;
  bool is_unfinished_ = false;
};

}  // namespace

void read_bind_dump(Input& input, Sink& sink) { BindDumpReader(input, sink).read(); }

}  // namespace larder::cli
