#include "client/cli/terminal/screen.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "arena/support/base/error.hpp"

namespace larder::cli {
namespace {

// The first sequence selects the alternate screen, hides the cursor and stops line wrapping. The second undoes that.
constexpr std::string_view kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

}  // namespace

Screen::Screen(Output& out, bool full_screen) : out_(out), full_screen_(full_screen) {
  sigset_t mask;
  sigemptyset(&mask);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP}) sigaddset(&mask, signal);
  signals_.reset(signalfd(-1, &mask, SFD_CLOEXEC));
  if (!signals_) throw os_error("cannot watch for signals");
  sigprocmask(SIG_BLOCK, &mask, &old_mask_);
  enter();
}

Screen::~Screen() {
  leave();
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Screen::enter() {
  if (!full_screen_) return;
  if (termios keyboard{}; tcgetattr(STDIN_FILENO, &keyboard) == 0) {
    old_keyboard_ = keyboard;
    keyboard.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &keyboard);
  }
  out_.write(kEnterScreen);
  out_.flush();
}

void Screen::leave() noexcept {
  if (old_keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &*old_keyboard_);
  // If this fails, the terminal is gone.
  if (full_screen_) std::ignore = ::write(STDOUT_FILENO, kLeaveScreen.data(), kLeaveScreen.size());
}

void Screen::show(std::string_view frame) {
  if (!full_screen_) {
    out_.write(frame);
    return out_.flush();
  }
  // Drawing over the last frame avoids the flicker of clearing it first.
  out_.write("\x1b[H");
  for (unsigned row = 1; row < WindowSize::now().rows && !frame.empty(); ++row) {
    const std::string_view line = frame.substr(0, frame.find('\n'));
    out_.line("{}\x1b[K", line);
    frame.remove_prefix(std::min(frame.size(), line.size() + 1));
  }
  out_.write("\x1b[J");
  out_.flush();
}

bool Screen::wait_until(std::chrono::steady_clock::time_point time) {
  std::array<pollfd, 2> sources = {{{signals_.get(), POLLIN, 0}, {old_keyboard_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  while (!out_.closed()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - std::chrono::steady_clock::now()).count();
    if (poll(sources.data(), sources.size(), static_cast<int>(std::max<std::int64_t>(left, 0))) == 0) return true;
    if (signalfd_siginfo signal{}; sources[0].revents != 0) {
      if (::read(signals_.get(), &signal, sizeof signal) < 0 || signal.ssi_signo != SIGTSTP) break;
      leave();
      raise(SIGSTOP);
      enter();
    }
    if (char key = 0; sources[1].revents != 0 && (::read(STDIN_FILENO, &key, 1) <= 0 || key == 'q')) break;
  }
  return false;
}

}  // namespace larder::cli
