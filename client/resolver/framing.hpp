// DNS over TCP puts each message's length, in two bytes, before it. The length and the message make a frame.
#pragma once

#include <vector>

#include "client/lib/dns/wire.hpp"

namespace larder::resolver {

inline constexpr std::size_t kFrameLengthBytes = 2;

inline void append_frame(std::vector<std::uint8_t>& frames, Bytes message) {
  frames.push_back(static_cast<std::uint8_t>(message.size() >> 8));
  frames.push_back(static_cast<std::uint8_t>(message.size()));
  frames.insert(frames.end(), message.begin(), message.end());
}

// Calls `visitor(message)` for each whole frame, until it returns false. Returns the size of the frames that it
// visited.
template <typename Visitor>
std::size_t for_each_frame(Bytes frames, const Visitor& visitor) {
  std::size_t used = 0;
  while (frames.size() - used >= kFrameLengthBytes) {
    const std::size_t size = dns::read16(&frames[used]);
    if (size > frames.size() - used - kFrameLengthBytes) break;
    used += kFrameLengthBytes + size;
    if (!visitor(frames.subspan(used - size, size))) break;
  }
  return used;
}

}  // namespace larder::resolver
