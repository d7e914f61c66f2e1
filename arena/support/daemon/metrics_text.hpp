#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace larder::program {

// Writes Prometheus's text format.
class MetricsText {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // Starts a family. `type` is "counter", "gauge" or "histogram".
  MetricsText& family(std::string_view name, std::string_view type, std::string_view help);
  // Adds a sample to it. `suffix` is for a histogram's "_bucket", "_sum" and "_count". Label values may be any bytes.
  MetricsText& sample(double value, Labels labels = {}, std::string_view suffix = {});

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string family_;
  std::string text_;
};

}  // namespace larder::program
