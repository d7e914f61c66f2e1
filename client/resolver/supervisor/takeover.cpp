#include "client/resolver/supervisor/takeover.hpp"

#include <filesystem>
#include <set>

#include "arena/cache_dir.hpp"
#include "arena/support/base/hash.hpp"
#include "arena/support/base/unix_socket.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

constexpr std::string_view kListenerName = "takeover";
constexpr std::string_view kEndPacket = "end";
constexpr std::string_view kReadyPacket = "ready";
constexpr std::string_view kRefusedPacket = "refused";
constexpr std::chrono::milliseconds kTimeToSend(2000);
constexpr std::chrono::milliseconds kTimeToRespond(10'000);
constexpr int kBacklog = 16;

using PacketBuffer = std::array<std::uint8_t, 256>;

// The socket is abstract, because a resolver may not be able to write in any folder. Such a name belongs to a network
// namespace, as the ports do. Anyone can use it, so each end checks who the other is.
std::string takeover_name(const Config& config) {
  std::set<std::string> addresses;
  for (const Endpoint& endpoint : config.startup.listen) addresses.insert(endpoint.address.text());
  std::string identity = (std::filesystem::path(arena::CacheDir(config.directory).path()) / "").lexically_normal();
  for (const std::string& address : addresses) identity.append(" ").append(address);
  return fmt::format("larder-resolver-{:016x}", hash_bytes(text_bytes(identity)));
}

}  // namespace

Takeover::Takeover(program::EventLoop& loop, const Config& config, Callbacks callbacks)
    : loop_(loop), name_(takeover_name(config)), callbacks_(std::move(callbacks)) {}

void Takeover::take_sockets(InheritedSockets& inherited, uid_t user) {
  predecessor_ = open_abstract_socket(name_, ::connect);
  if (!predecessor_ && errno == ECONNREFUSED)
    return program::log("no resolver with these addresses and this cache offers a takeover; starting afresh");
  if (!predecessor_) throw os_error("cannot reach the running resolver");
  const ucred peer = peer_of(predecessor_);
  if (peer.uid != 0 && peer.uid != user) {
    throw Error(fmt::format("will not take over from process {}, whose user is {}; run as that user, or give --user {}",
                            peer.pid, peer.uid, peer.uid));
  }
  for (pollfd readable{predecessor_.get(), POLLIN, 0}; ::poll(&readable, 1, kTimeToRespond.count()) == 1;) {
    PacketBuffer buffer;
    Fd socket;
    const ssize_t size = receive_packet(predecessor_.get(), buffer, socket);
    // If it has just exited, its remaining ports can be bound.
    if (size <= 0) return predecessor_.reset();
    const std::string_view name = as_text(Bytes(buffer).first(size));
    if (name == kEndPacket) return;
    if (name == kRefusedPacket)
      throw Error(fmt::format("process {} hands over only to root and its own user; run as one of those", peer.pid));
    if (name == kListenerName) {
      listener_ = std::move(socket);
    } else if (socket) {
      inherited.add(std::string(name), std::move(socket));
    }
  }
  throw Error(fmt::format("process {} has not handed over its sockets; check whether it is stopped", peer.pid));
}

void Takeover::finish() {
  if (!listener_) listener_ = open_abstract_socket(name_, ::bind);
  // Each call of listen() also sets the user and the process that a later resolver sees.
  if (listener_ && ::listen(listener_.get(), kBacklog) == 0) {
    listener_watch_.emplace(loop_, listener_.get(), program::Watch::For::reading, [this] { accept_successor(); });
  } else {
    program::log("no resolver can take over from this one, as the socket @{} is not free: {}", name_, errno_text());
  }
  if (predecessor_ && send_packet(predecessor_.get(), text_bytes(kReadyPacket)))
    program::log("took over from process {}", peer_of(predecessor_).pid);
  predecessor_.reset();
}

void Takeover::stop_offering() noexcept {
  listener_watch_.reset();
  listener_.reset();
  successor_watch_.reset();
  successor_.reset();
}

void Takeover::accept_successor() {
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return;
  if (const uid_t user = peer_of(socket).uid; user != 0 && user != ::geteuid()) {
    std::ignore = send_packet(socket.get(), text_bytes(kRefusedPacket));
    return;
  }
  std::vector<NamedSocket> packets = callbacks_.sockets();
  packets.push_back({std::string(kListenerName), listener_.get()});
  packets.push_back({std::string(kEndPacket), -1});
  for (const auto& [name, fd] : packets) {
    if (!send_packet_within(kTimeToSend, socket.get(), text_bytes(name), fd)) return;
  }
  // Another newcomer waits in the backlog, for whichever of the two resolvers is left.
  listener_watch_->stop();
  successor_ = std::move(socket);
  successor_watch_.emplace(loop_, successor_.get(), program::Watch::For::reading, [this] { hear_from_successor(); });
}

void Takeover::hear_from_successor() {
  PacketBuffer buffer;
  Fd unused;
  const ssize_t size = receive_packet(successor_.get(), buffer, unused);
  const bool is_ready = size > 0 && as_text(Bytes(buffer).first(size)) == kReadyPacket;
  if ((size > 0 && !is_ready) || (size < 0 && errno == EAGAIN)) return;
  const pid_t pid = peer_of(successor_).pid;
  if (is_ready) {
    program::log("process {} has taken over; finishing the last queries", pid);
    return callbacks_.on_replaced();
  }
  program::log("process {} did not finish its takeover; serving on", pid);
  ::listen(listener_.get(), kBacklog);
  listener_watch_->start();
  successor_watch_.reset();
  successor_.reset();
}

}  // namespace larder::resolver
