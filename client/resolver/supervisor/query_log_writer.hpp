#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <string>

#include "arena/support/base/fd.hpp"

namespace larder::resolver {

// Writes the query log, on a thread of the supervisor. Workers send their lines through a pipe, and drop them if it is
// full, so a slow disk holds up only this thread. Being the only writer, it can take back a line that did not fit.
//
// The thread takes no lock and allocates nothing, so the supervisor may fork while it runs.
class QueryLogWriter {
 public:
  QueryLogWriter();
  QueryLogWriter(const QueryLogWriter&) = delete;
  QueryLogWriter& operator=(const QueryLogWriter&) = delete;
  ~QueryLogWriter() { finish(); }

  // Sends later lines to `path`, which is "-" for standard output or empty for nowhere. A file that cannot be opened is
  // logged, and check() tries it again.
  void open(const std::string& path);
  // Starts the thread, if there is a log and it does not run yet. It inherits the caller's privileges.
  void start();
  // Logs a new failure to write, and tries to open a file that could not be. Call it now and then.
  void check();
  // Returns the descriptor for workers to write to, or -1 if there is no query log.
  [[nodiscard]] int input() const noexcept { return path_.empty() ? -1 : input_.get(); }

  // These three may be called while another thread is in open().
  // finish() waits up to a second for the last lines to be written. Call it once the workers have exited.
  void finish() noexcept;
  [[nodiscard]] std::uint64_t drops() const noexcept;
  [[nodiscard]] bool is_unusable() const noexcept;

  // Logs what open() would about a file that cannot be written, but creates nothing.
  static void warn_unless_writable(const std::string& path);

 private:
  class Copier;

  std::shared_ptr<Copier> copier_;  // The thread shares this, since it may be stuck in a write when we are gone.
  std::future<void> finished_;
  Fd input_;
  std::string path_;
  std::atomic<bool> awaits_file_ = false;
  int logged_error_ = 0;
};

}  // namespace larder::resolver
