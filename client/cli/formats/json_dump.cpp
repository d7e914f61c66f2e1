// Reads and writes JSON dumps, which have one object on each line. docs/cli.md lists the keys.
#include <nlohmann/json.hpp>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

using Json = nlohmann::json;

constexpr std::array<dns::Section, 3> kSections = {dns::Section::answer, dns::Section::authority,
                                                   dns::Section::additional};

std::vector<JsonObject> section_json(const DecodedAnswer& answer, dns::Section section) {
  std::vector<JsonObject> records;
  for (const Record& record : answer.records) {
    if (record.section != section) continue;
    records.emplace_back()
        .add("name", dns::name_text(text_bytes(record.owner)))
        .add("ttl", record.ttl)
        .add("type", type_text(record.type))
        .add("data", record_data_text(record.type, text_bytes(record.data)));
  }
  return records;
}

// Returns null if the member is absent or is JSON null.
const Json* member(const Json& object, std::string_view key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (found->type() != type)
    throw Error(fmt::format(
        "\"{}\" must be {}", key,
        type == Json::value_t::number_unsigned ? "a whole number" : fmt::format("of type {}", Json(type).type_name())));
  return &*found;
}

std::optional<std::string_view> optional_string(const Json& object, std::string_view key) {
  const Json* value = member(object, key, Json::value_t::string);
  return value != nullptr ? std::optional<std::string_view>(value->get_ref<const std::string&>()) : std::nullopt;
}

std::string_view required_string(const Json& object, std::string_view key) {
  if (const auto text = optional_string(object, key)) return *text;
  throw Error(fmt::format("\"{}\" is missing", key));
}

std::uint32_t required_number(const Json& object, std::string_view key, std::uint32_t most) {
  const Json* value = member(object, key, Json::value_t::number_unsigned);
  if (value == nullptr || value->get<std::uint64_t>() > most)
    throw Error(fmt::format("\"{}\" must be from 0 to {}", key, most));
  return value->get<std::uint32_t>();
}

bool is_set(const Json& object, std::string_view key) {
  const Json* value = member(object, key, Json::value_t::boolean);
  return value != nullptr && value->get<bool>();
}

const Json& elements(const Json& object, std::string_view key) {
  static const Json none = Json::array();
  const Json* value = member(object, key, Json::value_t::array);
  return value != nullptr ? *value : none;
}

DecodedAnswer answer_from_json(const Json& object) {
  DecodedAnswer answer{.name = parse_typed_name(required_string(object, "name")),
                       .type = parse_type(required_string(object, "type")),
                       .checking_disabled = is_set(object, "cd"),
                       .tag = unescape(optional_string(object, "tag").value_or("")),
                       .without_do = is_set(object, "without_do"),
                       .is_unbound_entry = is_set(object, "unbound"),
                       .rcode = parse_rcode(optional_string(object, "rcode").value_or("NOERROR")),
                       .authentic = is_set(object, "ad"),
                       .dnssec_level = parse_dnssec_level(optional_string(object, "asked").value_or("plain"))};
  check_tag(answer.tag);
  if (const auto subnet = optional_string(object, "subnet")) parse_subnet_scope(*subnet, answer);
  for (const dns::Section section : kSections) {
    for (const Json& record : elements(object, section_name(section))) {
      const dns::Type type = parse_type(required_string(record, "type"));
      answer.records.push_back({section, parse_typed_name(required_string(record, "name")), type,
                                required_number(record, "ttl", 0xffffffff),
                                parse_record_data(type, words_of(required_string(record, "data")), kRoot)});
    }
  }
  for (const Json& error : elements(object, "errors")) {
    answer.errors.push_back({static_cast<std::uint16_t>(required_number(error, "code", 0xffff)),
                             unescape(optional_string(error, "text").value_or(""))});
  }
  return answer;
}

void read_json_entry(std::string_view text, std::uint64_t line, Sink& sink) {
  DecodedAnswer answer;
  SourcePosition from{line};
  try {
    const Json object = Json::parse(text, nullptr, false);
    if (!object.is_object()) throw Error("it is not a whole JSON object");
    if (is_set(object, "stale")) return sink.skip(line, kExpired);
    answer = answer_from_json(object);
    if (const auto time = optional_string(object, "time")) from.unix_seconds = parse_time(*time);
  } catch (const Error& error) {
    return sink.fault(line, error.what());
  }
  sink.add(answer, from);
}

// Finds where each top-level object ends, so that a dump still streams after jq has indented it or made it an array.
class ObjectSplitter {
 public:
  explicit ObjectSplitter(Sink& sink) : sink_(sink) {}

  void read(std::string_view line, std::uint64_t number) {
    // A whole object on an unindented line ends any unfinished one, so that a broken line does not spoil the next.
    if (line.starts_with("{\"") && line.ends_with('}')) finish();
    bool in_string = false;
    std::size_t start = 0;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      if (in_string) {
        if (c == '\\') ++i;
        in_string = c != '"';
      } else if (depth_ > 0) {
        in_string = c == '"';
        depth_ += static_cast<int>(c == '{') - static_cast<int>(c == '}');
        values_ += c == ',' || c == '[' || c == '{' ? 1 : 0;
        if (depth_ == 0) end_object(line.substr(start, i + 1 - start));
      } else if (c == '{') {
        depth_ = 1;
        values_ = 0;
        start = i;
        first_line_ = number;
      } else if (std::string_view(" \t[],").find(c) == std::string_view::npos) {
        if (c != '#') sink_.fault(number, excerpt(line.substr(i)) + " is not a JSON object");
        return;
      }
    }
    if (depth_ > 0) text_.append(line.substr(start)) += '\n';
    if (in_string || text_.size() > Input::kMaxLineBytes) finish();
  }

  void finish() {
    if (std::exchange(depth_, 0) > 0) sink_.fault(first_line_, "it is not a whole JSON object");
    text_.clear();
  }

 private:
  // The parser's tree takes about 100 bytes for each value. The largest answer has fewer than 40,000.
  static constexpr std::size_t kMaxValues = 131'072;

  void end_object(std::string_view last_part) {
    if (values_ > kMaxValues) {
      sink_.fault(first_line_, "the object has over 131,072 values, which no entry has");
    } else {
      read_json_entry(text_.append(last_part), first_line_, sink_);
    }
    text_.clear();
  }

  Sink& sink_;
  std::string text_;
  std::uint64_t first_line_ = 0;
  std::size_t values_ = 0;
  int depth_ = 0;
};

}  // namespace

JsonObject listing_json(const Listing& listing) {
  const DecodedAnswer& answer = listing.answer;
  JsonObject object;
  object.add("name", dns::name_text(text_bytes(answer.name)))
      .add("type", type_text(answer.type))
      .add("rcode", text::rcode_text(answer.rcode))
      .add("ad", answer.authentic)
      .add("cd", answer.checking_disabled)
      .add("asked", dnssec_level_name(answer.dnssec_level));
  if (!answer.tag.empty()) object.add_bytes("tag", answer.tag);
  if (answer.subnet_scope != dns::SubnetScope::no_subnet)
    object.add("subnet", subnet_scope_text(answer.subnet_scope, answer.subnet));
  if (answer.without_do) object.add("without_do", true);
  if (answer.is_unbound_entry) object.add("unbound", true);
  for (const dns::Section section : kSections) object.add(section_name(section), section_json(answer, section));
  std::vector<JsonObject> errors;
  for (const ExtendedError& error : answer.errors) {
    errors.emplace_back().add("code", error.code).add_bytes("text", error.text);
  }
  return object.add("errors", errors)
      .add("time", time_text(listing.unix_seconds))
      .add("stale", listing.stale)
      .add("ttl", listing.ttl_left)
      .add("age", listing.age)
      .add("stored", time_text(listing.stored_at()))
      .add("hits", listing.hits)
      .add("segment", listing.segment)
      .add("bytes", listing.bytes);
}

void read_json_dump(Input& input, Sink& sink) {
  ObjectSplitter splitter(sink);
  while (const auto line = input.take_line()) splitter.read(*line, input.line_number());
  splitter.finish();
}

}  // namespace larder::cli
