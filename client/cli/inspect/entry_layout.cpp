#include "client/cli/inspect/entry_layout.hpp"

#include <fmt/core.h>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"
#include "client/lib/dns/answer_format.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

namespace format = dns::format;

std::string packed_name_text(const format::PackedName& name) {
  std::string labels = dns::name_text(text_bytes(std::string(as_text(name.labels)) + '\0'));
  if (!name.reference) return labels;
  return fmt::format("{}<label {}>", name.labels.empty() ? "" : labels, *name.reference);
}

// Cuts an entry into fields from the front, so that none is skipped or counted twice.
class FieldSplitter {
 public:
  explicit FieldSplitter(const CachedAnswer& cached) : cached_(cached), rest_(cached.entry.bytes()) {}

  std::vector<EntryField> run(Time now) {
    const arena::Entry& entry = cached_.entry;
    cut_to(entry.key().data(), "header",
           fmt::format("heat {}, key {} bytes, value {} bytes, discard in {} s, checksum", entry.heat(),
                       entry.key().size(), entry.value().size(), entry.discard_at() - now));
    if (cached_.is_unbound_entry) {
      unbound_question();
    } else {
      key();
    }
    leading_fields();
    if (cached_.answer.plain_count != 0) {
      plain_records();
    } else {
      sets();
    }
    cut(rest_.size(), "malformed", "");
    return std::move(fields_);
  }

 private:
  void cut(std::size_t size, std::string_view name, std::string meaning) {
    size = std::min(size, rest_.size());
    if (size == 0) return;
    fields_.push_back({cached_.entry.size() - rest_.size(), hex_text(rest_.first(size)), name, std::move(meaning)});
    rest_ = rest_.subspan(size);
  }
  void cut_to(const std::uint8_t* end, std::string_view name, std::string meaning) {
    if (end > rest_.data()) cut(end - rest_.data(), name, std::move(meaning));
  }
  void cut_seconds(std::string_view name) {
    format::Cursor cursor(rest_);
    const Seconds seconds = cursor.seconds();
    cut_to(cursor.rest().data(), name, fmt::format("{} s", seconds));
  }
  void cut_number(std::string_view name, std::string meaning) {
    format::Cursor cursor(rest_);
    cursor.number();
    cut_to(cursor.rest().data(), name, std::move(meaning));
  }

  void key() {
    const auto& [name, type, variant] = cached_.key;
    cut(name.size() - 1, "name", dns::name_text(text_bytes(name)) + ", from the root down");
    const dns::Key plain(dns::Query::about(text_bytes(name), type), {});
    cut(plain.bytes().size() - (name.size() - 1), "type", type_text(type));
    const std::size_t variant_bytes = cached_.entry.key().size() - plain.bytes().size();
    if (variant_bytes == 0) return;
    const std::string subnet_scope = subnet_scope_text(variant.subnet_scope, variant.subnet);
    cut(1, "variant",
        fmt::format(
            "{}, {}, {}{}", variant.checking_disabled ? "CD" : "no CD", variant.tag.empty() ? "no tag" : "a tag",
            subnet_scope.empty() ? "no subnet" : "subnet " + subnet_scope, variant.without_do ? ", without DO" : ""));
    cut(variant_bytes - 1 - variant.tag.size(), "subnet", subnet_text(variant.subnet));
    cut(variant.tag.size(), "tag", quote(variant.tag));
  }

  void unbound_question() {
    cut(2, "kind", "private to Unbound");
    cut(dns::UnboundKey::kHashBytes, "hash", "Unbound's key");
    cut_to(cached_.entry.value().data(), "database", std::to_string(rest_[0]));
    cut(1, "flags", "AA, RD, RA and CD, from bit 0 up");
    cut(cached_.key.name.size(), "name", dns::name_text(text_bytes(cached_.key.name)));
    cut(2, "type", type_text(cached_.key.type));
  }

  void leading_fields() {
    const dns::Answer& answer = cached_.answer;
    const std::uint8_t shape = rest_[0];
    cut(1, "shape",
        fmt::format("{}, asked={}{}{}", answer.plain_count == 0 ? "sets" : fmt::format("{} plain", answer.plain_count),
                    dnssec_level_name(answer.dnssec_level), answer.authentic ? ", AD" : "",
                    answer.authority_optional ? ", authority optional" : ""));
    cut_seconds("ttl");
    if ((shape & format::kHasStaleSeconds) != 0) cut_seconds("stale for");
    if (answer.plain_count == 0 && (shape & format::kHasRcode) != 0)
      cut_number("rcode", text::rcode_text(answer.rcode));
    cut_to(answer.records.data(), "errors", "a length, then Extended DNS Error options");
  }

  void plain_records() {
    const dns::Type type = cached_.key.type;
    for (unsigned i = 0; i < cached_.answer.plain_count && !rest_.empty(); ++i) {
      const std::size_t size = std::min(type == dns::Type::txt ? 1 + rest_[0] : dns::address_bytes(type), rest_.size());
      cut(size, "data", record_data_text(type, rest_.first(size)));
    }
  }

  void sets() {
    format::Cursor cursor(rest_);
    for (Seconds ttl = cached_.answer.ttl; !cursor.rest().empty();) {
      const std::uint8_t first = rest_[0];
      const format::SetHeader set = format::read_set_header(cursor, cached_.key.type, ttl);
      if (!cursor.ok()) return;
      ttl = set.ttl;
      cut(1, "set", fmt::format("{}, {} {}", section_name(set.section), set.count, type_text(set.type)));
      if ((first & format::kOtherType) == format::kOtherType) cut_number("type", type_text(set.type));
      if (set.owner) cut(set.owner->bytes.size(), "owner", packed_name_text(*set.owner));
      if ((first & format::kSameTtl) == 0) cut_seconds("ttl");
      cut_to(cursor.rest().data(), "count", std::to_string(set.count));
      for (std::uint32_t i = 0; i < set.count && cursor.ok(); ++i) record(cursor, set.type);
    }
  }

  void record(format::Cursor& cursor, dns::Type type) {
    const auto on_bytes = [&](Bytes bytes) {
      if (!cursor.ok()) return;
      cut_to(bytes.data(), "length", std::to_string(bytes.size()));
      cut(bytes.size(), "data",
          dns::layout_of(type).compressible ? numbers_text(bytes) : record_data_text(type, bytes));
    };
    format::read_record(cursor, type, on_bytes, [&](const format::PackedName& name) {
      cut(name.bytes.size(), "data", packed_name_text(name));
    });
  }

  // Returns the text of an MX record's preference, or of an SOA record's five numbers.
  static std::string numbers_text(Bytes bytes) {
    if (bytes.size() == 2) return std::to_string(dns::read16(bytes.data()));
    std::string text;
    for (; bytes.size() >= 4; bytes = bytes.subspan(4)) text += fmt::format("{} ", dns::read32(bytes.data()));
    return std::string(trim(text));
  }

  const CachedAnswer& cached_;
  Bytes rest_;
  std::vector<EntryField> fields_;
};

}  // namespace

std::vector<EntryField> explain(const CachedAnswer& cached, Time now) { return FieldSplitter(cached).run(now); }

PayloadSize measure_payload(const CachedAnswer& cached) {
  PayloadSize payload{.name_bytes = cached.key.name.size() - 1};
  if (cached.answer.plain_count != 0) return {payload.name_bytes, cached.answer.records.size()};
  format::Cursor cursor(cached.answer.records);
  while (!cursor.rest().empty()) {
    const format::SetHeader set = format::read_set_header(cursor, cached.key.type, 0);
    if (set.owner) payload.name_bytes += set.owner->bytes.size();
    for (std::uint32_t i = 0; i < set.count && cursor.ok(); ++i) {
      format::read_record(
          cursor, set.type, [&](Bytes bytes) { payload.record_data_bytes += bytes.size(); },
          [&](const format::PackedName& name) { payload.record_data_bytes += name.bytes.size(); });
    }
  }
  return payload;
}

}  // namespace larder::cli
