// Whoever drops the last reference to a deleted file in memory waits while the kernel frees all its pages, which can
// take half a second for a large arena. A reader cannot do that in steps, since it may not write to the file.
#pragma once

#include "arena/mapping.hpp"

namespace larder::arena {

// Unmaps and closes the file on a short-lived thread that has every signal blocked, or on this one if no thread can be
// started. A forked child inherits none of the file. exit() and dlclose() wait for the thread.
void release_in_background(Mapping mapping) noexcept;

}  // namespace larder::arena
