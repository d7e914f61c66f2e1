#pragma once

#include <span>
#include <string>

#include "client/cachedb/store.hpp"

namespace larder::cachedb {

// One client's conversation, apart from its socket: the commands that Unbound sends, from 1.17 to 1.26.
class Session {
 public:
  // No more is run while this much waits to be sent, so a client that does not read costs no more memory.
  static constexpr std::size_t kOutputPauseBytes = 64 * kKiB;

  Session(Store& store, ClientId id) noexcept : store_(store), id_(id) {}

  // Runs the whole requests that `input` starts with, and appends their replies. Returns how many bytes they took.
  [[nodiscard]] std::size_t run(std::string_view input, std::string& out);

  // After QUIT or a protocol error. The connection closes once the replies are sent.
  [[nodiscard]] bool ended() const noexcept { return ended_; }

 private:
  using Words = std::span<const std::string_view>;

  void execute(std::string_view name, Words arguments, std::string& out);
  void store(std::string_view key, std::string_view value, std::optional<std::string_view> seconds, std::string& out);

  void get(Words arguments, std::string& out);
  void set(Words arguments, std::string& out);
  void setex(Words arguments, std::string& out);
  void expire(Words arguments, std::string& out);
  void select(Words arguments, std::string& out);
  void auth(Words arguments, std::string& out);
  void ping(Words arguments, std::string& out);
  void quit(Words arguments, std::string& out);

  Store& store_;
  ClientId id_;
  std::uint8_t database_ = 0;
  bool ended_ = false;
};

}  // namespace larder::cachedb
