#pragma once

#include <deque>
#include <memory>

#include "arena/support/base/random.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/local/local_files.hpp"
#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/shared_array.hpp"

namespace larder::resolver {

// A name is `allowed` if an exception covers it. The names that it is an alias of are then not to be looked up.
enum class Listing { unlisted, blocked, allowed };

// The rules of all block lists and allow lists. Copies share their content, which never changes.
class BlockList {
 public:
  // Reads the files, and logs what it cannot use, unless `previous` has already. A file that is unusable keeps the
  // content that it has in `previous`, which may be null. Throws only if memory runs out.
  BlockList(const Config& config, const BlockList* previous);

  // Returns what the lists say of a query. It takes no lock and does not allocate.
  [[nodiscard]] Listing find(const LowerName& name, dns::Type type) const noexcept;
  [[nodiscard]] bool blocks(const LowerName& name) const noexcept {
    return find(name, dns::Type::a) == Listing::blocked;
  }
  // Returns how many names and patterns are blocked. If none is, there is no need to call find().
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t unusable_files() const noexcept { return count_unusable(files_); }

 private:
  FileReport read(const std::string& path, std::string_view text, std::deque<std::uint64_t>& hashes) const;
  [[nodiscard]] std::uint64_t hash_of(Bytes name) const noexcept;
  // Returns the slot that holds `hash`, or else the empty slot where it belongs.
  [[nodiscard]] std::uint64_t& slot_for(std::uint64_t hash) const noexcept;

  std::uint64_t seed_;
  std::size_t size_ = 0;
  LocalFiles<std::deque<std::uint64_t>> files_;
  std::shared_ptr<const SharedArray<std::uint64_t>> slots_;
};

}  // namespace larder::resolver
