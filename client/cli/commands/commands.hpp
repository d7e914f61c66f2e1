// The commands of `larder`, which main.cpp calls with their parsed options. Each writes its result to the context's
// output and its remarks to the log, and throws on an error.
#pragma once

#include <optional>
#include <string>

#include "arena/cache_dir.hpp"
#include "client/cli/inspect/filter.hpp"
#include "client/cli/terminal/output.hpp"
#include "client/cli/text/typed_command.hpp"
#include "client/common/valkey/config.hpp"

namespace larder::cli {

enum class Exit {
  yes = 0,
  no = 1,  // The command ran, and found a miss, damage or a problem.
  error = 2,
};

// Holds what every command is given: the global flags, standard output, and its own command line.
struct Context {
  arena::CacheDir directory;
  bool json = false;
  Output& out;
  TypedCommand command;
};

struct GetOptions {
  Selection selection;
  bool explain = false;
};

struct DumpOptions {
  Selection selection;
  std::optional<std::string> space;
  std::string format = "text";
};

struct LoadOptions {
  std::string path;
  std::optional<std::string> origin;
  std::optional<std::string> tag;
  bool no_aging = false;
};

struct PurgeOptions {
  Selection selection;
  std::optional<std::string> space;
  std::optional<std::string> list_path;
  std::optional<std::string> unbound_socket;
  bool all = false;
  bool dry_run = false;
  bool in_fleet = false;
  valkey::Settings valkey;
};

struct TopOptions {
  std::string interval = "1";
  std::optional<unsigned> frames;
};

[[nodiscard]] Exit run_stats(const Context& context, bool full);
[[nodiscard]] Exit run_segments(const Context& context);
[[nodiscard]] Exit run_top(const Context& context, const TopOptions& options);
[[nodiscard]] Exit run_get(const Context& context, const GetOptions& options);
[[nodiscard]] Exit run_dump(const Context& context, const DumpOptions& options);
[[nodiscard]] Exit run_verify(const Context& context);
[[nodiscard]] Exit run_doctor(const Context& context, const std::optional<std::string>& size,
                              const std::optional<std::string>& xdp_interface);

[[nodiscard]] Exit run_load(const Context& context, const LoadOptions& options);
[[nodiscard]] Exit run_purge(const Context& context, const PurgeOptions& options);
[[nodiscard]] Exit run_snapshot(const Context& context, const std::string& path);
[[nodiscard]] Exit run_restore(const Context& context, const std::string& path);
[[nodiscard]] Exit run_resize(const Context& context, const std::string& size);

}  // namespace larder::cli
