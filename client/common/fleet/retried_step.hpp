#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::fleet {

// Logs the failures of a step that its caller retries until it works. Each new error is logged once, as is the
// recovery.
class RetriedStep {
 public:
  // `what` completes the sentence "cannot ...".
  explicit RetriedStep(std::string_view what) : what_(what) {}

  // Returns false if the step throws an Error.
  template <typename Step>
  bool attempt(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      if (std::exchange(last_error_, error.what()) != error.what()) program::log("cannot {}: {}", what_, last_error_);
      return false;
    }
    if (!std::exchange(last_error_, {}).empty()) program::log("can {} again", what_);
    return true;
  }

 private:
  std::string_view what_;
  std::string last_error_;
};

}  // namespace larder::fleet
