#include "client/cli/text/svc_params.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/ldns.hpp"

namespace larder::cli {
namespace {

enum class SvcKey : std::uint16_t { mandatory, alpn, no_default_alpn, port, ipv4hint, ech, ipv6hint, dohpath, ohttp };

constexpr auto kSvcKeyNames = std::to_array<std::string_view>(
    {"mandatory", "alpn", "no-default-alpn", "port", "ipv4hint", "ech", "ipv6hint", "dohpath", "ohttp"});

std::string two_bytes(std::uint64_t number) { return {static_cast<char>(number >> 8), static_cast<char>(number)}; }

std::uint16_t parse_svc_key(std::string_view word) {
  const std::string name = lower_case(word);
  if (name.starts_with("key")) return static_cast<std::uint16_t>(parse_number(word.substr(3), 0xffff, "a key"));
  // Drafts of the RFC had the longer name.
  const auto* found = std::ranges::find(kSvcKeyNames, name == "echconfig" ? "ech" : name);
  if (found == kSvcKeyNames.end()) throw Error(excerpt(word) + " is not a known parameter; write it as keyNNN");
  return static_cast<std::uint16_t>(found - kSvcKeyNames.begin());
}

// Splits a value whose zone file escapes are already undone. A backslash in it escapes a comma or a backslash.
std::vector<std::string> split_value_list(std::string_view value) {
  std::vector<std::string> items(1);
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (value[i] == ',') {
      items.emplace_back();
      continue;
    }
    if (value[i] == '\\') {
      ++i;
      if (i == value.size() || (value[i] != ',' && value[i] != '\\'))
        throw Error(excerpt(value) + " has a backslash before neither a comma nor a backslash");
    }
    items.back() += value[i];
  }
  if (std::ranges::any_of(items, [](const std::string& item) { return item.empty() || item.size() > 255; })) {
    throw Error(excerpt(value) + " is not a list of items of 1 to 255 bytes");
  }
  return items;
}

std::string parse_base64(const std::string& text) {
  ldns_rdf* parsed = nullptr;
  const bool is_valid =
      text.find('\0') == std::string::npos && ldns_str2rdf_b64(&parsed, text.c_str()) == LDNS_STATUS_OK;
  const Malloced<ldns_rdf> field(parsed);
  if (!is_valid || !field) throw Error(excerpt(text) + " is not base64");
  return std::string(as_text({ldns_rdf_data(parsed), ldns_rdf_size(parsed)}));
}

std::string parse_svc_value(SvcKey key, const std::string& value) {
  std::string data;
  switch (key) {
    case SvcKey::mandatory: {
      std::set<std::uint16_t> keys;
      for (const std::string& item : split_value_list(value)) {
        if (!keys.insert(parse_svc_key(item)).second) throw Error(excerpt(item) + " is mandatory twice");
      }
      for (const std::uint16_t listed : keys) data += two_bytes(listed);
      return data;
    }
    case SvcKey::alpn:
      for (const std::string& item : split_value_list(value)) data += static_cast<char>(item.size()) + item;
      return data;
    case SvcKey::ipv4hint:
    case SvcKey::ipv6hint:
      for (const std::string& item : split_value_list(value)) {
        data += parse_address(item, key == SvcKey::ipv4hint ? dns::Subnet::Family::ipv4 : dns::Subnet::Family::ipv6);
      }
      return data;
    case SvcKey::no_default_alpn:
    case SvcKey::ohttp:
      if (!value.empty()) throw Error(excerpt(value) + " is the value of a parameter that takes none");
      return data;
    case SvcKey::port: return two_bytes(parse_number(value, 0xffff, "a port"));
    case SvcKey::ech: return value.empty() ? value : parse_base64(value);
    case SvcKey::dohpath: break;
  }
  return value;
}

}  // namespace

std::string parse_svc_params(Words words) {
  std::map<std::uint16_t, std::string> params;
  for (const std::string_view word : words) {
    const std::string_view name = word.substr(0, word.find('='));
    const std::uint16_t key = parse_svc_key(name);
    std::string value = unquote(word.substr(std::min(word.size(), name.size() + 1)));
    // After a key's number, the value is in wire form even if the key has a name.
    if (!begins_with(name, "key")) value = parse_svc_value(SvcKey{key}, value);
    if (value.size() > 0xffff) throw Error(excerpt(word) + " is longer than 65,535 bytes");
    if (!params.emplace(key, std::move(value)).second) throw Error(excerpt(name) + " is given twice");
  }
  std::string data;
  for (const auto& [key, value] : params) data += two_bytes(key) + two_bytes(value.size()) + value;
  return data;
}

std::string with_alpn_escaped(std::string_view text) {
  std::string escaped;
  bool in_alpn = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ') in_alpn = text.substr(i).starts_with(" alpn=");
    escaped += text[i];
    if (text[i] != '\\' || i + 1 == text.size()) continue;
    const char next = text[++i];
    if (in_alpn && next == ',') escaped += '\\';
    if (in_alpn && next == '\\') escaped += "\\\\";
    escaped += next;
  }
  return escaped;
}

}  // namespace larder::cli
