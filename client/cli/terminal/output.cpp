#include "client/cli/terminal/output.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_escapes(int fd) { return isatty(fd) == 1 && environment("TERM") != "dumb"; }

}  // namespace

Output::Output()
    : is_terminal_(isatty(STDOUT_FILENO) == 1),
      has_colour_(takes_escapes(STDOUT_FILENO) && environment("NO_COLOR").empty()) {}

void Output::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= 64 * kKiB) flush();
}

void Output::flush() {
  for (std::string_view rest = buffer_; !rest.empty() && !closed_;) {
    const ssize_t written = ::write(STDOUT_FILENO, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EPIPE) {
      closed_ = true;
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor has made it non-blocking.
      pollfd writable{STDOUT_FILENO, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      closed_ = true;
      throw os_error("cannot write the output");
    }
  }
  buffer_.clear();
}

bool Output::is_file() noexcept {
  struct stat status = {};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

std::string Output::paint(Style style, std::string_view text) const {
  if (!has_colour_ || style == Style::plain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

WindowSize WindowSize::now() noexcept {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return {};
  return {size.ws_row, size.ws_col};
}

std::string bar(std::uint64_t part, std::uint64_t whole, std::size_t width) {
  const std::size_t length = whole == 0 ? 0 : (std::min(part, whole) * width + whole / 2) / whole;
  std::string text(length, '#');
  return text;
}

Progress::Progress(std::string activity, bool wanted)
    : activity_(std::move(activity)),
      due_at_(wanted && takes_escapes(STDERR_FILENO) ? std::chrono::steady_clock::now() + std::chrono::milliseconds(500)
                                                     : std::chrono::steady_clock::time_point::max()) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kClearLine, stderr);
}

void Progress::show_share(double share) {
  if (is_due()) draw(fmt::format("{:.0f}%", 100 * share));
}

void Progress::show_count(std::uint64_t entries) {
  if (is_due()) draw(entries_text(entries));
}

void Progress::show_time(std::chrono::seconds time) {
  if (is_due()) draw(fmt::format("{} s", time.count()));
}

bool Progress::is_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now < due_at_) return false;
  due_at_ = now + std::chrono::milliseconds(100);
  return true;
}

void Progress::draw(std::string_view state) {
  drawn_ = true;
  std::fputs(fmt::format("{}{}: {}", kClearLine, activity_, state).c_str(), stderr);
}

void show_time_during(std::string activity, const std::function<void()>& work) {
  using namespace std::chrono_literals;
  Progress progress(std::move(activity));
  std::future<void> result = std::async(std::launch::async, work);
  for (auto time = 1s; result.wait_for(1s) != std::future_status::ready; ++time) progress.show_time(time);
  result.get();
}

}  // namespace larder::cli
