#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "client/resolver/local/local_reply.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {

// The names in hosts files, and the reverse names of their addresses.
class Hosts {
 public:
  // Throws, with the file and line.
  explicit Hosts(const std::vector<std::string>& paths);

  // The name's records of every type. Null if no file has it.
  [[nodiscard]] const std::vector<LocalRecord>* find(const LowerName& name) const noexcept;
  [[nodiscard]] bool empty() const noexcept { return records_.empty(); }

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  // Returns how many records the name has now.
  std::size_t add(const std::string& ip, const LowerName& name);

  std::unordered_map<std::string, std::vector<LocalRecord>, NameHash, std::equal_to<>> records_;
};

}  // namespace larder::resolver
