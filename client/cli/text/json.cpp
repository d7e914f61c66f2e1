#include "client/cli/text/json.hpp"

#include <fmt/core.h>

#include "client/common/text/json_escape.hpp"

namespace larder::cli {
namespace {

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  out += text::json_escaped(text);
  out += '"';
}

template <typename T, typename Append>
std::string json_array(const std::vector<T>& values, const Append& append) {
  std::string out = "[";
  for (const T& value : values) {
    if (out.size() > 1) out += ',';
    append(out, value);
  }
  return out + ']';
}

}  // namespace

JsonObject& JsonObject::add(std::string_view key, std::string_view text) {
  add_raw(key, "");
  append_json_string(members_, text);
  return *this;
}

JsonObject& JsonObject::add_bytes(std::string_view key, std::string_view bytes) {
  std::string text;
  for (const char c : bytes) text.append(c == '\\' ? 2 : 1, c);
  return add(key, text);
}

JsonObject& JsonObject::add(std::string_view key, const std::vector<JsonObject>& objects) {
  return add_raw(key, json_array(objects, [](std::string& out, const JsonObject& object) { out += object.text(); }));
}

JsonObject& JsonObject::add(std::string_view key, const std::vector<std::string>& texts) {
  return add_raw(key, json_array(texts, append_json_string));
}

JsonObject& JsonObject::add(std::string_view key, double number) { return add_raw(key, fmt::format("{:.4f}", number)); }

JsonObject& JsonObject::add_raw(std::string_view key, std::string_view value) {
  if (!members_.empty()) members_ += ',';
  append_json_string(members_, key);
  members_ += ':';
  members_ += value;
  return *this;
}

}  // namespace larder::cli
