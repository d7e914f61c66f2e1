#include "client/resolver/local/hosts.hpp"

#include <fmt/core.h>

#include "arena/support/base/error.hpp"
#include "client/common/text/cidr.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxHostsBytes = 64 * kMiB;
// This is more than the largest A and AAAA replies can hold together.
constexpr std::size_t kMaxAddressesPerName = 8192;

std::string reverse_name(Bytes ip) {
  std::string text;
  for (std::size_t i = ip.size(); i-- > 0;) {
    text += ip.size() == 4 ? fmt::format("{}.", ip[i]) : fmt::format("{:x}.{:x}.", ip[i] & 0xf, ip[i] >> 4);
  }
  return dns::parse_name(text + (ip.size() == 4 ? "in-addr.arpa" : "ip6.arpa"));
}

}  // namespace

Hosts::Hosts(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    for_each_line_of_file(path, kMaxHostsBytes, [&](std::size_t line, Words words) {
      const auto fault = [&](std::string_view word, std::string_view expected) {
        return Error(fmt::format("{}:{}: '{:.80}' is not {}; write an address and then names, with xn-- beyond ASCII",
                                 path, line, word, expected));
      };
      const std::optional<std::string> ip = text::parse_scoped_ip(words[0]);
      if (!ip) throw fault(words[0], "an address");
      for (const std::string_view word : words.subspan(1)) {
        const std::optional<LowerName> name = LowerName::of_host(word);
        if (!name) throw fault(word, "a host name");
        if (add(*ip, *name) > kMaxAddressesPerName) {
          throw Error(fmt::format("{}:{}: '{}' has more than {} addresses, which no reply can hold; remove some", path,
                                  line, word, kMaxAddressesPerName));
        }
      }
    });
  }
}

std::size_t Hosts::add(const std::string& ip, const LowerName& name) {
  const LocalRecord address{ip.size() == 4 ? dns::Type::a : dns::Type::aaaa, ip};
  std::vector<LocalRecord>& records = records_[std::string(name.view())];
  if (std::ranges::count(records, address) == 0) records.push_back(address);

  // As in the C library, the reverse lookup of an address gives the first name that was listed for it.
  if (ip.find_first_not_of('\0') != std::string::npos) {
    records_.try_emplace(reverse_name(text_bytes(ip)), 1, LocalRecord{dns::Type::ptr, std::string(name.view())});
  }
  return records.size();
}

const std::vector<LocalRecord>* Hosts::find(const LowerName& name) const noexcept {
  const auto found = records_.find(name.view());
  return found == records_.end() ? nullptr : &found->second;
}

}  // namespace larder::resolver
