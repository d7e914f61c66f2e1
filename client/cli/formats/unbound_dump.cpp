// Reads the output of `unbound-control dump_cache`, which has sets of records, then messages that refer to them.
//
//   START_RRSET_CACHE
//   ;rrset [nsec_apex] TTL RECORDS SIGNATURES TRUST SECURITY     and then its records, one a line
//   END_RRSET_CACHE
//   START_MSG_CACHE
//   msg NAME CLASS TYPE FLAGS QUESTIONS TTL SECURITY ANSWER AUTHORITY ADDITIONAL ...
//   NAME CLASS TYPE FLAGS                                        for each set that the three counts promise
//   END_MSG_CACHE
//   EOF
//
// Only messages are answers: a set that no message refers to may be glue, which Unbound itself would not serve.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/formats/limits.hpp"
#include "client/cli/formats/record_line.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

// These are the values of Unbound's enum sec_status.
enum class Security : std::uint8_t { unchecked, bogus, indeterminate, insecure, sentinel_failure, secure };

Security parse_security(std::string_view word) {
  return static_cast<Security>(parse_number(word, static_cast<unsigned>(Security::secure), "a security status"));
}

class UnboundDumpReader {
 public:
  UnboundDumpReader(Input& input, Sink& sink) : input_(input), sink_(sink) {}

  void read() {
    bool ended = false;
    while (const auto untrimmed = input_.take_line()) {
      const std::string_view line = trim(*untrimmed);
      if (same_word(line, kUnboundDumpMark) || same_word(line, "START_MSG_CACHE")) {
        in_messages_ = !same_word(line, kUnboundDumpMark);
        ended = false;
      } else if (same_word(line, "END_RRSET_CACHE") || same_word(line, "END_MSG_CACHE") || same_word(line, "EOF")) {
        abandon();
        ended = in_messages_;
      } else if (!line.empty() && !line.starts_with('#')) {
        try_line(line);
      }
      if (message_ && references_left() == 0) deliver();
    }
    if (!ended) sink_.fault(input_.line_number(), "the dump is cut short: it has no END_MSG_CACHE");
  }

 private:
  struct Set {
    std::vector<Record> records;
    AnswerLimit limit;
    std::size_t promised = 0;
    bool at_apex = false;
    bool is_bogus = false;
  };
  struct Message {
    DecodedAnswer answer;
    AnswerLimit limit;
    std::uint64_t line = 0;
    Seconds ttl = 0;
    std::array<std::uint64_t, 3> references{};  // This counts the sets still to be read, by section.
    std::string_view skip_reason;
  };

  static std::string set_key(std::string_view owner, dns::Type type, bool at_apex) {
    return lower_case(owner).append(as_text(object_bytes(type))) + static_cast<char>(at_apex);
  }

  void try_line(std::string_view line) {
    constexpr std::string_view kSetMark = ";rrset";
    try {
      if (begins_with(line, kSetMark)) return begin_set(words_of(line.substr(kSetMark.size())));
      const auto words = words_of(line);
      if (words.empty()) return;
      if (in_messages_ && same_word(words[0], "msg")) return begin_message(words);
      if (message_) add_reference(words);
      if (set_) add_to_set(words);
    } catch (const Error& error) {
      sink_.fault(input_.line_number(), error.what());
      set_.reset();
      message_.reset();
    }
  }

  void abandon() {
    if (set_) sink_.fault(input_.line_number(), "the set above has fewer records than it says");
    if (message_) sink_.fault(message_->line, "the message has fewer sets than it says");
    set_.reset();
    message_.reset();
  }

  void begin_set(Words words) {
    abandon();
    const bool at_apex = !words.empty() && same_word(words[0], "nsec_apex");
    words = words.subspan(at_apex ? 1 : 0);
    if (words.size() < 5) throw Error("';rrset' is followed by five numbers");
    const Security security = parse_security(words[4]);
    validates_ |= security != Security::unchecked;
    const std::size_t count = parse_number(words[1], 0xffff, "a count") + parse_number(words[2], 0xffff, "a count");
    set_ = Set{.promised = count, .at_apex = at_apex, .is_bogus = security == Security::bogus};
  }

  void add_to_set(Words words) {
    std::optional<Record> record = parse_whole_record(words);
    if (!set_ || !record) return set_.reset();
    if (set_->limit.admit(*record)) {
      file_limit_.count(*record, set_->records.empty());
      set_->records.push_back(std::move(*record));
    }
    if (set_->limit.offered() < set_->promised) return;
    std::string key = set_key(set_->records[0].owner, set_->records[0].type, set_->at_apex);
    sets_.insert_or_assign(std::move(key), std::move(*set_));
    set_.reset();
  }

  void begin_message(Words words) {
    abandon();
    if (words.size() < 11) throw Error("'msg' is followed by a question and seven numbers");
    const Security security = parse_security(words[7]);
    const auto flags = parse_number(words[4], 0xffff, "a word of flags");
    Message message{.line = input_.line_number(), .ttl = parse_ttl(words[6])};
    // An answer that Unbound has yet to validate may serve only queries with the CD (checking disabled) flag.
    message.answer = {.name = parse_typed_name(words[1]),
                      .type = parse_type(words[3]),
                      .checking_disabled = validates_ && security == Security::unchecked,
                      .rcode = static_cast<dns::Rcode>(flags & dns::flag::kRcode),
                      .authentic = security == Security::secure,
                      .dnssec_level = dns::DnssecLevel::dnssec};
    for (std::size_t i = 0; i < 3; ++i) message.references[i] = parse_number(words[8 + i], 0xffff, "a count");
    if (security == Security::bogus || security == Security::sentinel_failure) message.skip_reason = kBogus;
    if (!same_word(words[2], "IN")) message.skip_reason = kOtherClass;
    message_ = std::move(message);
  }

  void add_reference(Words words) {
    if (!message_) return;
    if (words.size() != 4) throw Error("a message refers to a set by name, class, type and flags");
    auto& references = message_->references;
    const auto section = std::find_if(references.begin(), references.end(), [](auto left) { return left > 0; });
    --*section;
    if (!message_->skip_reason.empty()) return;
    const bool at_apex = (parse_number(words[3], 0xffffffff, "a word of flags") & 1) != 0;
    const auto found = sets_.find(set_key(parse_typed_name(words[0]), parse_type(words[2]), at_apex));
    if (found == sets_.end() || found->second.is_bogus) {
      message_->skip_reason = found == sets_.end() ? "some of its records are not in the dump" : kBogus;
      return;
    }
    for (Record record : found->second.records) {
      if (!message_->limit.admit(record)) return;
      record.section = static_cast<dns::Section>(section - references.begin());
      record.ttl = std::min(record.ttl, message_->ttl);
      message_->answer.records.push_back(std::move(record));
    }
  }

  [[nodiscard]] std::uint64_t references_left() const noexcept {
    return message_ ? message_->references[0] + message_->references[1] + message_->references[2] : 0;
  }

  void deliver() {
    const std::optional<Message> message = std::exchange(message_, std::nullopt);
    if (!message) return;
    if (!message->skip_reason.empty()) return sink_.skip(message->line, message->skip_reason);
    sink_.add(message->answer, {message->line});
  }

  static constexpr std::string_view kBogus = "Unbound found it bogus";

  Input& input_;
  Sink& sink_;
  std::unordered_map<std::string, Set> sets_;
  FileLimit file_limit_;
  std::optional<Set> set_;
  std::optional<Message> message_;
  bool in_messages_ = false;
  bool validates_ = false;
};

}  // namespace

void read_unbound_dump(Input& input, Sink& sink) { UnboundDumpReader(input, sink).read(); }

}  // namespace larder::cli
