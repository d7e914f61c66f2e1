#include "client/resolver/config/resolv_conf.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "arena/support/base/text_file.hpp"
#include "client/resolver/config/own_addresses.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

// glibc also takes the old forms of IPv4 addresses, such as 127.1. An address of zeros reaches this host.
net::Endpoint parse_name_server(std::string_view word) {
  in_addr ip{};
  if (::inet_aton(std::string(word).c_str(), &ip) == 0) return net::Endpoint::parse(word == "::" ? "::1" : word);
  const Bytes bytes = object_bytes(ip);
  return net::Endpoint::parse(ip.s_addr == 0 ? "127.0.0.1"
                                             : fmt::format("{}.{}.{}.{}", bytes[0], bytes[1], bytes[2], bytes[3]));
}

// Throws if the line is a nameserver line that cannot be used.
void read_resolv_conf_line(Words words, const std::vector<net::Endpoint>& listen, ResolvConf& file) {
  const std::string keyword = lower_case(words[0]);
  if (keyword == "options" && std::ranges::count(words, "rotate") != 0) file.rotates = true;
  if (keyword != "nameserver") return;
  if (words.size() < 2) throw Error("it has no address");
  const net::Endpoint server = parse_name_server(words[1]);
  if (reaches_listener(server.address, listen, is_on_this_host)) {
    throw Error(fmt::format("{} is this resolver itself", server.text()));
  }
  file.servers.push_back(server);
}

}  // namespace

ResolvConf ResolvConf::read(const std::string& path, const std::vector<net::Endpoint>& listen,
                            const ResolvConf& previous) {
  constexpr std::size_t kMaxWarnings = 5;
  ResolvConf file;
  std::string fault = fmt::format("'{}' has no usable nameserver line", path);
  try {
    for_each_line(read_text_file(path, kMiB), [&](std::size_t line, Words words) {
      try {
        read_resolv_conf_line(words, listen, file);
      } catch (const Error& error) {
        if (file.warnings.size() == kMaxWarnings) return;
        file.warnings.push_back(fmt::format("{}:{}: skipped this line: {:.200}", path, line, error.what()));
      }
    });
  } catch (const Error& error) {
    fault = error.what();
  }
  if (!file.servers.empty()) return file;

  file.is_usable = false;
  file.servers = previous.servers;
  file.rotates = previous.rotates;
  file.warnings.push_back(fault + (file.servers.empty() ? "; its servers will be used once it has some"
                                                        : "; keeping its last good servers"));
  return file;
}

}  // namespace larder::resolver
