// Parses the command-line flags that all programs share. CLI11 is slow to compile, so each program includes this header
// from only one file.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <span>

#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/service.hpp"

namespace larder::program {

inline constexpr int kUsageExitCode = 2;

inline void add_common_flags(CLI::App& app, std::string& directory) {
  app.add_option("--dir", directory, "The cache directory [$LARDER_DIR, else /dev/shm/larder]")->type_name("DIR");
  app.set_version_flag("--version", app.get_name() + " " + std::string(version()));
}

// Parses the flags. Returns an exit code if the program should end now, because it has printed its help, its version or
// an error about a flag.
[[nodiscard]] inline std::optional<int> parse_flags(CLI::App& app, int argc, const char* const* argv) {
  // CLI11 takes the words last first. For an empty "--tag=" it would take the next flag as the value.
  std::vector<std::string> words;
  for (const std::string_view word : std::span(argv, argc).subspan(1)) {
    const bool has_empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    words.emplace_back(word.substr(0, word.size() - (has_empty_value ? 1 : 0)));
    if (has_empty_value) words.emplace_back();
  }
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    log("{}; see '{} --help'", error.what(), app.get_name());
    return kUsageExitCode;
  }
}

}  // namespace larder::program
