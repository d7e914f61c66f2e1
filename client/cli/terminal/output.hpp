// Writes to standard output and shows progress, with colour if there is a terminal.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "client/cli/text/json.hpp"

namespace larder::cli {

// The values are ECMA-48's codes for colour and weight.
enum class Style { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, blue = 34, magenta = 35 };

// Buffers standard output. Once a pipe has closed, all output is discarded without an error. Any other failure throws.
class Output {
 public:
  Output();

  void write(std::string_view bytes);
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...) + '\n');
  }
  void line(const JsonObject& object) { write(object.text() + '\n'); }
  void flush();

  [[nodiscard]] bool closed() const noexcept { return closed_; }
  [[nodiscard]] bool is_terminal() const noexcept { return is_terminal_; }
  [[nodiscard]] static bool is_file() noexcept;
  // Returns `text` in the style, or unchanged if the output takes no colour.
  [[nodiscard]] std::string paint(Style style, std::string_view text) const;

 private:
  std::string buffer_;
  bool is_terminal_;
  bool has_colour_;
  bool closed_ = false;
};

struct WindowSize {
  unsigned rows = 24;
  unsigned columns = 80;

  // Returns the size of standard output's terminal, or the defaults if it has none.
  [[nodiscard]] static WindowSize now() noexcept;
};

// Returns a bar such as "#####     " that shows `part` of `whole` in `width` characters.
[[nodiscard]] std::string bar(std::uint64_t part, std::uint64_t whole, std::size_t width);

// Shows progress on one line of standard error, and erases it at the end. The line appears only on a terminal, and only
// once the work has taken half a second.
class Progress {
 public:
  explicit Progress(std::string activity, bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `share` runs from 0 to 1.
  void show_share(double share);
  void show_count(std::uint64_t entries);
  void show_time(std::chrono::seconds time);

 private:
  [[nodiscard]] bool is_due();
  void draw(std::string_view state);

  std::string activity_;
  std::chrono::steady_clock::time_point due_at_;
  bool drawn_ = false;
};

// Runs work that cannot tell how far it has got, and shows how long it has taken.
void show_time_during(std::string activity, const std::function<void()>& work);

}  // namespace larder::cli
