#include "arena/support/daemon/service.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "arena/support/base/unix_socket.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/memory_guard.hpp"

namespace larder::program {
namespace {

constexpr std::chrono::seconds kTimeToNotify(30);

int program_failure_code = 1;

// This runs when an exception escapes from a thread or a noexcept function. Unless memory ran out, that is a bug, so
// the process dumps core.
[[noreturn]] void on_terminate() noexcept {
  try {
    if (const std::exception_ptr failure = std::current_exception()) std::rethrow_exception(failure);
    if (OutOfMemory::was_thrown && std::uncaught_exceptions() > 0) exit_out_of_memory();
    log_line("internal error");
  } catch (const std::bad_alloc&) {
    exit_out_of_memory();
  } catch (const std::exception& error) {
    log_line(error.what());
  } catch (...) {
    log_line("internal error");
  }
  std::abort();
}

}  // namespace

void exit_out_of_memory() noexcept {
  log_out_of_memory();
  _exit(program_failure_code);
}

std::string_view version() noexcept { return LARDER_VERSION; }

int run_program(const std::string& name, int failure_code, const std::function<int()>& body) noexcept {
  program_failure_code = failure_code;
  std::set_terminate(on_terminate);
  set_program_name(name);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return body();
  } catch (const std::bad_alloc&) {
    log_out_of_memory();
  } catch (const std::exception& error) {
    log_line(error.what());
  }
  return failure_code;
}

void notify_service_manager(std::string_view state, int fd) noexcept {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = variable != nullptr ? variable : "";
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const Fd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (connect(manager.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) return;
  std::ignore = send_packet_within(kTimeToNotify, manager.get(), text_bytes(state), fd);
}

std::size_t raise_descriptor_limit() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace larder::program
