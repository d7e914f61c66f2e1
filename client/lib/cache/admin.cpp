#include "client/lib/cache/admin.hpp"

#include <poll.h>

#include <thread>

#include "arena/string_list.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::cache {
namespace {

constexpr std::chrono::milliseconds kConnectInterval(10);
constexpr std::size_t kMaxNoteBytes = 2 * kKiB;

}  // namespace

Admin::Admin(const arena::CacheDir& directory, std::chrono::milliseconds timeout, std::chrono::milliseconds job_timeout)
    : directory_(directory), timeout_(timeout), job_timeout_(job_timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!(socket_ = arena::connect_control(directory))) {
    const int code = errno;
    const bool may_be_starting = code == ENOENT || code == ECONNREFUSED || code == EAGAIN;
    if (!may_be_starting || std::chrono::steady_clock::now() >= deadline) {
      throw Error(arena::connect_failure(directory, code));
    }
    std::this_thread::sleep_for(kConnectInterval);
  }
  directory.check_safe();
  server_ = arena::Announcement::from(ask_status().number);
}

arena::Reply Admin::ask_status() {
  return ask({arena::Command::status, arena::Announcement::ours().number()}, timeout_);
}

std::vector<arena::AnnouncedClient> Admin::clients() {
  const arena::Reply reply = ask_status();
  const std::size_t stride = reply.number != 0 ? sizeof(arena::AnnouncedClient) : sizeof(arena::ClientStatus);
  std::vector<arena::AnnouncedClient> clients(reply.body.size() / stride);
  for (std::size_t i = 0; i < clients.size(); ++i) {
    copy_bytes(reinterpret_cast<std::uint8_t*>(&clients[i]), text_bytes(reply.body).subspan(i * stride, stride));
  }
  return clients;
}

std::vector<Admin::Profile> Admin::profiles() {
  std::vector<Profile> profiles;
  if (!server_.has(arena::Ability::profiles)) return profiles;
  const arena::Reply reply = ask({arena::Command::profiles}, timeout_);
  for (const std::string_view listed : arena::parse_list(reply.body).value_or(std::vector<std::string_view>())) {
    if (listed.size() < sizeof(std::uint32_t)) continue;
    profiles.push_back(
        {load_unaligned<std::uint32_t>(text_bytes(listed).data()), std::string(listed.substr(sizeof(std::uint32_t)))});
  }
  return profiles;
}

std::optional<std::vector<std::string>> Admin::key_endings() {
  if (!server_.has(arena::Ability::purge_by_key)) return std::nullopt;
  const arena::Reply reply = ask({arena::Command::key_endings}, timeout_);
  const auto endings = arena::parse_list(reply.body);
  if (reply.number != 0 || !endings) return std::nullopt;
  return std::vector<std::string>(endings->begin(), endings->end());
}

void Admin::wait_for_resize() {
  if (server_.has(arena::Ability::purge_by_key)) log_purge({});
}

void Admin::erase(std::string key_list) { ask({arena::Command::erase, 0, {}, std::move(key_list)}, job_timeout_); }

void Admin::log_purge(std::span<const arena::KeyRange> ranges) {
  ask({arena::Command::log_purge, 0, {}, arena::encode_ranges(ranges)}, job_timeout_);
}

void Admin::note_purge(std::string_view description) {
  if (!server_.has(arena::Ability::purge_notes)) return;
  ask({arena::Command::note_purge, 0, {}, std::string(description.substr(0, kMaxNoteBytes))}, job_timeout_);
}

std::uint64_t Admin::purge(const arena::KeyRange& range) {
  return ask({arena::Command::purge, 0, range}, job_timeout_).number;
}

void Admin::begin_purge(const arena::KeyRange& range) { ask({arena::Command::begin_purge, 0, range}, job_timeout_); }

void Admin::checkpoint() { ask({arena::Command::checkpoint}, job_timeout_); }

std::uint64_t Admin::resize(std::uint64_t bytes) { return ask({arena::Command::resize, bytes}, job_timeout_).number; }

arena::Reply Admin::ask(const arena::Request& request, std::chrono::milliseconds timeout) {
  const std::string server = "larderd in '" + directory_.path() + "'";
  // If this fails, the server has hung up, and what it said before that is still there to read.
  [[maybe_unused]] const bool sent = send_packet(socket_.get(), text_bytes(encode(request)));

  pollfd readable{socket_.get(), POLLIN, 0};
  // A signal must not start the wait anew, or a program with a periodic one would wait for ever.
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    ready = poll(&readable, 1, timeout == kForever ? -1 : std::max(static_cast<int>(left.count()), 0));
  } while (ready < 0 && errno == EINTR);
  if (ready == 0) throw Timeout(server + " does not answer; it is stopped, or still starting");

  const std::optional<arena::Reply> reply = arena::receive_reply(socket_.get());
  if (!reply) throw Error(server + " went away before it had finished; start it and try again");
  if (!reply->ok) throw Error(reply->body);
  return *reply;
}

}  // namespace larder::cache
