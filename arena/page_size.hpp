// The size of a huge page depends on the kernel. A transparent one has 2 MiB where a plain page has 4 KiB, but on arm64
// it has 32 MiB with 16 KiB pages and 512 MiB with 64 KiB pages. Each hugetlbfs mount chooses a size of its own.
#pragma once

#include <sys/statfs.h>

#include <cstddef>
#include <string>

namespace larder::arena {

// `root` is put before /sys, and is empty outside tests.
[[nodiscard]] std::size_t transparent_huge_page_size(const std::string& root = {});

// Returns the size of the huge pages that a file on this file system can have.
[[nodiscard]] std::size_t huge_page_size(const struct statfs& filesystem, const std::string& root = {});

}  // namespace larder::arena
