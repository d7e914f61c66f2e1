// Holds what every program does as a process: starting, failing, and talking to systemd.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace larder::program {

[[nodiscard]] std::string_view version() noexcept;

// Runs `body` as the program's main(). It sets the name in the log, and ignores SIGPIPE and SIGXFSZ so that writes fail
// instead. If `body` throws, it logs the error and returns `failure_code`. Running out of memory ends the program in
// the same way, in any thread and even in a noexcept function.
int run_program(const std::string& name, int failure_code, const std::function<int()>& body) noexcept;

// Logs that memory has run out, and exits at once with run_program()'s `failure_code`. Call it where throwing is not
// allowed.
[[noreturn]] void exit_out_of_memory() noexcept;

// Sends a state such as "READY=1" or "STOPPING=1" to systemd, if it is listening. It attaches `fd` unless that is
// negative.
void notify_service_manager(std::string_view state, int fd = -1) noexcept;

// Raises the soft limit on descriptors to the hard one, and returns it.
std::size_t raise_descriptor_limit() noexcept;

}  // namespace larder::program
