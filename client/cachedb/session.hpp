#pragma once

#include <span>
#include <string>

#include "client/cachedb/store.hpp"

namespace larder::cachedb {

// Runs one client's commands, without touching its socket. It has the commands that Unbound 1.17 to 1.26 sends.
class Session {
 public:
  // run() stops once this much output is waiting, which bounds the memory of a client that does not read.
  static constexpr std::size_t kOutputPauseBytes = 64 * kKiB;

  Session(Store& store, ClientId id) noexcept : store_(store), id_(id) {}

  // Runs the whole requests that `input` starts with, and appends their replies. Returns how many bytes they took.
  [[nodiscard]] std::size_t run(std::string_view input, std::string& out);

  // Returns true after QUIT or a protocol error. The connection then closes once the replies are sent.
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
