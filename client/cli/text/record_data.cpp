// The commonest types are converted here, since ldns takes microseconds for each record. ldns converts the others.
#include "client/cli/text/record_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "arena/support/base/error.hpp"
#include "client/cli/text/field_checks.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/ldns.hpp"
#include "client/cli/text/svc_params.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

using dns::Type;

constexpr std::string_view kGenericMark = "\\#";
// WKS records use the generic form, since ldns names their ports from /etc/services, which differs between hosts.
constexpr Type kWks{11};
constexpr Type kCert{37};

bool is_one_name(Type type) noexcept {
  return type == Type::ns || type == Type::cname || type == Type::ptr || type == Type::dname;
}

bool has_svc_params(Type type) noexcept { return type == Type::svcb || type == Type::https; }

std::string generic_text(Bytes data) {
  return fmt::format("{} {}{}{}", kGenericMark, data.size(), data.empty() ? "" : " ", hex_text(data));
}

std::string parse_generic(Words words) {
  if (words.empty()) throw Error("\\# needs a length");
  const std::size_t size = parse_number(words[0], 0xffff, "a length");
  std::string digits;
  for (const std::string_view word : words.subspan(1)) digits += word;
  if (digits.size() != 2 * size) throw Error(fmt::format("\\# {} is followed by {} hex digits", size, digits.size()));
  std::string data(size, '\0');
  for (std::size_t i = 0; i < size; ++i) {
    std::uint8_t byte = 0;
    const char* pair = digits.data() + 2 * i;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) throw Error(excerpt(digits) + " is not hex");
    data[i] = static_cast<char>(byte);
  }
  return data;
}

std::optional<std::string> strings_text(Bytes data) {
  std::string text;
  for (; !data.empty(); data = data.subspan(1 + data[0])) {
    if (data[0] >= data.size()) return std::nullopt;
    if (!text.empty()) text += ' ';
    text += quote(as_text(data.subspan(1, data[0])));
  }
  return text;
}

// A quote ends one string and starts the next even with no blank between them, as in "one""two".
std::size_t first_string_size(std::string_view word) noexcept {
  const bool is_quoted = word.starts_with('"');
  for (std::size_t i = is_quoted ? 1 : 0; i < word.size(); i += word[i] == '\\' ? 2 : 1) {
    if (word[i] == '"') return is_quoted ? i + 1 : i;
  }
  return word.size();
}

std::string parse_strings(Words words) {
  std::string data;
  for (std::string_view rest : words) {
    while (!rest.empty()) {
      const std::string_view text = rest.substr(0, first_string_size(rest));
      rest.remove_prefix(text.size());
      const std::string bytes = unquote(text);
      if (bytes.size() > 255) throw Error(excerpt(text) + " is longer than 255 bytes; split it into several strings");
      data += static_cast<char>(bytes.size());
      data += bytes;
    }
  }
  return data;
}

std::optional<std::string> one_name_text(Bytes data) {
  std::array<std::uint8_t, dns::kMaxNameBytes> name;
  std::size_t position = 0;
  const Bytes expanded(name.data(), dns::expand_name(data, position, name.data()));
  return same_bytes(expanded, data) ? std::optional(dns::name_text(data)) : std::nullopt;
}

std::optional<std::string> ldns_text(Type type, Bytes data) {
  std::vector<std::uint8_t> wire(2 + data.size());
  copy_bytes(dns::write16(wire.data(), data.size()), data);
  const Malloced<ldns_rr> record(ldns_rr_new());
  if (!record) throw std::bad_alloc();
  ldns_rr_set_type(record.get(), static_cast<ldns_rr_type>(type));
  std::size_t position = 0;
  if (ldns_wire2rdf(record.get(), wire.data(), wire.size(), &position) != LDNS_STATUS_OK) return std::nullopt;

  std::string text;
  for (std::size_t i = 0; i < ldns_rr_rd_count(record.get()); ++i) {
    const Malloced<char> field(ldns_rdf2str(ldns_rr_rdf(record.get(), i)));
    if (!field) return std::nullopt;
    text += ' ';
    text += trim(field.get());
  }
  return std::string(trim(text));
}

std::string ldns_parse(Type type, Words words, std::string_view origin) {
  // ldns refuses this too, but leaks memory when it does.
  if (type == kCert && as_number(words[0]) == 0) throw Error("CERT type 0 is reserved; write the record with \\#");
  const ldns_rr_descriptor* layout = ldns_rr_descript(static_cast<std::uint16_t>(type));
  const auto is_field = [&](std::size_t i, ldns_rdf_type kind) {
    return i < words.size() && i < ldns_rr_descriptor_maximum(layout) &&
           ldns_rr_descriptor_field_type(layout, i) == kind;
  };
  std::string line = ". 0 IN " + type_text(type);
  for (std::size_t i = 0; i < words.size(); ++i) {
    line += ' ';
    if (is_field(i, LDNS_RDF_TYPE_DNAME)) {
      line += '.';  // Names are parsed below, since ldns takes any first label "@" for the origin.
    } else {
      line += is_field(i, LDNS_RDF_TYPE_LONG_STR) ? quote(unquote(words[i])) : words[i];
    }
  }
  ldns_rr* parsed = nullptr;
  const ldns_status status = line.find('\0') != std::string::npos
                                 ? LDNS_STATUS_SYNTAX_RDATA_ERR
                                 : ldns_rr_new_frm_str(&parsed, line.c_str(), 0, nullptr, nullptr);
  if (status == LDNS_STATUS_MEM_ERR) throw std::bad_alloc();
  if (status != LDNS_STATUS_OK) {
    std::string text;
    for (const std::string_view word : words) text.append(word) += ' ';
    throw Error(fmt::format("{} is not {} data", excerpt(trim(text)), type_text(type)));
  }

  const Malloced<ldns_rr> record(parsed);
  std::string data;
  for (std::size_t i = 0; i < ldns_rr_rd_count(parsed); ++i) {
    const ldns_rdf* field = ldns_rr_rdf(parsed, i);
    if (i < words.size()) check_field(field, words.subspan(i));
    if (is_field(i, LDNS_RDF_TYPE_DNAME)) {
      data += parse_zone_name(words[i], origin);
    } else {
      data += as_text({ldns_rdf_data(field), ldns_rdf_size(field)});
    }
  }
  return data;
}

bool reads_back(Type type, const std::string& text, Bytes data) {
  if (!std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; })) return false;
  try {
    return parse_record_data(type, words_of(text), kRoot) == as_text(data);
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::string> usual_text(Type type, Bytes data) {
  if (data.empty() || type == kWks) return std::nullopt;
  if (type == Type::a || type == Type::aaaa) {
    return data.size() == (type == Type::a ? 4U : 16U) ? std::optional(address_text(data)) : std::nullopt;
  }
  if (type == Type::txt) return strings_text(data);
  if (is_one_name(type)) return one_name_text(data);
  std::optional<std::string> text = ldns_text(type, data);
  if (text && has_svc_params(type)) text = with_alpn_escaped(*text);
  return text && reads_back(type, *text, data) ? text : std::nullopt;
}

}  // namespace

std::string record_data_text(Type type, Bytes data) {
  std::optional<std::string> text = usual_text(type, data);
  return text ? std::move(*text) : generic_text(data);
}

std::string parse_record_data(Type type, Words words, std::string_view origin) {
  if (words.empty()) throw Error(fmt::format("the {} record has no data", type_text(type)));
  if (words[0] == kGenericMark) return parse_generic(words.subspan(1));
  if (type == Type::txt) return parse_strings(words);
  if (has_svc_params(type) && words.size() > 2) {
    return ldns_parse(type, words.first(2), origin) + parse_svc_params(words.subspan(2));
  }
  if (type != Type::a && type != Type::aaaa && !is_one_name(type)) return ldns_parse(type, words, origin);

  if (words.size() > 1) throw Error(fmt::format("{} follows the {} record's data", excerpt(words[1]), type_text(type)));
  if (is_one_name(type)) return parse_zone_name(words[0], origin);
  return parse_address(words[0], type == Type::a ? dns::Subnet::Family::ipv4 : dns::Subnet::Family::ipv6);
}

bool is_absolute(std::string_view name) noexcept {
  if (!name.ends_with('.')) return false;
  name.remove_suffix(1);
  const std::size_t backslashes = name.size() - (name.find_last_not_of('\\') + 1);
  return backslashes % 2 == 0;
}

std::string parse_zone_name(std::string_view word, std::string_view origin) {
  if (word == "@") return std::string(origin);
  if (word.starts_with('"')) throw Error(excerpt(word) + " is not a name; remove the quotes");
  std::string name = parse_typed_name(word);
  if (is_absolute(word)) return name;
  name.pop_back();
  name += origin;
  if (name.size() > dns::kMaxNameBytes) throw Error(excerpt(word) + " and the origin make a name of over 255 bytes");
  return name;
}

std::string hex_text(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::uint8_t byte : bytes) {
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
  }
  return text;
}

}  // namespace larder::cli
