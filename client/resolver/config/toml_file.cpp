#include "client/resolver/config/toml_file.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "arena/support/base/text_file.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr std::size_t kMaxKeyParts = 256;

class TomlReader {
 public:
  explicit TomlReader(std::string path) : path_(std::move(path)) {}

  std::vector<Assignment> read() {
    const std::string text = read_text_file(path_, kMiB);
    for_each_line(text, [&](std::size_t line, Words words) { check_key_depth(line, words); });
    try {
      read_table(toml::parse(text), "");
    } catch (const toml::parse_error& error) {
      throw Error(fmt::format("{}:{}: {}; write each setting as key = \"value\"", path_, error.source().begin.line,
                              error.description()));
    }
    std::vector<Assignment> in_order;
    for (auto& [line, assignment] : by_line_) in_order.push_back(std::move(assignment));
    return in_order;
  }

 private:
  void check_key_depth(std::size_t line, Words words) const {
    std::size_t parts = 0;
    for (const std::string_view word : words) {
      for (const char letter : word) {
        parts = letter == ',' ? 0 : parts + (letter == '.' ? 1 : 0);
        if (parts > kMaxKeyParts) throw Error(fmt::format("{}:{}: too many dots; check the file", path_, line));
      }
    }
  }

  void read_table(const toml::table& table, const std::string& prefix) {
    for (const auto& [spelling, node] : table) {
      std::string key = prefix + lower_case(spelling.str());
      std::ranges::replace(key, '-', '_');
      if (!node.is_table()) {
        add(key, "", node);
      } else if (key == "forward") {
        read_zones(*node.as_table(), "");
      } else {
        read_table(*node.as_table(), key + ".");
      }
    }
  }

  // TOML reads an unquoted zone such as corp.example as nested tables, so the labels are joined again here.
  void read_zones(const toml::table& table, const std::string& prefix) {
    for (const auto& [label, node] : table) {
      const std::string zone = prefix + std::string(label.str());
      if (node.is_table()) {
        read_zones(*node.as_table(), zone + ".");
      } else {
        add("forward", zone, node);
      }
    }
  }

  void add(const std::string& key, const std::string& zone, const toml::node& node) {
    Assignment assignment{.key = key, .zone = zone, .origin = fmt::format("{}:{}", path_, node.source().begin.line)};
    if (const toml::array* array = node.as_array()) {
      for (const toml::node& element : *array) assignment.values.push_back(text_of(element, assignment));
    } else {
      assignment.values.push_back(text_of(node, assignment));
    }
    by_line_.emplace(node.source().begin.line, std::move(assignment));
  }

  static std::string text_of(const toml::node& node, const Assignment& assignment) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    throw Error(fmt::format("{}: '{}' has a value of a kind that no setting takes; write text, a number, true or false",
                            assignment.origin, assignment.key));
  }

  std::string path_;
  std::multimap<std::size_t, Assignment> by_line_;
};

}  // namespace

std::vector<Assignment> read_toml_file(const std::string& path) { return TomlReader(path).read(); }

}  // namespace larder::resolver
