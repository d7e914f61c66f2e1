#include "client/common/fleet/host_files.hpp"

#include <sys/stat.h>

#include <sstream>

#include "arena/support/base/atomic_file.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/file.hpp"

namespace larder::fleet {
namespace {

constexpr std::size_t kMaxHostFileBytes = 16 * kMiB;

std::string servers_path(const arena::CacheDir& directory) { return directory.path() + "/fleet"; }

// Each resolver has its own file, because it can store a purged answer again until it has read the purge itself.
std::string purges_path(const arena::CacheDir& directory, const program::Address& listener) {
  return directory.path() + "/fleet-purges-" + listener.text();
}

std::vector<std::string> read_host_file(const arena::CacheDir& directory, const std::string& path) {
  struct stat status = {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  std::vector<std::string> lines;
  try {
    directory.check_safe();
    std::istringstream text(read_file(path, kMaxHostFileBytes));
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  } catch (const Error&) {
    return {};
  }
  return lines;
}

void write_host_file(const arena::CacheDir& directory, const std::string& path, std::string_view text) {
  directory.check_safe();
  AtomicFile file(path);
  file.append(text_bytes(text));
  file.commit();
}

}  // namespace

std::vector<net::Endpoint> saved_servers(const arena::CacheDir& directory) {
  std::vector<net::Endpoint> servers;
  try {
    for (const std::string& line : read_host_file(directory, servers_path(directory)))
      servers.push_back(net::Endpoint::parse(line, net::Endpoint::Service::valkey));
  } catch (const Error&) {
    return {};
  }
  return servers;
}

void save_servers(const arena::CacheDir& directory, const std::vector<net::Endpoint>& servers) {
  std::string text;
  for (const net::Endpoint& server : servers) text += server.text() + '\n';
  write_host_file(directory, servers_path(directory), text);
}

PurgeSet load_applied_purges(const arena::CacheDir& directory, const program::Address& listener) {
  PurgeSet purges;
  for (const std::string& line : read_host_file(directory, purges_path(directory, listener))) purges.add(line);
  return purges;
}

void save_applied_purges(const arena::CacheDir& directory, const program::Address& listener, const PurgeSet& purges) {
  std::string text;
  for (const std::string& line : purges.lines()) {
    if (line.find('\n') == std::string::npos) text += line + '\n';
  }
  write_host_file(directory, purges_path(directory, listener), text);
}

}  // namespace larder::fleet
