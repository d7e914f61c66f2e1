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

 private:
  std::string name_;
  uid_t user_;
  gid_t group_;
};

}  // namespace larder::resolver
