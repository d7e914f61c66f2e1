#pragma once

#include <cstddef>

namespace larder::bench {

// Prints the time of one dependent read from a random cache line of this much memory, on huge pages. It measures once
// for each line on standard input, for as many seconds as that says.
void chase_pointers(std::size_t bytes);

}  // namespace larder::bench
