#include "client/cli/formats/record_line.hpp"

#include <fmt/core.h>

#include <utility>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {

std::string record_text(const Record& record) {
  // Like dig, put the TTL at column 24 and the class at column 32.
  std::string owner = dns::name_text(text_bytes(record.owner));
  if (owner.starts_with('#')) owner.insert(0, 1, '\\');  // A load takes a leading # for a comment.
  const std::size_t tabs = owner.size() < 16 ? 3 - owner.size() / 8 : 1;
  return fmt::format("{}{:\t<{}}{}\tIN\t{}\t{}", owner, "", tabs, record.ttl, type_text(record.type),
                     record_data_text(record.type, text_bytes(record.data)));
}

Words StatementReader::read(std::string_view line) {
  words_.clear();
  int depth = split_words(line, words_);
  if (depth == 0) return words_;
  joined_.clear();
  while (true) {
    for (const std::string_view word : std::exchange(words_, {})) joined_.append(word) += ' ';
    if (depth == 0) break;
    const auto next = depth > 0 && joined_.size() < Input::kMaxLineBytes ? input_.take_line() : std::nullopt;
    if (!next) throw Error("its parentheses do not match");
    depth += split_words(*next, words_);
  }
  split_words(joined_, words_);
  return words_;
}

RecordFields RecordFields::parse(Words words) {
  RecordFields fields;
  for (; !words.empty(); words = words.subspan(1)) {
    const std::string_view word = words[0];
    if (word[0] >= '0' && word[0] <= '9' && !fields.ttl) {
      fields.ttl = parse_ttl(word);
    } else if (same_word(word, "CH") || same_word(word, "HS") || begins_with(word, "CLASS")) {
      fields.is_internet = same_word(word, "CLASS1");
    } else if (!same_word(word, "IN")) {
      const auto type = as_type(word);
      if (!type) throw Error(excerpt(word) + " is not a record type");
      fields.type = *type;
      fields.data = words.subspan(1);
      return fields;
    }
  }
  throw Error("it has no record type");
}

std::optional<Record> parse_whole_record(Words words) {
  const RecordFields fields = RecordFields::parse(words.subspan(1));
  if (!fields.ttl) throw Error("the record has no TTL");
  if (!fields.is_internet) return std::nullopt;
  return Record{.owner = parse_typed_name(words[0]),
                .type = fields.type,
                .ttl = *fields.ttl,
                .data = parse_record_data(fields.type, fields.data, kRoot)};
}

}  // namespace larder::cli
