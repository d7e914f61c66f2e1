#pragma once

#include <map>

#include "client/resolver/supervisor/background_job.hpp"
#include "client/resolver/supervisor/file_changes.hpp"
#include "client/resolver/supervisor/query_log_writer.hpp"
#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {

struct Reloads {
  std::uint64_t applied = 0;
  std::uint64_t failed = 0;
  std::string last_error;  // This is empty unless the last one failed.
};

// A Setup, and the files of it that are read again when they change.
struct WatchedSetup {
  // Reads the settings and every file that they name. `previous` is null at start.
  [[nodiscard]] static WatchedSetup read(const ConfigSource& source, const Setup* previous);

  std::unique_ptr<Setup> setup;
  std::map<Files, FileChanges> watched;
};

// Returns a word for the log, such as "hosts files".
[[nodiscard]] std::string_view name_of(Files files) noexcept;

// Holds the current Setup and replaces it: all of it on SIGHUP, and one part when that part's files change. It reads on
// another thread, so that the supervisor goes on serving metrics and handling signals.
class Reloader {
 public:
  struct Callbacks {
    // This gets true before the thread starts, and false after it has exited. Do not fork in between: the child could
    // inherit a lock that the thread holds, and would keep a copy of all that the thread has in memory.
    std::function<void(bool)> on_reading;
    // This runs after setup() has changed, and before on_reading(false).
    std::function<void(Files)> on_new_setup;
  };

  // Reads the first Setup, on this thread. Throws if the resolver cannot start with it.
  Reloader(program::EventLoop& loop, const ConfigSource& source, QueryLogWriter& query_log, Callbacks callbacks);

  // Reads everything again, and reopens the query log. If files are being read, it does so afterwards.
  void reload();
  // Starts no more reading.
  void stop() noexcept { stopped_ = true; }

  [[nodiscard]] const Setup& setup() const noexcept { return *current_.setup; }
  [[nodiscard]] bool is_reading() const noexcept { return job_.running(); }
  // These count only the calls of reload().
  [[nodiscard]] const Reloads& reloads() const noexcept { return reloads_; }

 private:
  void poll_files();
  void start_reading(Files files);
  void read();
  void finish_reading(const std::exception_ptr& failure);
  void install();

  const ConfigSource& source_;
  QueryLogWriter& query_log_;
  Callbacks callbacks_;
  // While the job runs, it writes `next_` and reads `current_`, and the supervisor's thread changes neither.
  WatchedSetup current_;
  WatchedSetup next_;
  Files reading_ = Files::all;
  bool reload_is_due_ = false;
  bool stopped_ = false;
  Reloads reloads_;
  program::Timer poll_timer_;
  BackgroundJob job_;
};

}  // namespace larder::resolver
