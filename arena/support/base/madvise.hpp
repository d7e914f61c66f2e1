// Older C libraries do not define these kinds of advice for madvise().
#pragma once

namespace larder {

inline constexpr int kMadvisePopulateWrite = 23;  // Linux has it from 5.14.
inline constexpr int kMadviseCollapse = 25;       // Linux has it from 6.1.

}  // namespace larder
