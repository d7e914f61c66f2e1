#include "arena/support/daemon/metrics_text.hpp"

#include "arena/support/daemon/log.hpp"

namespace larder::program {

MetricsText& MetricsText::family(std::string_view name, std::string_view type, std::string_view help) {
  family_ = name;
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  return *this;
}

MetricsText& MetricsText::sample(double value, Labels labels, std::string_view suffix) {
  text_ += family_;
  text_ += suffix;
  char separator = '{';
  for (const auto& [name, text] : labels) {
    text_ += fmt::format("{}{}=\"", std::exchange(separator, ','), name);
    for (const char letter : printable(text)) {
      if (letter == '\\' || letter == '"') text_ += '\\';
      text_ += letter;
    }
    text_ += '"';
  }
  text_ += fmt::format("{} {}\n", labels.size() != 0 ? "}" : "", value);
  return *this;
}

}  // namespace larder::program
