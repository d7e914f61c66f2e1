#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "arena/support/base/error.hpp"

namespace larder::test {

// This temporary folder stands in for a host's /proc, /sys and /etc.
class FakeRoot {
 public:
  FakeRoot() {
    if (mkdtemp(root_.data()) == nullptr) throw os_error("cannot make " + root_);
  }
  FakeRoot(const FakeRoot&) = delete;
  FakeRoot& operator=(const FakeRoot&) = delete;
  ~FakeRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  [[nodiscard]] const std::string& root() const { return root_; }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

 private:
  std::string root_ = "/tmp/larder-test-XXXXXX";
};

}  // namespace larder::test
