#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "arena/cache_dir.hpp"

namespace larder::test {

// This is long enough for a loaded machine. Nothing waits this long unless the test is failing.
inline constexpr std::chrono::seconds kTimeout(30);

// Runs a child process, which is killed with this object or this process.
class Child {
 public:
  // The child exits with what `body` returns.
  explicit Child(const std::function<int()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Returns the exit code, or minus the signal.
  int wait();
  void pause() const;
  void resume() const;

 private:
  pid_t pid_;
};

// Runs a real larderd in a directory of its own.
class Larderd {
 public:
  enum class Start { now, later };

  explicit Larderd(Start start = Start::now);
  Larderd(const Larderd&) = delete;
  Larderd& operator=(const Larderd&) = delete;
  ~Larderd();

  // Returns once larderd replies.
  void start();
  void kill() { process_.reset(); }
  [[nodiscard]] Child& process() { return *process_; }
  [[nodiscard]] const arena::CacheDir& directory() const { return directory_; }

 private:
  arena::CacheDir directory_;
  std::optional<Child> process_;
};

}  // namespace larder::test
