#include "client/common/report/report_socket.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "arena/support/base/error.hpp"
#include "arena/support/base/hash.hpp"
#include "arena/support/base/random.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::report {
namespace {

constexpr std::size_t kMaxReportBytes = 256 * kKiB;
constexpr std::chrono::seconds kTimeToReport(1);
constexpr std::string_view kNameStart = "larder-report-";

std::string id_from_path(const arena::CacheDir& directory) {
  return fmt::format("{:016x}",
                     hash_bytes(text_bytes(std::filesystem::path(directory.path()).lexically_normal().native())));
}

// A connection is listed under its listener's name too, so a name may come more than once.
std::set<std::string> listed_names(const arena::CacheDir& directory) {
  // A resolver that may not look at the directory, or has not yet noticed it, knows only its path.
  const std::array markers = {fmt::format(" @{}{}-", kNameStart, cache_id(directory)),
                              fmt::format(" @{}{}-", kNameStart, id_from_path(directory))};
  std::set<std::string> names;
  std::ifstream table("/proc/net/unix");
  for (std::string line; std::getline(table, line);) {
    for (const std::string& marker : markers) {
      if (const std::size_t at = line.find(marker); at != std::string::npos) names.insert(line.substr(at + 2));
    }
  }
  return names;
}

bool peer_is_in_group(const Fd& socket, gid_t group) {
  if (peer_of(socket).gid == group) return true;
  socklen_t size = 0;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 &&
         std::ranges::count(groups, group) != 0;
}

// Returns false if the resolver has stopped listening, as it does when it exits or is replaced.
bool receive_report(const Fd& socket, std::chrono::steady_clock::time_point deadline, Resolver& resolver) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd readable{socket.get(), POLLIN, 0};
  if (::poll(&readable, 1, static_cast<int>(std::max<std::int64_t>(left.count(), 0))) != 1) return true;
  std::string packet(kMaxReportBytes, '\0');
  const ssize_t size = ::recv(socket.get(), packet.data(), packet.size(), 0);
  if (size == 0) resolver.state = Resolver::State::refused;
  if (size <= 0) return size == 0;
  packet.resize(size);
  if (std::optional<Report> report = Report::from_json(packet)) {
    resolver.report = std::move(*report);
    resolver.state = Resolver::State::answered;
  }
  return true;
}

}  // namespace

Access access_of_peer(const Fd& socket, const arena::CacheDir& directory) {
  const uid_t user = peer_of(socket).uid;
  if (user == 0 || user == ::geteuid()) return Access::administrator;
  struct stat folder = {};
  if (::lstat(directory.path().c_str(), &folder) != 0) return Access::none;
  try {
    // Anyone may have made the directory, and must not gain anything by that.
    directory.check_safe();
  } catch (const Error&) {
    return Access::none;
  }
  if (user == folder.st_uid) return Access::administrator;
  return (folder.st_mode & S_IXGRP) != 0 && peer_is_in_group(socket, folder.st_gid) ? Access::group : Access::none;
}

std::string cache_id(const arena::CacheDir& directory) {
  struct stat folder = {};
  if (::stat(directory.path().c_str(), &folder) != 0) return id_from_path(directory);
  return fmt::format("{:x}.{:x}", folder.st_dev, folder.st_ino);
}

Fd listen_for_readers(const std::string& id) {
  Fd socket = open_abstract_socket(fmt::format("{}{}-{:016x}", kNameStart, id, random_seed()), ::bind);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Fd();
}

std::vector<Resolver> ask_resolvers(const arena::CacheDir& directory) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToReport;
  std::vector<Resolver> resolvers;
  // All connections are made first, so that one resolver which is stuck does not use up the others' time.
  std::vector<std::pair<Resolver, Fd>> connections;
  for (const std::string& name : listed_names(directory)) {
    Fd socket = open_abstract_socket(name, ::connect);
    if (!socket) {
      if (errno == EAGAIN) resolvers.push_back({.state = Resolver::State::full});
      continue;
    }
    const ucred peer = peer_of(socket);
    if (access_of_peer(socket, directory) == Access::none) {
      resolvers.push_back({.state = Resolver::State::stranger, .pid = peer.pid, .user = peer.uid});
    } else {
      connections.emplace_back(Resolver{.pid = peer.pid, .user = peer.uid}, std::move(socket));
    }
  }
  for (auto& [resolver, socket] : connections) {
    if (receive_report(socket, deadline, resolver)) resolvers.push_back(std::move(resolver));
  }
  std::ranges::sort(resolvers, {}, &Resolver::pid);
  return resolvers;
}

}  // namespace larder::report
