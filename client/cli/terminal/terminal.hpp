#pragma once

#include <fmt/core.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "client/cli/text/json.hpp"

namespace larder::cli {

// The values are ECMA-48's.
enum class Style { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, blue = 34, magenta = 35 };

// Standard output, buffered. A closed pipe is no error: from then on all is discarded. Any other failure throws.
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
  // As it is, unless this is a terminal that takes colour.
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

  // Of standard output; the defaults if that is no terminal.
  [[nodiscard]] static WindowSize now() noexcept;
};

// "#####     ": `part` of `whole`, in `width` characters.
[[nodiscard]] std::string bar(std::uint64_t part, std::uint64_t whole, std::size_t width);

// One line on standard error that rewrites itself and is gone at the end. It shows only on a terminal, and only once
// the work has taken half a second.
class Progress {
 public:
  explicit Progress(std::string activity, bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // From 0 to 1.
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
