// The codes of the Extended DNS Errors that the resolver puts in its replies (RFC 8914).
#pragma once

#include <cstdint>

namespace larder::resolver::ede {

inline constexpr std::uint16_t kOther = 0;
inline constexpr std::uint16_t kStaleAnswer = 3;
inline constexpr std::uint16_t kCachedError = 13;
inline constexpr std::uint16_t kBlocked = 15;
inline constexpr std::uint16_t kProhibited = 18;
inline constexpr std::uint16_t kNotAuthoritative = 20;
inline constexpr std::uint16_t kNotSupported = 21;
inline constexpr std::uint16_t kNoReachableAuthority = 22;
inline constexpr std::uint16_t kNetworkError = 23;
inline constexpr std::uint16_t kInvalidData = 24;

}  // namespace larder::resolver::ede
