#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "arena/key_ending.hpp"
#include "arena/string_list.hpp"

namespace larder::server {

// Counts how many of the arena's keys have each ending, in bounded memory. See arena/key_ending.hpp.
//
// If the table has no room for a key's ending, the key counts as unlisted. While no key is unlisted, the list has every
// ending in use. Keys with the same ending are interchangeable here, so removing an unlisted key may lower a listed
// count; the key that was listed then counts as the unlisted one.
class EndingCounts {
 public:
  // With these limits, the longest list fits in one control reply.
  static constexpr std::size_t kMaxLongEndings = 1000;
  static constexpr std::size_t kMaxEndingBytes = 100;

  void add(Bytes key) {
    const Bytes ending = arena::key_ending(key);
    if (ending.size() == 1) {
      ++by_byte_[ending[0]];
    } else if (const auto found = by_text_.find(as_text(ending)); found != by_text_.end()) {
      ++found->second;
    } else if (by_text_.size() < kMaxLongEndings && ending.size() <= kMaxEndingBytes) {
      by_text_.emplace(as_text(ending), 1);
    } else {
      ++unlisted_;
    }
  }

  void remove(Bytes key) noexcept {
    const Bytes ending = arena::key_ending(key);
    if (ending.size() == 1) {
      --by_byte_[ending[0]];
    } else if (const auto found = by_text_.find(as_text(ending)); found == by_text_.end()) {
      --unlisted_;
    } else if (--found->second == 0) {
      by_text_.erase(found);
    }
  }

  [[nodiscard]] std::uint64_t unlisted_keys() const noexcept { return unlisted_; }

  // Returns the endings in use, encoded as in arena/string_list.hpp.
  [[nodiscard]] std::string list() const {
    std::string list;
    for (std::size_t byte = 0; byte < by_byte_.size(); ++byte) {
      if (by_byte_[byte] != 0) arena::append_to_list(list, std::string(1, static_cast<char>(byte)));
    }
    for (const auto& [ending, count] : by_text_) arena::append_to_list(list, ending);
    return list;
  }

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  // Most endings are one byte, and an insert should not pay for hashing those.
  std::array<std::uint64_t, 256> by_byte_{};
  std::unordered_map<std::string, std::uint64_t, TextHash, std::equal_to<>> by_text_;
  std::uint64_t unlisted_ = 0;
};

}  // namespace larder::server
