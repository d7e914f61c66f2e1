#pragma once

#include <sys/types.h>

#include <string>

namespace larder::resolver {

// The user that the resolver runs as once it has bound its ports.
class Account {
 public:
  // Looks up a user by name or number. Throws if there is no such user.
  explicit Account(const std::string& user);

  // Switches this process to the user and its groups, irreversibly. Throws if that is not permitted.
  void become() const;
  [[nodiscard]] uid_t user() const noexcept { return user_; }

 private:
  std::string name_;
  uid_t user_;
  gid_t group_;
};

// Both of these hold for this thread and all that it starts. The first gives up the capabilities that only setting up
// sockets takes: CAP_NET_ADMIN for buffers beyond net.core.rmem_max, and those for XDP.
void drop_socket_capabilities();
void drop_all_capabilities();

}  // namespace larder::resolver
