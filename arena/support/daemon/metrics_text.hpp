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

  // Starts a metric family. `type` is "counter", "gauge" or "histogram".
  MetricsText& family(std::string_view name, std::string_view type, std::string_view help);
  // Adds a sample to the current family. `suffix` is a histogram's "_bucket", "_sum" or "_count". A label's value may
  // hold any bytes.
  MetricsText& sample(double value, Labels labels = {}, std::string_view suffix = {});

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string family_;
  std::string text_;
};

}  // namespace larder::program
