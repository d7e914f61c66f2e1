#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>

#include "arena/support/base/fd.hpp"
#include "client/cli/terminal/output.hpp"

namespace larder::cli {

// Shows the frames of a live view, waits between them, and turns the signals that end a program into a clean return.
// With `full_screen`, frames replace each other on the terminal's alternate screen, and the terminal is restored at the
// end.
class Screen {
 public:
  Screen(Output& out, bool full_screen);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  void show(std::string_view frame);
  // Returns false if it is time to stop: a signal came, q was typed, or the output has closed.
  [[nodiscard]] bool wait_until(std::chrono::steady_clock::time_point time);

 private:
  void enter();
  void leave() noexcept;

  Output& out_;
  bool full_screen_;
  sigset_t old_mask_{};
  Fd signals_;
  std::optional<termios> old_keyboard_;
};

}  // namespace larder::cli
