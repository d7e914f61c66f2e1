#include "client/plugins/unbound/open_misses.hpp"

namespace larder::cachedb {

void OpenMisses::open(std::uint64_t fingerprint, ClientId client, arena::Epoch epoch) {
  if (misses_.size() >= kCapacity) {
    std::erase_if(misses_, [this](const auto& miss) { return opened_ - miss.second.serial >= kCapacity / 2; });
  }
  misses_.insert_or_assign({fingerprint, client}, Miss{epoch, ++opened_});
}

std::optional<arena::Epoch> OpenMisses::close(std::uint64_t fingerprint, ClientId client) {
  auto found = misses_.find({fingerprint, client});
  if (found == misses_.end()) found = misses_.lower_bound({fingerprint, 0});
  if (found == misses_.end() || found->first.first != fingerprint) return std::nullopt;
  return misses_.extract(found).mapped().epoch;
}

}  // namespace larder::cachedb
