#pragma once

#include <sys/types.h>

#include <string>

namespace larder::resolver {

// The user that the resolver runs as once it has bound its ports.
class Account {
 public:
  // A name or a number. Throws if there is no such user.
  explicit Account(const std::string& user);

  // Takes on the user and its groups, for good. Throws if it may not.
  void become() const;

 private:
  std::string name_;
  uid_t user_;
  gid_t group_;
};

}  // namespace larder::resolver
