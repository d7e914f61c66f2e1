// The names that every part of the resolver uses.
#pragma once

#include <chrono>
#include <cstdint>

#include "arena/support/daemon/address.hpp"

namespace larder::resolver {

using program::Address;
using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::microseconds;
using Milliseconds = std::chrono::milliseconds;

// The Extended DNS Errors that we give (RFC 8914).
namespace ede {
inline constexpr std::uint16_t kOther = 0;
inline constexpr std::uint16_t kCachedError = 13;
inline constexpr std::uint16_t kBlocked = 15;
inline constexpr std::uint16_t kProhibited = 18;
inline constexpr std::uint16_t kNotAuthoritative = 20;
inline constexpr std::uint16_t kNotSupported = 21;
inline constexpr std::uint16_t kNoReachableAuthority = 22;
inline constexpr std::uint16_t kNetworkError = 23;
inline constexpr std::uint16_t kInvalidData = 24;
}  // namespace ede

}  // namespace larder::resolver
