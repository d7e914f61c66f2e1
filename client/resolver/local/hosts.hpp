#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/resolver/config/config.hpp"
#include "client/resolver/local/local_files.hpp"
#include "client/resolver/local/local_reply.hpp"
#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/seeded_hash.hpp"

namespace larder::resolver {

// The names in hosts files, and the reverse names of their addresses. Copies share their content, which never changes.
class Hosts {
 public:
  // Reads the files, and logs what it cannot use, unless `previous` has already. A file that is unusable keeps the
  // content that it has in `previous`, which may be null. Throws only if memory runs out.
  Hosts(const Config& config, const Hosts* previous);

  // Returns the name's records of every type, or null if no file has the name.
  [[nodiscard]] const std::vector<LocalRecord>* find(const LowerName& name) const noexcept;
  [[nodiscard]] bool empty() const noexcept { return records_->empty(); }
  [[nodiscard]] std::size_t unusable_files() const noexcept { return count_unusable(files_); }

 private:
  using Records = std::unordered_map<std::string, std::vector<LocalRecord>, SeededHash, std::equal_to<>>;

  static void add(std::string_view entries, Records& records);

  // A file's content is its entries, end to end. Each is an address's size in one byte, the address, and a name.
  LocalFiles<std::string> files_;
  std::shared_ptr<const Records> records_;
};

}  // namespace larder::resolver
