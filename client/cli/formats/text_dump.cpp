// Reads and writes text dumps. An entry is its records, as dig prints them, between two comments:
//
//   ;; ENTRY: www.example.com. A NOERROR ad asked=do tag="blue" time=2026-01-31T12:00:00Z
//   ;; ANSWER SECTION:
//   www.example.com.  297  IN  A  192.0.2.1
//   ;; CACHED: fresh, TTL 297 s, age 3 s, about 7 hits, segment 3, 45 bytes, stored 2026-01-31T11:59:57Z
//
// The first comment has all that a load needs. The last is for people, and also proves that the entry is complete.
#include <algorithm>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/formats/limits.hpp"
#include "client/cli/formats/record_line.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

constexpr std::string_view kErrorMark = ";; EDE:";
constexpr std::string_view kEndMark = ";; CACHED:";
constexpr std::array<std::string_view, 3> kSectionMarks = {
    ";; ANSWER SECTION:", ";; AUTHORITY SECTION:", ";; ADDITIONAL SECTION:"};

// Returns the rest of a comment that starts with `mark`, however it is spaced.
std::optional<std::string_view> after_mark(std::string_view line, std::string_view mark) noexcept {
  for (const char expected : mark) {
    if (expected == ' ') continue;
    line = trim(line);
    if (!begins_with(line, {&expected, 1})) return std::nullopt;
    line.remove_prefix(1);
  }
  return line;
}

class TextDumpReader {
 public:
  explicit TextDumpReader(Sink& sink) : sink_(sink) {}

  void read(std::string_view line, std::uint64_t number) {
    line = trim(line);
    if (line.empty()) return;
    const auto heading = after_mark(line, kTextDumpMark);
    if (heading) finish();
    if (after_mark(line, kEndMark)) return store();
    try {
      if (heading) {
        begin(words_of(*heading), number);
      } else if (state_ != State::broken) {
        read_within(line);
      }
    } catch (const Error& error) {
      sink_.fault(number, error.what());
      state_ = State::broken;
    }
  }

  void finish() {
    if (state_ == State::within) sink_.fault(from_.position, "the entry is cut short: it has no ';; CACHED:' line");
    state_ = State::between;
  }

 private:
  enum class State { between, within, broken };

  void begin(Words words, std::uint64_t number) {
    if (words.size() < 3) throw Error("an entry starts with its name, type and rcode");
    answer_ = {.name = parse_typed_name(words[0]), .type = parse_type(words[1]), .rcode = parse_rcode(words[2])};
    limit_ = {};
    from_ = {number};
    section_ = dns::Section::answer;
    stale_ = false;
    for (const std::string_view word : words.subspan(3)) {
      const std::size_t equals = std::min(word.find('='), word.size());
      set(lower_case(word.substr(0, equals)), word.substr(std::min(equals + 1, word.size())));
    }
    state_ = State::within;
  }

  void set(const std::string& key, std::string_view value) {
    if (key == "unbound") {
      answer_.is_unbound_entry = true;
    } else if (key == "stale") {
      stale_ = true;
    } else if (key == "ad") {
      answer_.authentic = true;
    } else if (key == "cd") {
      answer_.checking_disabled = true;
    } else if (key == "without-do") {
      answer_.without_do = true;
    } else if (key == "tag") {
      check_tag(answer_.tag = unquote(value));
    } else if (key == "subnet") {
      parse_subnet_scope(value, answer_);
    } else if (key == "asked") {
      answer_.dnssec_level = parse_dnssec_level(value);
    } else if (key == "time") {
      from_.unix_seconds = parse_time(value);
    } else {
      // An unknown word might restrict which clients the answer serves, so it cannot be ignored.
      throw Error(excerpt(key) + " is unknown to this version of larder");
    }
  }

  void read_within(std::string_view line) {
    if (line.front() == '#') return;
    if (line.front() != ';') {
      if (state_ == State::between) throw Error("a record stands outside any entry; load it from a zone file");
      const auto words = words_of(line);
      std::optional<Record> record = words.empty() ? std::nullopt : parse_whole_record(words);
      if (!record) throw Error("it is not a record of class IN");
      record->section = section_;
      if (limit_.admit(*record)) answer_.records.push_back(std::move(*record));
    } else if (const auto error = after_mark(line, kErrorMark)) {
      const auto words = words_of(*error);
      const auto code = parse_number(words.empty() ? "" : words.front(), 0xffff, "an error code");
      const bool has_text = words.back().starts_with('"');
      ExtendedError option{static_cast<std::uint16_t>(code), has_text ? unquote(words.back()) : ""};
      if (limit_.admit(option)) answer_.errors.push_back(std::move(option));
    }
    for (std::size_t i = 0; i < kSectionMarks.size(); ++i) {
      if (after_mark(line, kSectionMarks[i])) section_ = static_cast<dns::Section>(i);
    }
  }

  void store() {
    if (std::exchange(state_, State::between) != State::within) return;
    if (stale_) return sink_.skip(from_.position, kExpired);
    std::stable_sort(answer_.records.begin(), answer_.records.end(),
                     [](const Record& a, const Record& b) { return a.section < b.section; });
    sink_.add(answer_, from_);
  }

  Sink& sink_;
  State state_ = State::between;
  DecodedAnswer answer_;
  AnswerLimit limit_;
  SourcePosition from_;
  dns::Section section_ = dns::Section::answer;
  bool stale_ = false;
};

}  // namespace

std::string variant_text(const Listing& listing) {
  const DecodedAnswer& answer = listing.answer;
  std::string text = fmt::format("{} {}", question_text(answer.name, answer.type), text::rcode_text(answer.rcode));
  if (answer.is_unbound_entry) text += " unbound";
  if (listing.stale) text += " stale";
  if (answer.authentic) text += " ad";
  if (answer.checking_disabled) text += " cd";
  if (answer.without_do) text += " without-do";
  if (!answer.tag.empty()) text += " tag=" + quote(answer.tag);
  if (answer.subnet_scope != dns::SubnetScope::no_subnet)
    text += " subnet=" + subnet_scope_text(answer.subnet_scope, answer.subnet);
  return text;
}

void write_text(const Listing& listing, Output& out) {
  const std::string heading =
      fmt::format("{} {} asked={} time={}", kTextDumpMark, variant_text(listing),
                  dnssec_level_name(listing.answer.dnssec_level), time_text(listing.unix_seconds));
  out.line("{}", out.paint(Style::bold, heading));
  for (const ExtendedError& error : listing.answer.errors) {
    std::string text = fmt::format("{} {}", kErrorMark, error.code);
    if (const std::string_view name = extended_error_name(error.code); !name.empty())
      text += fmt::format(" ({})", name);
    if (!error.text.empty()) text += ' ' + quote(error.text);
    out.line("{}", out.paint(Style::yellow, text));
  }
  std::optional<dns::Section> section;
  for (const Record& record : listing.answer.records) {
    if (std::exchange(section, record.section) != record.section) {
      out.line("{}", out.paint(Style::dim, kSectionMarks[static_cast<std::size_t>(record.section)]));
    }
    out.line("{}", record_text(record));
  }
  const std::string hits = listing.hits <= 1 ? (listing.hits == 0 ? "no hits" : "about 1 hit")
                                             : fmt::format("about {} hits", count_text(listing.hits));
  out.line("{} {}, TTL {} s, age {} s, {}, segment {}, {} bytes, stored {}\n", kEndMark,
           listing.stale ? out.paint(Style::yellow, "stale") : out.paint(Style::green, "fresh"), listing.ttl_left,
           listing.age, hits, listing.segment, listing.bytes, time_text(listing.stored_at()));
}

void read_text_dump(Input& input, Sink& sink) {
  TextDumpReader reader(sink);
  while (const auto line = input.take_line()) reader.read(*line, input.line_number());
  reader.finish();
}

}  // namespace larder::cli
