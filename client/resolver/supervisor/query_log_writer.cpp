#include "client/resolver/supervisor/query_log_writer.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <thread>
#include <utility>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

// This is the most that Linux gives a pipe without privileges. It holds several thousand lines.
constexpr int kQueryLogPipeBytes = kMiB;

// Returns the part of `text` up to and including its last line end.
std::string_view whole_lines(std::string_view text) noexcept { return text.substr(0, text.rfind('\n') + 1); }

// A thread that waits for one of its descriptors still notices a new file within a second.
bool wait_a_second_for(int fd, short events) noexcept {
  pollfd wanted{.fd = fd, .events = events};
  return ::poll(&wanted, 1, 1000) == 1;
}

Fd open_log_file(const std::string& path) {
  return Fd(path == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                        : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0640));
}

void log_cannot_open(const std::string& path, int code) {
  program::log("cannot write the query log '{}': {}; its lines are dropped until user {} can", path, errno_text(code),
               ::geteuid());
}

}  // namespace

// Copies whole lines from the pipe to the file.
class QueryLogWriter::Copier {
 public:
  std::atomic<std::uint64_t> drops = 0;
  std::atomic<int> error = 0;  // This is the errno of the last write, or 0 if that worked.

  ~Copier() { Fd(next_file_.load()).reset(); }

  // Any thread may call this.
  void switch_to(Fd file) noexcept {
    Fd(next_file_.exchange(file.release())).reset();
    error = 0;
  }

  // Returns once every writing end of the pipe is closed.
  void run(const Fd& pipe) noexcept {
    for (std::size_t filled = 0;;) {
      wait_a_second_for(pipe.get(), POLLIN);
      const ssize_t size = ::read(pipe.get(), &buffer_[filled], buffer_.size() - filled);
      take_next_file();
      if (size == 0) return;
      if (size < 0) continue;
      filled += size;
      const bool has_caught_up = filled < buffer_.size();
      const std::string_view lines = whole_lines({buffer_.data(), filled});
      drops += std::ranges::count(write_lines(lines), '\n');
      filled -= lines.size();
      std::memmove(buffer_.data(), buffer_.data() + lines.size(), filled);
      // Without this pause, a busy worker would pay for waking this thread on each of its writes.
      if (has_caught_up) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

 private:
  static constexpr int kSameFile = -2;

  void take_next_file() noexcept {
    const int next = next_file_.exchange(kSameFile);
    if (next == kSameFile) return;
    file_.reset(next);
    struct stat status = {};
    is_regular_ = ::fstat(next, &status) == 0 && S_ISREG(status.st_mode);
    error = 0;
  }

  // Returns what could not be written.
  std::string_view write_lines(std::string_view lines) noexcept {
    std::size_t done = 0;
    while (file_ && done < lines.size()) {
      if (!is_regular_ && !wait_a_second_for(file_.get(), POLLOUT)) {
        if (next_file_ != kSameFile) break;
        continue;
      }
      // Standard output may be a pipe that has other writers. Up to PIPE_BUF bytes never mix with theirs.
      const std::string_view part = is_regular_ ? lines.substr(done) : whole_lines(lines.substr(done, PIPE_BUF));
      const ssize_t size = ::write(file_.get(), part.data(), part.size());
      if (size < 0 && errno == EAGAIN && !is_regular_) continue;
      error = size < 0 ? errno : 0;
      if (size <= 0) break;
      done += size;
    }
    take_back(done - whole_lines(lines.substr(0, done)).size());
    return lines.substr(done);
  }

  // Cuts off the start of a line whose end did not fit on the disk, unless another program has written since.
  void take_back(std::size_t bytes) const noexcept {
    if (bytes == 0 || !is_regular_) return;
    const off_t end = ::lseek(file_.get(), 0, SEEK_CUR);
    const off_t line_start = end - static_cast<off_t>(bytes);
    struct stat status = {};
    if (::fstat(file_.get(), &status) == 0 && status.st_size == end && ::ftruncate(file_.get(), line_start) == 0) {
      ::lseek(file_.get(), line_start, SEEK_SET);
    }
  }

  std::atomic<int> next_file_ = kSameFile;
  Fd file_;
  bool is_regular_ = false;
  std::array<char, 64 * kKiB> buffer_;
};

QueryLogWriter::QueryLogWriter() : copier_(std::make_shared<Copier>()) {}

void QueryLogWriter::open(const std::string& path) {
  Fd file = path.empty() ? Fd() : open_log_file(path);
  const int code = errno;
  const bool failed = !path.empty() && !file;
  if (failed && path == path_) {
    // Perhaps only root could open it.
    if (!awaits_file_) program::log("keeping the open query log, as '{}' cannot be opened: {}", path, errno_text(code));
    return;
  }
  if (failed) log_cannot_open(path, code);
  path_ = path;
  awaits_file_ = failed;
  copier_->switch_to(std::move(file));
}

void QueryLogWriter::start() {
  if (input_ || path_.empty()) return;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) throw os_error("cannot open a pipe for the query log");
  Fd output(ends[0]);
  Fd input(ends[1]);
  ::fcntl(input.get(), F_SETPIPE_SZ, kQueryLogPipeBytes);

  std::promise<void> started;
  std::promise<void> finished;
  const std::future<void> has_started = started.get_future();
  std::future<void> has_finished = finished.get_future();
  std::thread([copier = copier_, pipe = std::move(output), started = std::move(started),
               finished = std::move(finished)]() mutable {
    started.set_value();
    copier->run(pipe);
    finished.set_value();
  }).detach();
  // A thread that is still starting may hold a lock of the runtime's, which a forked worker would wait for forever.
  has_started.wait();
  finished_ = std::move(has_finished);
  input_ = std::move(input);
}

void QueryLogWriter::check() {
  if (awaits_file_) {
    open(path_);
    if (!awaits_file_) program::log("opened the query log '{}'", path_);
  }
  const int error = copier_->error;
  if (std::exchange(logged_error_, error) == error || error == 0) return;
  program::log("cannot write the query log '{}': {}; its lines are dropped meanwhile", path_, errno_text(error));
}

void QueryLogWriter::finish() noexcept {
  if (!input_) return;
  input_.reset();
  finished_.wait_for(std::chrono::seconds(1));
}

std::uint64_t QueryLogWriter::drops() const noexcept { return copier_->drops; }

bool QueryLogWriter::is_unusable() const noexcept { return awaits_file_ || copier_->error != 0; }

void QueryLogWriter::warn_unless_writable(const std::string& path) {
  if (path.empty() || path == "-" || ::access(path.c_str(), W_OK) == 0) return;
  const bool is_new = errno == ENOENT;
  if (!is_new || ::access((path.substr(0, path.rfind('/') + 1) + ".").c_str(), W_OK) != 0) log_cannot_open(path, errno);
}

}  // namespace larder::resolver
