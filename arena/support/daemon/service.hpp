#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace larder::program {

[[nodiscard]] std::string_view version() noexcept;

// The body of main(): names the log, ignores SIGPIPE and SIGXFSZ so that writes fail instead, and turns an exception
// into one line and `failure_code`. Running out of memory ends that way in any thread, and in a noexcept function too.
int run_program(const std::string& name, int failure_code, const std::function<int()>& body) noexcept;

// Ends the process at once, with one line and run_program()'s `failure_code`. For where nothing may be thrown.
[[noreturn]] void exit_out_of_memory() noexcept;

// Tells systemd, if it is listening: "READY=1", "STOPPING=1".
void notify_service_manager(std::string_view state) noexcept;

// Raises the soft limit on descriptors to the hard one, and returns it.
std::size_t raise_descriptor_limit() noexcept;

}  // namespace larder::program
