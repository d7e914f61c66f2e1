// Builds a JSON object directly as text, since a tree would be slow for the millions of objects in a dump.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace larder::cli {

class JsonObject {
 public:
  // Control characters and broken UTF-8 become \DDD.
  JsonObject& add(std::string_view key, std::string_view text);
  // Does the same, but doubles each backslash, so that unescape() can restore any bytes.
  JsonObject& add_bytes(std::string_view key, std::string_view bytes);
  JsonObject& add(std::string_view key, const JsonObject& object) { return add_raw(key, object.text()); }
  JsonObject& add(std::string_view key, const std::vector<JsonObject>& objects);
  JsonObject& add(std::string_view key, const std::vector<std::string>& texts);
  JsonObject& add(std::string_view key, double number);

  template <std::integral T>
  JsonObject& add(std::string_view key, T value) {
    if constexpr (std::same_as<T, bool>) {
      return add_raw(key, value ? "true" : "false");
    } else {
      return add_raw(key, std::to_string(value));
    }
  }

  [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }

 private:
  JsonObject& add_raw(std::string_view key, std::string_view value);

  std::string members_;
};

}  // namespace larder::cli
