// These are the messages on the server's control socket, a Unix SOCK_SEQPACKET socket. Each packet is one message.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "arena/cache_dir.hpp"
#include "arena/entry.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::arena {

inline constexpr std::uint16_t kControlVersion = 1;
inline constexpr std::size_t kMaxRequestBytes = 64 * kKiB;
inline constexpr std::size_t kMaxReplyBytes = 128 * kKiB;

// An ability is an addition to format 1. A program uses one only after its peer has announced it on the same
// connection.
enum class Ability : std::uint32_t {
  purge_by_key = 1U << 0,  // The server takes key_endings, erase and log_purge.
  miss_table = 1U << 1,    // The client takes the table of open misses with the reply to `attach`.
  profiles = 1U << 2,      // The server takes `profiles`, and publishes the stale window.
  purge_notes = 1U << 3,   // The server takes `note_purge`.
};

// A program tells its peer its version and abilities in a packet's `number`. Version 0.1.0 leaves that number zero.
struct Announcement {
  std::uint32_t abilities = 0;
  std::uint16_t patch = 0;
  std::uint8_t minor = 0;
  std::uint8_t major = 0;

  [[nodiscard]] static Announcement ours() noexcept;
  [[nodiscard]] static Announcement from(std::uint64_t number) noexcept { return std::bit_cast<Announcement>(number); }
  [[nodiscard]] std::uint64_t number() const noexcept { return std::bit_cast<std::uint64_t>(*this); }

  [[nodiscard]] bool has(Ability ability) const noexcept {
    return (abilities & static_cast<std::uint32_t>(ability)) != 0;
  }
  // Returns a version such as "0.2.0", or nothing for a program that announced nothing.
  [[nodiscard]] std::optional<std::string> version() const;
};

// A new command goes at the end, and needs an Ability.
enum class Command : std::uint16_t {
  // Carries a ring's descriptor and the client's announcement. Only a client that announced itself gets a reply, which
  // has the server's announcement. The client does not wait for it, so a stopped server blocks no client.
  attach = 1,
  wake,  // Tells the server that the ring has messages. It gets no reply.
  // Brings the arena's counters up to date, and replies with a ClientStatus for each ring. If the request has an
  // announcement, so has the reply, and each ClientStatus is followed by that client's announcement.
  status,
  purge,        // Erases `range`, and keeps the snapshot from restoring it. Replies with the number of entries.
  begin_purge,  // Refuses the inserts in `range` whose miss came before now. Erases nothing.
  checkpoint,   // Replies once the server's snapshot, if it keeps one, holds nothing that was erased before now.
  resize,       // Resizes the arena to `number` bytes. Replies with the number of entries kept.
  // Replies with a list of the key endings in use, and with the number of keys whose endings did not fit in that list.
  key_endings,
  erase,  // Erases the keys in `list`.
  // Keeps the snapshot from restoring the ranges in `list`, and erases nothing. It waits for any resize in progress.
  log_purge,
  // Replies with a list of the clients' different profiles, each after the 32-bit pid of a client that has it.
  profiles,
  note_purge,  // Has the server log the purge that follows, with the text in `list` as its description.
  last = note_purge,
};

// Returns whether any client may send the command. The others are for root and the server's own user.
[[nodiscard]] constexpr bool is_open_to_all(Command command) noexcept {
  return command <= Command::status || command == Command::key_endings || command == Command::profiles;
}

struct Request {
  Command command;
  std::uint64_t number = 0;
  KeyRange range;
  std::string list;  // The commands that name it send this in place of the range. See string_list.hpp.
};

struct Reply {
  bool ok = true;
  std::uint64_t number = 0;
  std::string body;  // After a failure, this is one line that says why.
};

struct ClientStatus {
  std::uint32_t pid;
  std::uint32_t uid;
  std::array<char, 16> name;  // The process chooses its name, so this may hold any bytes. It is padded with zeroes.
  std::uint32_t ring_bytes;
  std::uint32_t queued_bytes;
  std::uint64_t hits;
  std::uint64_t misses;
  std::uint64_t inserts;
  std::uint64_t dropped_inserts;
};
static_assert(sizeof(ClientStatus) == 64);

struct AnnouncedClient {
  ClientStatus status;
  Announcement announcement;
};
static_assert(sizeof(AnnouncedClient) == 72);

[[nodiscard]] std::string encode(const Request& request);
[[nodiscard]] std::string encode(const Reply& reply);
[[nodiscard]] std::optional<Request> decode_request(Bytes packet);
[[nodiscard]] std::optional<Reply> decode_reply(Bytes packet);

// These return a non-blocking socket, however long the directory's path is. On failure they return an empty Fd and set
// errno.
[[nodiscard]] Fd connect_control(const CacheDir& directory);
[[nodiscard]] Fd bind_control(const CacheDir& directory);
// Returns one line with the cause and the remedy, given the errno that connect_control() set.
[[nodiscard]] std::string connect_failure(const CacheDir& directory, int code);

// Requires a readable socket. Returns nothing if the server has hung up without a reply. `attached` may be null, and
// gets any descriptor that came with the reply.
[[nodiscard]] std::optional<Reply> receive_reply(int socket, Fd* attached = nullptr);

}  // namespace larder::arena
