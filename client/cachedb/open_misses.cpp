#include "client/cachedb/open_misses.hpp"

namespace larder::cachedb {

void OpenMisses::open(std::uint64_t fingerprint, ClientId client, arena::Epoch epoch, Time now) {
  constexpr Seconds kLongestFetch = 60;
  if (misses_.size() >= kCapacity) {
    std::erase_if(misses_, [this](const auto& miss) { return opened_ - miss.second.serial >= kCapacity / 2; });
  }
  Miss& miss = misses_[{fingerprint, client}];
  if (miss.count == 0 || now - miss.opened_at > kLongestFetch) miss = {epoch, now};
  ++miss.count;
  miss.serial = ++opened_;
}

std::optional<arena::Epoch> OpenMisses::close(std::uint64_t fingerprint, ClientId client) {
  auto found = misses_.find({fingerprint, client});
  if (found == misses_.end()) found = misses_.lower_bound({fingerprint, 0});
  if (found == misses_.end() || found->first.first != fingerprint) return std::nullopt;
  const arena::Epoch epoch = found->second.epoch;
  if (--found->second.count == 0) misses_.erase(found);
  return epoch;
}

}  // namespace larder::cachedb
