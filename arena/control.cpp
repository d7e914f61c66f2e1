#include "arena/control.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <memory>

#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::arena {
namespace {

constexpr std::size_t kMaxRangeRequestBytes = 2 * kKiB;

// Every packet starts with this header. A request's range or list, or a reply's body, follows it.
struct PacketHeader {
  std::uint16_t version;
  std::uint16_t code;         // A request has a Command here. A reply has 0 for success.
  std::uint32_t begin_bytes;  // The range's begin has this many bytes, and the rest of the packet is its end.
  std::uint64_t number;
};
static_assert(sizeof(PacketHeader) == 16);

std::optional<PacketHeader> read_packet_header(Bytes packet) noexcept {
  if (packet.size() < sizeof(PacketHeader)) return std::nullopt;
  const auto header = load_unaligned<PacketHeader>(packet.data());
  if (header.version != kControlVersion || header.begin_bytes > packet.size() - sizeof header) return std::nullopt;
  return header;
}

// Calls `operation`, which is connect() or bind(). A path that is too long for a socket address goes through /proc.
Fd open_control(const CacheDir& directory, int (*operation)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  std::string path = directory.socket();
  Fd shortcut;
  if (path.size() >= sizeof address.sun_path) {
    shortcut.reset(open(directory.path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!shortcut) return {};
    path = "/proc/self/fd/" + std::to_string(shortcut.get()) + path.substr(directory.path().size());
  }
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd || operation(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  return fd;
}

}  // namespace

Announcement Announcement::ours() noexcept {
  constexpr std::array<std::uint8_t, 3> kVersion{LARDER_VERSION_PARTS};
  constexpr auto kEveryAbility = 2 * static_cast<std::uint32_t>(Ability::purge_notes) - 1;
  return {kEveryAbility, kVersion[2], kVersion[1], kVersion[0]};
}

std::optional<std::string> Announcement::version() const {
  if (number() == 0) return std::nullopt;
  return std::to_string(major) + '.' + std::to_string(minor) + '.' + std::to_string(patch);
}

std::string encode(const Request& request) {
  const PacketHeader header{kControlVersion, static_cast<std::uint16_t>(request.command),
                            static_cast<std::uint32_t>(request.range.begin.size()), request.number};
  return std::string(as_text(object_bytes(header))) + request.range.begin + request.range.end + request.list;
}

std::string encode(const Reply& reply) {
  const PacketHeader header{kControlVersion, static_cast<std::uint16_t>(reply.ok ? 0 : 1), 0, reply.number};
  return std::string(as_text(object_bytes(header))) + reply.body;
}

std::optional<Request> decode_request(Bytes packet) {
  const std::optional<PacketHeader> header = read_packet_header(packet);
  if (!header || packet.size() > kMaxRequestBytes) return std::nullopt;
  const auto command = static_cast<Command>(header->code);
  if (command < Command::attach || command > Command::last) return std::nullopt;
  const std::string rest(as_text(packet.subspan(sizeof(PacketHeader))));
  if (command == Command::erase || command == Command::log_purge || command == Command::note_purge) {
    return header->begin_bytes == 0 ? std::optional(Request{command, header->number, {}, rest}) : std::nullopt;
  }
  if (packet.size() > kMaxRangeRequestBytes) return std::nullopt;
  return Request{command, header->number, {rest.substr(0, header->begin_bytes), rest.substr(header->begin_bytes)}};
}

std::optional<Reply> decode_reply(Bytes packet) {
  const std::optional<PacketHeader> header = read_packet_header(packet);
  if (!header) return std::nullopt;
  return Reply{header->code == 0, header->number, std::string(as_text(packet.subspan(sizeof(PacketHeader))))};
}

Fd connect_control(const CacheDir& directory) { return open_control(directory, connect); }

Fd bind_control(const CacheDir& directory) { return open_control(directory, bind); }

std::string connect_failure(const CacheDir& directory, int code) {
  const std::string where = "'" + directory.path() + "'";
  if (code == ENOENT || code == ECONNREFUSED) {
    return "larderd is not running in " + where + "; start it, or give the --dir that it uses";
  }
  return "cannot reach larderd in " + where + ": " + errno_text(code) +
         (code == EACCES ? "; run as its user, or join its group" : "");
}

std::optional<Reply> receive_reply(int socket, Fd* attached) {
  const auto buffer = std::make_unique_for_overwrite<std::uint8_t[]>(kMaxReplyBytes);
  const MutableBytes packet(buffer.get(), kMaxReplyBytes);
  Fd fd;
  ssize_t size = receive_packet(socket, packet, fd);
  // If the server hangs up with our packets unread, the first call fails, and the second gets its last reply.
  if (size < 0 && errno == ECONNRESET) size = receive_packet(socket, packet, fd);
  if (attached != nullptr) *attached = std::move(fd);
  return size > 0 ? decode_reply(packet.first(size)) : std::nullopt;
}

}  // namespace larder::arena
