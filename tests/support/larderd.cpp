#include "tests/support/larderd.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "arena/support/base/error.hpp"
#include "client/lib/cache/admin.hpp"

namespace larder::test {
namespace {

std::string make_scratch_directory() {
  std::string path = "/dev/shm/larder-test-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw os_error("cannot make " + path);
  return path;
}

}  // namespace

Child::Child(const std::function<int()>& body) : pid_(fork()) {
  if (pid_ < 0) throw os_error("cannot fork");
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    _exit(body());
  } catch (...) {
    _exit(125);
  }
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait();
}

int Child::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void Child::pause() const {
  kill(pid_, SIGSTOP);
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
}

void Child::resume() const { kill(pid_, SIGCONT); }

Larderd::Larderd(Start start) : directory_(make_scratch_directory()) {
  if (start == Start::now) this->start();
}

Larderd::~Larderd() {
  kill();
  std::error_code ignored;
  std::filesystem::remove_all(directory_.path(), ignored);
}

void Larderd::start() {
  process_.emplace(
      [&] { return execl(LARDERD_PATH, "larderd", "--dir", directory_.path().c_str(), "--size", "8M", nullptr); });
  const cache::Admin answered(directory_, kTimeout);
}

}  // namespace larder::test
