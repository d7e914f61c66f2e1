#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace larder {

// An Error is an expected failure off the hot path. Its text is one line for a person: the cause, then the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[nodiscard]] inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

// Returns an error with a text such as "`what`: No such file or directory".
[[nodiscard]] inline Error os_error(const std::string& what, int code = errno) {
  return Error{what + ": " + errno_text(code)};
}

}  // namespace larder
