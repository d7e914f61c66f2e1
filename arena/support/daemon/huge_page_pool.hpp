#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>

#include "arena/support/base/bytes.hpp"

namespace larder::program {

// The kernel's reserve of huge pages of one size, which hugetlbfs draws on.
class HugePagePool {
 public:
  // `root` is put before /proc and /sys, and is empty outside tests.
  HugePagePool(std::size_t page_size, std::string root) : page_size_(page_size), root_(std::move(root)) {}

  [[nodiscard]] std::uint64_t total_pages() const { return count("nr").value_or(0); }
  [[nodiscard]] bool may_overcommit() const { return count("nr_overcommit").value_or(0) != 0; }
  // Those that are neither in use nor reserved. Empty if the kernel does not say.
  [[nodiscard]] std::optional<std::uint64_t> free_pages() const {
    const std::optional<std::uint64_t> free = count("free");
    return free ? std::optional(*free - std::min(*free, count("resv").value_or(0))) : std::nullopt;
  }

  // The file that sets the pool's size.
  [[nodiscard]] std::string size_file() const { return file("nr"); }
  // vm.nr_hugepages sets the size of the default pool only.
  [[nodiscard]] bool is_default() const {
    std::ifstream meminfo(root_ + "/proc/meminfo");
    for (std::string word; meminfo >> word && word != "Hugepagesize:";) {
    }
    std::size_t kibibytes = 0;
    return meminfo >> kibibytes && kibibytes * kKiB == page_size_;
  }

 private:
  [[nodiscard]] std::string file(const std::string& name) const {
    return "/sys/kernel/mm/hugepages/hugepages-" + std::to_string(page_size_ / kKiB) + "kB/" + name + "_hugepages";
  }
  [[nodiscard]] std::optional<std::uint64_t> count(const std::string& name) const {
    std::ifstream text(root_ + file(name));
    std::uint64_t number = 0;
    return text >> number ? std::optional(number) : std::nullopt;
  }

  std::size_t page_size_;
  std::string root_;
};

}  // namespace larder::program
