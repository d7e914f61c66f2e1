#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace larder::program {

void set_program_name(std::string name);

// Writes "name: text" to stderr in one write, as one line: control characters and broken UTF-8 become \DDD.
void log_line(std::string_view text) noexcept;

// Says so in one line, without allocating.
void log_out_of_memory() noexcept;

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

// `text` with control characters and broken UTF-8 as \DDD: safe on a terminal, and valid in JSON and metric labels.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace larder::program
