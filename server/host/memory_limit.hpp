#pragma once

#include <cstddef>
#include <string>

namespace larder::server {

// Throws, with the figures and the remedy, if a new file of this size cannot have its memory in `directory`. Asking
// first matters, since past a memory limit the kernel kills a process where a file system would give an error.
void check_room_for_arena(const std::string& directory, std::size_t bytes);

// Why a hugetlbfs with pages of `page_size` cannot hold a new file of `bytes`, and the remedy. Empty if it can.
// `root` is put before /proc and /sys, and is empty outside tests.
[[nodiscard]] std::string hugetlbfs_obstacle(std::size_t bytes, std::size_t page_size, const std::string& root = {});

}  // namespace larder::server
