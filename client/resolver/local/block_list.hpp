#pragma once

#include <memory>

#include "client/resolver/config/config.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {

// A name is `allowed` if an exception covers it. The names that it is an alias of are then not to be looked up.
enum class Listing { unlisted, blocked, allowed };

// The rules of all block lists and allow lists. Copies share their content, which never changes.
class BlockList {
 public:
  struct Cause {
    std::string list;  // This is the file's path.
    std::string rule;  // This is in AdGuard's form, whatever form the file has, since no rule's text is kept.
  };

  // Reads the files, and logs what it cannot use, unless `previous` has already. A file that is unusable keeps the
  // content that it has in `previous`, which may be null. Throws only if memory runs out.
  BlockList(const Config& config, const BlockList* previous);

  // Returns what the lists say of a name. It takes no lock and does not allocate.
  [[nodiscard]] Listing find(const LowerName& name) const noexcept;
  [[nodiscard]] Listing find(const LowerName& name, dns::Type /*type*/) const noexcept { return find(name); }
  [[nodiscard]] bool blocks(const LowerName& name) const noexcept { return find(name) == Listing::blocked; }
  // Returns what blocks a name. Requires that something does.
  [[nodiscard]] Cause explain(const LowerName& name) const;
  // Returns how many names and patterns are blocked. If none is, there is no need to call find().
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t unusable_files() const noexcept;

 private:
  struct Content;

  std::shared_ptr<const Content> content_;
  std::size_t size_;
};

}  // namespace larder::resolver
