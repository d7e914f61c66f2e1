#include "arena/page_size.hpp"

#include <linux/magic.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <fstream>

namespace larder::arena {

std::size_t transparent_huge_page_size(const std::string& root) {
  std::size_t bytes = 0;
  std::ifstream(root + "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> bytes;
  if (std::has_single_bit(bytes)) return bytes;
  // A container may have no /sys. A huge page covers as much as one page of 8-byte page table entries.
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return page / sizeof(std::uint64_t) * page;
}

std::size_t huge_page_size(const struct statfs& filesystem, const std::string& root) {
  const bool on_hugetlbfs = static_cast<std::uint32_t>(filesystem.f_type) == HUGETLBFS_MAGIC;
  return on_hugetlbfs ? static_cast<std::size_t>(filesystem.f_bsize) : transparent_huge_page_size(root);
}

}  // namespace larder::arena
