#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "arena/support/base/bytes.hpp"
#include "arena/support/daemon/cgroups.hpp"

namespace larder::program {

// Reads the state of the kernel's pool of huge pages of one size, from which hugetlbfs takes its pages.
class HugePagePool {
 public:
  // `root` is put before /proc and /sys, and is empty outside tests.
  HugePagePool(std::size_t page_size, std::string root) : page_size_(page_size), root_(std::move(root)) {}

  [[nodiscard]] std::uint64_t total_pages() const { return count("nr").value_or(0); }
  [[nodiscard]] bool may_overcommit() const { return count("nr_overcommit").value_or(0) != 0; }
  // Returns how many pages are neither in use nor reserved, or nothing if the kernel does not say.
  [[nodiscard]] std::optional<std::uint64_t> free_pages() const {
    const std::optional<std::uint64_t> free = count("free");
    return free ? std::optional(*free - std::min(*free, count("resv").value_or(0))) : std::nullopt;
  }

  // Returns the path of the file that sets the pool's size.
  [[nodiscard]] std::string size_file() const { return file("nr"); }
  // Returns whether this is the default pool, which is the only one that vm.nr_hugepages resizes.
  [[nodiscard]] bool is_default() const {
    return read_number(root_ + "/proc/meminfo", "Hugepagesize:").value_or(0) * kKiB == page_size_;
  }

 private:
  [[nodiscard]] std::string file(const std::string& name) const {
    return "/sys/kernel/mm/hugepages/hugepages-" + std::to_string(page_size_ / kKiB) + "kB/" + name + "_hugepages";
  }
  [[nodiscard]] std::optional<std::uint64_t> count(const std::string& name) const {
    return read_number(root_ + file(name));
  }

  std::size_t page_size_;
  std::string root_;
};

}  // namespace larder::program
