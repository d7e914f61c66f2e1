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

// Gives up CAP_NET_ADMIN for this thread and all that it starts. The systemd unit grants it only so that the listening
// sockets get buffers beyond net.core.rmem_max.
void drop_net_admin_capability();

}  // namespace larder::resolver
