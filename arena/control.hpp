// Messages on the server's control socket, a Unix SOCK_SEQPACKET socket: one message a packet.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "arena/blob.hpp"
#include "arena/directory.hpp"
#include "arena/fd.hpp"

namespace larder::arena {

inline constexpr std::uint16_t kControlVersion = 1;
inline constexpr std::size_t kMaxRequestBytes = 2 * kKiB;
inline constexpr std::size_t kMaxReplyBytes = 128 * kKiB;

enum class Command : std::uint16_t {
  attach = 1,  // Carries a ring's descriptor. No reply, so a stopped server blocks no client.
  wake,        // The ring has messages. No reply.
  status,      // Brings the arena's counters up to date. Replies with a ClientStatus for each ring.
  // These are for root and the server's own user.
  purge,       // Erases `range`, for good. Replies with the number of entries.
  fence,       // Refuses the inserts in `range` whose miss came before now. Erases nothing.
  checkpoint,  // Replies once the server's snapshot, if it keeps one, holds nothing that was erased before now.
  resize,      // To `number` bytes. Replies with the number of entries kept.
};

struct Request {
  Command command;
  std::uint64_t number = 0;
  KeyRange range;
};

struct Reply {
  bool ok = true;
  std::uint64_t number = 0;
  std::string body;  // After a failure, one line that says why.
};

struct ClientStatus {
  std::uint32_t pid;
  std::uint32_t uid;
  std::array<char, 16> name;  // The process's own choice: any bytes, padded with zeroes.
  std::uint32_t ring_bytes;
  std::uint32_t queued_bytes;
  std::uint64_t hits;
  std::uint64_t misses;
  std::uint64_t inserts;
  std::uint64_t dropped_inserts;
};
static_assert(sizeof(ClientStatus) == 64);

[[nodiscard]] std::string encode(const Request& request);
[[nodiscard]] std::string encode(const Reply& reply);
[[nodiscard]] std::optional<Request> decode_request(Bytes packet);
[[nodiscard]] std::optional<Reply> decode_reply(Bytes packet);

// Non-blocking sockets, for a directory of any path length. On failure they are empty and errno says why.
[[nodiscard]] Fd connect_control(const Directory& directory);
[[nodiscard]] Fd bind_control(const Directory& directory);
// One line with the cause and the remedy.
[[nodiscard]] std::string connect_failure(const Directory& directory, int code);

// Never blocks or raises SIGPIPE. On failure errno says why.
[[nodiscard]] bool send_packet(int socket, std::string_view packet, int attached_fd = -1) noexcept;
// From a socket that is readable. Empty if the server has hung up without a word.
[[nodiscard]] std::optional<Reply> receive_reply(int socket);

}  // namespace larder::arena
