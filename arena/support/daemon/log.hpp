// Writes a program's log, which goes to stderr one line at a time.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace larder::program {

void set_program_name(std::string name);

// From now on, a line that stderr cannot take at once is dropped, and the next line that it takes says how many were.
// A daemon calls this, so that it goes on serving while the reader of its log is stuck.
void never_wait_for_log() noexcept;

// Writes "name: text" to stderr in one write, as one line: control characters and broken UTF-8 become \DDD.
void log_line(std::string_view text) noexcept;

// Logs that memory has run out, without allocating any.
void log_out_of_memory() noexcept;

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

// Returns `text` with control characters and broken UTF-8 written as \DDD. The result is safe on a terminal, and is
// valid UTF-8 for JSON and metric labels.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace larder::program
