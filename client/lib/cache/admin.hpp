#pragma once

#include <chrono>
#include <vector>

#include "arena/control.hpp"
#include "arena/support/base/error.hpp"

namespace larder::cache {

// Makes blocking requests to larderd. Each one throws, with the cause and the remedy, if it is refused or larderd
// exits.
class Admin {
 public:
  // The server did not reply in time. It may still carry out the request.
  struct Timeout : Error {
    using Error::Error;
  };

  // What a client has said about itself. See Handle::describe().
  struct Profile {
    std::uint32_t pid;
    std::string bytes;
  };

  static constexpr std::chrono::milliseconds kForever{-1};

  // Waits up to `timeout` for a server that is starting, and as long again for it to answer, so a stopped server is an
  // error and not a hang. Requests that change the cache may then take up to `job_timeout`.
  explicit Admin(const arena::CacheDir& directory, std::chrono::milliseconds timeout = std::chrono::seconds(2),
                 std::chrono::milliseconds job_timeout = kForever);

  [[nodiscard]] const arena::Announcement& server() const noexcept { return server_; }

  // Lists the attached handles. It also makes larderd bring the counters in the arena's header up to date.
  [[nodiscard]] std::vector<arena::AnnouncedClient> clients();
  // Lists each different profile once. A server without Ability::profiles has none.
  [[nodiscard]] std::vector<Profile> profiles();

  // Has larderd log the purge that follows, with this description. A server without Ability::purge_notes logs nothing.
  void note_purge(std::string_view description);

  // Has larderd erase a range in one walk of its index, and returns how many entries went. Neither an insert in flight
  // nor the snapshot brings them back.
  std::uint64_t purge(const arena::KeyRange& range);

  // The calls from here to log_purge() are the steps of any other purge. See arena::Command for what each does, and
  // client/common/purge for their order.
  void begin_purge(const arena::KeyRange& range);
  void checkpoint();
  // Returns once no resize is in progress. A server without Ability::purge_by_key cannot tell, and then it returns at
  // once.
  void wait_for_resize();
  // Returns the key endings that are in use, or nothing if the server cannot list them all.
  [[nodiscard]] std::optional<std::vector<std::string>> key_endings();
  // These two require Ability::purge_by_key, and an encoded list that fits in a request.
  void erase(std::string key_list);
  void log_purge(std::span<const arena::KeyRange> ranges);

  // Returns how many entries the new arena holds.
  std::uint64_t resize(std::uint64_t bytes);

 private:
  arena::Reply ask_status();
  arena::Reply ask(const arena::Request& request, std::chrono::milliseconds timeout);

  arena::CacheDir directory_;
  std::chrono::milliseconds timeout_;
  std::chrono::milliseconds job_timeout_;
  Fd socket_;
  arena::Announcement server_;
};

}  // namespace larder::cache
