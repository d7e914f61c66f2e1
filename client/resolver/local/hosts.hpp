#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "client/resolver/local/local_reply.hpp"
#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/seeded_hash.hpp"

namespace larder::resolver {

// The names in hosts files, and the reverse names of their addresses.
class Hosts {
 public:
  // Reads the files. Throws an error that names the file and line of any fault.
  explicit Hosts(const std::vector<std::string>& paths);

  // Returns the name's records of every type, or null if no file has the name.
  [[nodiscard]] const std::vector<LocalRecord>* find(const LowerName& name) const noexcept;
  [[nodiscard]] bool empty() const noexcept { return records_.empty(); }

 private:
  // Adds an address to a name, and returns how many records the name then has.
  std::size_t add(const std::string& ip, const LowerName& name);

  std::unordered_map<std::string, std::vector<LocalRecord>, SeededHash, std::equal_to<>> records_;
};

}  // namespace larder::resolver
