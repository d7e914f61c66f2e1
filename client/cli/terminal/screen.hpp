#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>

#include "arena/support/base/fd.hpp"
#include "client/cli/terminal/terminal.hpp"

namespace larder::cli {

// Waits between the frames of a live view, and turns the signals that end a program into a clean return. With
// `takes_over`, frames replace each other on the terminal's other screen, which is given back as it was.
class Screen {
 public:
  Screen(Output& out, bool takes_over);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  void show(std::string_view frame);
  // False if it is time to stop: a signal came, q was typed, or the output has closed.
  [[nodiscard]] bool wait_until(std::chrono::steady_clock::time_point time);

 private:
  void enter();
  void leave() noexcept;

  Output& out_;
  bool takes_over_;
  sigset_t old_mask_{};
  Fd signals_;
  std::optional<termios> old_keyboard_;
};

}  // namespace larder::cli
