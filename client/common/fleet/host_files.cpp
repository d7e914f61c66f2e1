#include "client/common/fleet/host_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <sstream>

#include "arena/support/base/atomic_file.hpp"
#include "arena/support/base/error.hpp"

namespace larder::fleet {
namespace {

constexpr std::size_t kMaxNoteBytes = 16 * kMiB;

std::string servers_path(const arena::CacheDir& directory) { return directory.path() + "/fleet"; }

// Each resolver has its own: it may take in a purged answer for as long as it has not heard of the purge itself.
std::string purges_path(const arena::CacheDir& directory, const Address& listener) {
  return directory.path() + "/fleet-purges-" + listener.text();
}

std::vector<std::string> read_note(const arena::CacheDir& directory, const std::string& path) {
  struct stat status = {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  std::vector<std::string> lines;
  try {
    directory.check_safe();
    std::istringstream text(read_small_file(path, kMaxNoteBytes));
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  } catch (const Error&) {
    return {};
  }
  return lines;
}

void write_note(const arena::CacheDir& directory, const std::string& path, std::string_view text) {
  directory.check_safe();
  AtomicFile file(path);
  file.append(text_bytes(text));
  file.commit();
}

}  // namespace

std::vector<Server> noted_servers(const arena::CacheDir& directory) {
  std::vector<Server> servers;
  try {
    for (const std::string& line : read_note(directory, servers_path(directory)))
      servers.push_back(Server::parse(line));
  } catch (const Error&) {
    return {};
  }
  return servers;
}

void note_servers(const arena::CacheDir& directory, const std::vector<Server>& servers) {
  std::string text;
  for (const Server& server : servers) text += server.text() + '\n';
  write_note(directory, servers_path(directory), text);
}

PurgeSet noted_purges(const arena::CacheDir& directory, const Address& listener) {
  PurgeSet purges;
  for (const std::string& line : read_note(directory, purges_path(directory, listener))) purges.add(line);
  return purges;
}

void note_purges(const arena::CacheDir& directory, const Address& listener, const PurgeSet& purges) {
  std::string text;
  for (const std::string& line : purges.lines()) {
    if (line.find('\n') == std::string::npos) text += line + '\n';
  }
  write_note(directory, purges_path(directory, listener), text);
}

}  // namespace larder::fleet
