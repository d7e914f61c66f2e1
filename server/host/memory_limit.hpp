#pragma once

#include <cstddef>
#include <string>

namespace larder::server {

// Throws, with the figures and the remedy, if there is no memory for a new file of this size in `directory`. The server
// has to check first, since past a memory limit the kernel kills the process and returns no error.
void check_room_for_arena(const std::string& directory, std::size_t bytes);

// Returns why a hugetlbfs with pages of `page_size` cannot hold a new file of `bytes`, with the remedy. Returns an
// empty string if it can.
// `root` is put before /proc and /sys, and is empty outside tests.
[[nodiscard]] std::string hugetlbfs_obstacle(std::size_t bytes, std::size_t page_size, const std::string& root = {});

}  // namespace larder::server
